/* Writes captures, each chunk holding only what the chunks before it lack. */
#include "report/capture/capture.h"

#include "base/map.h"
#include "report/capture/faults.h"

#include <string.h>
#ifdef SWI_HAVE_LZ4
#include <lz4.h>
#endif

/* Together these keep a chunk below SWI_CHUNK_MAX_BYTES. */
enum {
    FULL_BYTES = 1 << 20, /* a section or a chunk takes no more once it has this size */
    STRING_BYTES = 1 << 20,
    FAULT_BYTES = 5 << 20, /* some 100,000 threads */
    SECTION_SAMPLES = 1 << 14,
};

/* The parts of a thread or module that may change, as last written. */
struct details {
    uint32_t value[3];
    uint32_t is_written;
};

struct encoder {
    const struct swi_profile *profile;
    struct swi_writer *out;
    struct swi_bytes chunk;
    struct swi_bytes section;
    struct swi_bytes packed;
    struct swi_writer to_section;
    size_t next[SWI_SECTION_LIMIT]; /* the first entry of each list that is still to write */
    SWI_VEC(struct details) modules;
    SWI_VEC(struct details) threads;
    SWI_VEC(struct swi_forecast) forecasts; /* by thread */
    uint32_t last_frame;
    uint32_t flags; /* for the next chunk */
    bool has_header;
    bool has_clock;
#ifdef SWI_HAVE_LZ4
    LZ4_stream_t lz4;
#endif
};

static void put_file_header(struct swi_writer *out)
{
    const uint32_t version = SWI_CAPTURE_VERSION;
    swi_put(out, SWI_CAPTURE_MAGIC, SWI_CAPTURE_MAGIC_BYTES);
    swi_put(out, &version, sizeof version);
}

static void put_chunk(struct swi_writer *out, struct swi_chunk_header header, const void *stored)
{
    header.crc = swi_chunk_crc(&header, stored);
    swi_put(out, &header, sizeof header);
    swi_put(out, stored, header.stored_size);
}

/* The size of the chunk in `packed`, or 0 if it is better stored as it is. */
static int pack(struct encoder *encoder)
{
#ifdef SWI_HAVE_LZ4
    int size = (int)encoder->chunk.count;
    encoder->packed.count = 0;
    if (size && swi_vec_grow(&encoder->packed, encoder->chunk.count))
        return LZ4_compress_fast_extState(&encoder->lz4, encoder->chunk.at, encoder->packed.at,
                                          size, size - 1, 1);
#endif
    (void)encoder;
    return 0;
}

static void flush_chunk(struct encoder *encoder)
{
    if (!encoder->has_header)
        put_file_header(encoder->out);
    uint32_t size = (uint32_t)encoder->chunk.count;
    int packed = pack(encoder);
    struct swi_chunk_header header = {encoder->flags, size, size, 0};
    if (packed > 0) {
        header.flags |= SWI_CHUNK_LZ4;
        header.stored_size = (uint32_t)packed;
    }
    put_chunk(encoder->out, header, packed > 0 ? encoder->packed.at : encoder->chunk.at);
    encoder->has_header = true;
    encoder->flags = 0;
    encoder->chunk.count = 0;
}

static int end_section(struct encoder *encoder, enum swi_section tag)
{
    struct swi_writer out = swi_writer_to_bytes(&encoder->chunk);
    if (encoder->section.count) {
        swi_put_uleb(&out, tag);
        swi_put_uleb(&out, encoder->section.count);
        swi_put(&out, encoder->section.at, encoder->section.count);
    }
    encoder->section.count = 0;
    if (out.error || encoder->to_section.error)
        return -ENOMEM;
    if (encoder->chunk.count >= FULL_BYTES)
        flush_chunk(encoder);
    return 0;
}

static void put_numbers(struct encoder *encoder, const uint64_t *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        swi_put_uleb(&encoder->to_section, numbers[i]);
}

#define PUT(encoder, ...)                                                                          \
    put_numbers(encoder, (const uint64_t[]){__VA_ARGS__},                                          \
                sizeof((const uint64_t[]){__VA_ARGS__}) / sizeof(uint64_t))

static void put_string(struct encoder *encoder, uint32_t id)
{
    const char *text = swi_profile_string(encoder->profile, id);
    swi_put(&encoder->to_section, text, strnlen(text, STRING_BYTES));
    swi_put_char(&encoder->to_section, '\0');
}

static bool has_changed(struct details *written, struct details now)
{
    bool changed = memcmp(written, &now, sizeof now) != 0;
    *written = now;
    return changed;
}

static void put_module(struct encoder *encoder, uint32_t id)
{
    const struct swi_module *module = &encoder->profile->modules.at[id];
    if (has_changed(&encoder->modules.at[id], (struct details){{module->note}, true}))
        PUT(encoder, id, module->start, module->end, module->bias, module->file_offset,
            module->path, module->build_id, (uint32_t)module->pid, module->note);
}

static void put_thread(struct encoder *encoder, uint32_t id)
{
    const struct swi_thread *thread = &encoder->profile->threads.at[id];
    struct details now = {{thread->name, thread->sources, thread->note}, true};
    if (has_changed(&encoder->threads.at[id], now))
        PUT(encoder, id, (uint32_t)thread->pid, (uint32_t)thread->tid, thread->birth, thread->name,
            thread->sources, thread->note);
}

static void put_frame(struct encoder *encoder, uint32_t id)
{
    const struct swi_frame *frame = &encoder->profile->frames.at[id];
    uint64_t address = swi_frame_address(encoder->profile, frame);
    PUT(encoder, frame->module, address, frame->flags, frame->inline_depth,
        address - frame->function, frame->name, frame->file, frame->line);
}

static void put_stack(struct encoder *encoder, uint32_t id)
{
    const struct swi_stack *stack = &encoder->profile->stacks.at[id];
    PUT(encoder, stack->caller ? id - stack->caller : 0,
        swi_zigzag((uint64_t)stack->frame - encoder->last_frame));
    encoder->last_frame = stack->frame;
}

static void put_event(struct encoder *encoder, uint32_t id)
{
    const struct swi_event *event = &encoder->profile->events.at[id];
    PUT(encoder, event->name, event->period_ns);
}

/* Notes and faults have no entry 0, so their `id` is their index plus one. */
static void put_note(struct encoder *encoder, uint32_t id)
{
    const struct swi_note *note = &encoder->profile->notes.at[id - 1];
    PUT(encoder, note->key, note->value);
}

static void put_fault(struct encoder *encoder, uint32_t id)
{
    const struct swi_faults *faults = &encoder->profile->faults;
    size_t before = encoder->section.count;
    swi_put_fault(&encoder->to_section, faults, &faults->records.at[id - 1]);
    if (encoder->section.count - before > FAULT_BYTES)
        encoder->section.count = before; /* a reader would refuse the whole chunk */
}

static int put_lists(struct encoder *encoder)
{
    const struct swi_profile *profile = encoder->profile;
    const struct {
        enum swi_section tag;
        size_t end;
        void (*put)(struct encoder *encoder, uint32_t id);
    } lists[] = {
        {SWI_SECTION_STRINGS, profile->strings.count, put_string},
        {SWI_SECTION_MODULES, profile->modules.count, put_module},
        {SWI_SECTION_FRAMES, profile->frames.count, put_frame},
        {SWI_SECTION_STACKS, profile->stacks.count, put_stack},
        {SWI_SECTION_THREADS, profile->threads.count, put_thread},
        {SWI_SECTION_EVENTS, profile->events.count, put_event},
        {SWI_SECTION_NOTES, profile->notes.count + 1, put_note},
        {SWI_SECTION_FAULTS, profile->faults.records.count + 1, put_fault},
    };
    encoder->next[SWI_SECTION_MODULES] = encoder->next[SWI_SECTION_THREADS] = 0;
    for (size_t i = 0; i < SWI_COUNT_OF(lists); i++) {
        size_t *next = &encoder->next[lists[i].tag];
        for (*next = SWI_MAX(*next, (size_t)1); *next < lists[i].end;) {
            while (*next < lists[i].end && encoder->section.count < FULL_BYTES)
                lists[i].put(encoder, (uint32_t)(*next)++);
            if (end_section(encoder, lists[i].tag) < 0)
                return -ENOMEM;
        }
    }
    return 0;
}

static struct swi_forecast values_of(const struct swi_sample *sample)
{
    return (struct swi_forecast){{
        [SWI_COLUMN_EVENT] = sample->event,
        [SWI_COLUMN_TIME] = sample->time_ns,
        [SWI_COLUMN_COUNT] = sample->count,
        [SWI_COLUMN_STACK] = sample->stack,
        [SWI_COLUMN_STATE] = sample->state,
        [SWI_COLUMN_SYSCALL] = sample->syscall,
        [SWI_COLUMN_CPU] = (uint16_t)(sample->cpu + 1),
        [SWI_COLUMN_EVENT_COUNT] = sample->event_count,
    }};
}

static void put_columns(struct encoder *encoder, const struct swi_sample *samples, size_t count)
{
    PUT(encoder, count);
    for (size_t i = 0; i < count; i++)
        PUT(encoder, swi_zigzag((uint64_t)samples[i].thread - (i ? samples[i - 1].thread : 0)));
    for (unsigned column = 0; column < SWI_COLUMNS; column++) {
        for (const struct swi_sample *sample = samples; sample < samples + count; sample++) {
            uint64_t *expected = &encoder->forecasts.at[sample->thread].value[column];
            struct swi_forecast now = values_of(sample);
            PUT(encoder, swi_zigzag(now.value[column] - *expected));
            swi_forecast_advance(&now, encoder->profile->events.at[sample->event].period_ns);
            *expected = now.value[column];
        }
    }
}

static int put_totals(struct encoder *encoder)
{
    const struct swi_profile *profile = encoder->profile;
    for (unsigned loss = 0; loss < SWI_LOSS_COUNT; loss++)
        if (profile->lost[loss])
            PUT(encoder, loss, profile->lost[loss]);
    if (end_section(encoder, SWI_SECTION_LOSSES) < 0)
        return -ENOMEM;
    if (profile->look_rate.thread_us)
        PUT(encoder, profile->look_rate.looks, profile->look_rate.thread_us);
    return end_section(encoder, SWI_SECTION_LOOKS);
}

static int put_clock(struct encoder *encoder)
{
    if (encoder->has_clock || !encoder->profile->realtime_offset_ns)
        return 0;
    encoder->has_clock = true;
    PUT(encoder, swi_zigzag((uint64_t)encoder->profile->realtime_offset_ns));
    return end_section(encoder, SWI_SECTION_CLOCK);
}

#define GROW_TO(vec, size) ((vec)->count >= (size) || swi_vec_grow(vec, (size) - (vec)->count))

static int put_profile(struct encoder *encoder)
{
    const struct swi_profile *profile = encoder->profile;
    if (!GROW_TO(&encoder->modules, profile->modules.count) ||
        !GROW_TO(&encoder->threads, profile->threads.count) ||
        !GROW_TO(&encoder->forecasts, profile->threads.count) || put_clock(encoder) < 0 ||
        put_lists(encoder) < 0)
        return -ENOMEM;
    for (size_t at = 0; at < profile->samples.count;) {
        size_t count = SWI_MIN(profile->samples.count - at, (size_t)SECTION_SAMPLES);
        put_columns(encoder, profile->samples.at + at, count);
        if (end_section(encoder, SWI_SECTION_SAMPLES) < 0)
            return -ENOMEM;
        at += count;
    }
    if (put_totals(encoder) < 0)
        return -ENOMEM;
    flush_chunk(encoder);
    return 0;
}

int swi_capture_append(struct swi_capture_stream *stream, struct swi_writer *out,
                       const struct swi_profile *profile)
{
    if (!stream->state)
        stream->state = swi_map(sizeof(struct encoder), "stackwatch capture");
    struct encoder *encoder = stream->state;
    if (!encoder)
        return -ENOMEM;
    encoder->profile = profile;
    encoder->out = out;
    encoder->to_section = swi_writer_to_bytes(&encoder->section);
    return put_profile(encoder);
}

void swi_capture_drop_news(struct swi_profile *profile)
{
    profile->samples.count = 0;
    memset(profile->lost, 0, sizeof profile->lost);
    profile->look_rate = (struct swi_look_rate){0};
}

void swi_capture_restart(struct swi_capture_stream *stream)
{
    struct encoder *encoder = stream->state;
    if (!encoder)
        return;
    void *lists[] = {&encoder->chunk,   &encoder->section, &encoder->packed,
                     &encoder->modules, &encoder->threads, &encoder->forecasts};
    for (size_t i = 0; i < SWI_COUNT_OF(lists); i++)
        swi_vec_deinit(lists[i]);
    memset(encoder->next, 0, sizeof encoder->next);
    encoder->last_frame = 0;
    encoder->has_clock = false;
    encoder->flags = SWI_CHUNK_RESTART;
}

void swi_capture_end(struct swi_capture_stream *stream, struct swi_writer *out)
{
    const struct encoder *encoder = stream->state;
    if (!encoder || !encoder->has_header)
        put_file_header(out);
    put_chunk(out, (struct swi_chunk_header){.flags = SWI_CHUNK_END}, NULL);
    swi_capture_stream_deinit(stream);
}

void swi_capture_stream_deinit(struct swi_capture_stream *stream)
{
    swi_capture_restart(stream);
    swi_unmap(stream->state, sizeof(struct encoder));
    stream->state = NULL;
}

int swi_write_capture(struct swi_writer *out, const struct swi_profile *profile)
{
    struct swi_capture_stream stream = {0};
    int result = swi_capture_append(&stream, out, profile);
    if (!result)
        swi_capture_end(&stream, out);
    swi_capture_stream_deinit(&stream);
    return result;
}
