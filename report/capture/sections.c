/* Decodes the sections of a chunk. Each id is checked against the entries before it; a bad value
 * fails the section's cursor. */
#include "report/capture/sections.h"

#include "report/capture/faults.h"
#include "report/input.h"

#include <errno.h>

enum { EVENT_NAME_BYTES = 256, NOTES_PER_ENTRY = 16 };

static uint64_t at_most(struct swi_cursor *in, uint64_t value, uint64_t limit)
{
    in->failed |= value > limit;
    return in->failed ? 0 : value;
}

static uint32_t take_u32(struct swi_cursor *in)
{
    return (uint32_t)at_most(in, swi_take_uleb(in), UINT32_MAX);
}

static uint16_t take_u16(struct swi_cursor *in)
{
    return (uint16_t)at_most(in, swi_take_uleb(in), UINT16_MAX);
}

uint32_t swi_look_up_id(struct swi_cursor *in, const swi_id_map *map, uint64_t id)
{
    return at_most(in, id, map->count) ? map->at[id - 1] : 0;
}

static uint32_t take_id(struct swi_cursor *in, const swi_id_map *map)
{
    return swi_look_up_id(in, map, swi_take_uleb(in));
}

static void define(struct swi_decoder *decoder, swi_id_map *map, uint32_t id)
{
    decoder->profile->out_of_memory |= !swi_vec_add(map, id);
}

/* Threads and modules carry their id: the next one, or an earlier one whose details change. */
static bool take_is_new(struct swi_cursor *in, const swi_id_map *map)
{
    uint64_t id = swi_take_uleb(in);
    in->failed |= !id || id > map->count + 1;
    return id > map->count;
}

static void take_string(struct swi_decoder *decoder, struct swi_cursor *in)
{
    const char *text = swi_take_string(in);
    define(decoder, &decoder->strings, swi_profile_add_string(decoder->profile, text));
}

static void take_module(struct swi_decoder *decoder, struct swi_cursor *in)
{
    bool is_new = take_is_new(in, &decoder->modules);
    struct swi_module module = {.start = swi_take_uleb(in)};
    module.end = swi_take_uleb(in);
    module.bias = swi_take_uleb(in);
    module.file_offset = swi_take_uleb(in);
    module.path = take_id(in, &decoder->strings);
    module.build_id = take_id(in, &decoder->strings);
    module.pid = (int32_t)take_u32(in);
    module.note = take_id(in, &decoder->strings);
    uint32_t id = in->failed ? 0 : swi_profile_add_module(decoder->profile, &module);
    if (id)
        decoder->profile->modules.at[id] = module;
    if (is_new)
        define(decoder, &decoder->modules, id);
}

static void take_thread(struct swi_decoder *decoder, struct swi_cursor *in)
{
    bool is_new = take_is_new(in, &decoder->threads);
    struct swi_thread thread = {.pid = (int32_t)take_u32(in)};
    thread.tid = (int32_t)take_u32(in);
    thread.birth = swi_take_uleb(in);
    thread.name = take_id(in, &decoder->strings);
    thread.sources = take_u32(in);
    thread.note = take_id(in, &decoder->strings);
    uint32_t id = in->failed ? 0 : swi_profile_add_thread(decoder->profile, &thread);
    if (id)
        decoder->profile->threads.at[id] = thread;
    if (is_new)
        define(decoder, &decoder->threads, id);
}

static void take_frame(struct swi_decoder *decoder, struct swi_cursor *in)
{
    struct swi_profile *profile = decoder->profile;
    struct swi_frame frame = {.module = take_id(in, &decoder->modules)};
    uint64_t address = swi_take_uleb(in);
    frame.pc = address + profile->modules.at[frame.module].bias;
    frame.flags = take_u16(in);
    frame.inline_depth = take_u16(in);
    frame.function = address - swi_take_uleb(in);
    frame.name = take_id(in, &decoder->strings);
    frame.file = take_id(in, &decoder->strings);
    frame.line = take_u32(in);
    uint32_t id = in->failed ? 0 : swi_profile_add_frame(profile, &frame);
    if (id && !profile->frames.at[id].name && (frame.name || frame.function))
        profile->frames.at[id] = frame;
    define(decoder, &decoder->frames, id);
}

static void take_stack(struct swi_decoder *decoder, struct swi_cursor *in)
{
    uint64_t back = at_most(in, swi_take_uleb(in), decoder->stacks.count);
    uint32_t caller = back ? decoder->stacks.at[decoder->stacks.count - back] : 0;
    decoder->last_frame += swi_unzigzag(swi_take_uleb(in));
    uint32_t frame = swi_look_up_id(in, &decoder->frames, decoder->last_frame);
    in->failed |= !frame;
    if (decoder->profile->stacks.at[caller].depth >= SWI_READ_MAX_DEPTH)
        decoder->entries_left = 0;
    else if (!in->failed)
        define(decoder, &decoder->stacks, swi_profile_add_stack(decoder->profile, caller, frame));
}

static void take_event(struct swi_decoder *decoder, struct swi_cursor *in)
{
    const char *text = swi_profile_string(decoder->profile, take_id(in, &decoder->strings));
    char name[EVENT_NAME_BYTES] = "";
    memcpy(name, text, strnlen(text, sizeof name - 1));
    uint64_t period_ns = swi_take_uleb(in);
    if (!in->failed)
        define(decoder, &decoder->events, swi_profile_add_event(decoder->profile, name, period_ns));
}

static void take_note(struct swi_decoder *decoder, struct swi_cursor *in)
{
    struct swi_profile *profile = decoder->profile;
    struct swi_note note = {.key = take_id(in, &decoder->strings)};
    note.value = take_id(in, &decoder->strings);
    /* Each is compared with all before it, so it costs more where they are many. */
    decoder->entries_left =
        swi_sub_saturating(decoder->entries_left, profile->notes.count / NOTES_PER_ENTRY);
    if (!in->failed)
        swi_profile_keep_note(profile, note);
}

static void take_loss(struct swi_decoder *decoder, struct swi_cursor *in)
{
    uint64_t loss = swi_take_uleb(in);
    uint64_t count = swi_take_uleb(in);
    decoder->profile->lost[loss < SWI_LOSS_COUNT ? loss : SWI_LOSS_INVALID] += count;
}

static void take_looks(struct swi_decoder *decoder, struct swi_cursor *in)
{
    decoder->profile->look_rate.looks += swi_take_uleb(in);
    decoder->profile->look_rate.thread_us += swi_take_uleb(in);
}

static void take_clock(struct swi_decoder *decoder, struct swi_cursor *in)
{
    uint64_t offset = swi_unzigzag(swi_take_uleb(in));
    decoder->time_shift = swi_join_clock(decoder->profile, (int64_t)offset);
}

static struct swi_sample sample_of(const struct swi_decoder *decoder, struct swi_cursor *in,
                                   const uint64_t *value)
{
    struct swi_sample sample = {.time_ns = value[SWI_COLUMN_TIME] + decoder->time_shift,
                                .event_count = value[SWI_COLUMN_EVENT_COUNT]};
    sample.count = (uint32_t)at_most(in, value[SWI_COLUMN_COUNT], UINT32_MAX);
    sample.stack = swi_look_up_id(in, &decoder->stacks, value[SWI_COLUMN_STACK]);
    sample.syscall = swi_look_up_id(in, &decoder->strings, value[SWI_COLUMN_SYSCALL]);
    sample.event = swi_look_up_id(in, &decoder->events, value[SWI_COLUMN_EVENT]);
    sample.cpu = (int16_t)(at_most(in, value[SWI_COLUMN_CPU], UINT16_MAX) - 1);
    sample.state = (uint8_t)at_most(in, value[SWI_COLUMN_STATE], SWI_STATE_COUNT - 1);
    in->failed |= !sample.stack;
    return sample;
}

/* Steps over a column, and returns a cursor at its start. */
static struct swi_cursor take_column(struct swi_cursor *in, uint64_t count)
{
    struct swi_cursor column = *in;
    for (uint64_t i = 0; i < count && !in->failed; i++)
        swi_take_uleb(in);
    return column;
}

static void take_samples(struct swi_decoder *decoder, struct swi_cursor *in)
{
    struct swi_profile *profile = decoder->profile;
    uint64_t count = swi_take_uleb(in);
    struct swi_cursor threads = take_column(in, count);
    struct swi_cursor columns[SWI_COLUMNS];
    for (unsigned column = 0; column < SWI_COLUMNS; column++)
        columns[column] = take_column(in, count);
    if (!swi_vec_grow(&decoder->forecasts, decoder->threads.count + 1 - decoder->forecasts.count))
        profile->out_of_memory = true;
    for (uint64_t i = 0, thread = 0; i < count && !in->failed && !profile->out_of_memory; i++) {
        thread += swi_unzigzag(swi_take_uleb(&threads));
        struct swi_forecast *forecast =
            &decoder->forecasts.at[at_most(in, thread, decoder->threads.count)];
        for (unsigned column = 0; column < SWI_COLUMNS; column++)
            forecast->value[column] += swi_unzigzag(swi_take_uleb(&columns[column]));
        struct swi_sample sample = sample_of(decoder, in, forecast->value);
        sample.thread = swi_look_up_id(in, &decoder->threads, thread);
        swi_forecast_advance(forecast, profile->events.at[sample.event].period_ns);
        if (sample.count)
            swi_profile_add_sample(profile, &sample);
    }
}

static int decode_section(struct swi_decoder *decoder, uint64_t tag, struct swi_cursor in)
{
    static void (*const take[SWI_SECTION_LIMIT])(struct swi_decoder *, struct swi_cursor *) = {
        [SWI_SECTION_STRINGS] = take_string,   [SWI_SECTION_MODULES] = take_module,
        [SWI_SECTION_FRAMES] = take_frame,     [SWI_SECTION_STACKS] = take_stack,
        [SWI_SECTION_THREADS] = take_thread,   [SWI_SECTION_EVENTS] = take_event,
        [SWI_SECTION_NOTES] = take_note,       [SWI_SECTION_SAMPLES] = take_samples,
        [SWI_SECTION_LOSSES] = take_loss,      [SWI_SECTION_CLOCK] = take_clock,
        [SWI_SECTION_FAULTS] = swi_take_fault, [SWI_SECTION_LOOKS] = take_looks,
    };
    while (tag < SWI_SECTION_LIMIT && take[tag] && swi_cursor_left(&in)) {
        take[tag](decoder, &in);
        if (decoder->profile->out_of_memory)
            return -ENOMEM;
        if (!decoder->entries_left || decoder->profile->samples.count > SWI_READ_MAX_SAMPLES)
            return -EFBIG;
        decoder->entries_left--;
    }
    return in.failed ? -EINVAL : 0;
}

int swi_decode_chunk(struct swi_decoder *decoder, struct swi_cursor chunk)
{
    size_t samples_before = decoder->profile->samples.count;
    int result = 0;
    while (!result && swi_cursor_left(&chunk)) {
        uint64_t tag = swi_take_uleb(&chunk);
        uint64_t size = swi_take_uleb(&chunk);
        result = decode_section(decoder, tag, swi_take_cursor(&chunk, size));
    }
    if (result < 0)
        decoder->profile->samples.count = samples_before;
    return result;
}

void swi_decoder_restart(struct swi_decoder *decoder)
{
    decoder->strings.count = decoder->modules.count = decoder->frames.count = 0;
    decoder->stacks.count = decoder->threads.count = decoder->events.count = 0;
    decoder->forecasts.count = 0;
    decoder->last_frame = decoder->time_shift = 0;
}

void swi_decoder_deinit(struct swi_decoder *decoder)
{
    void *lists[] = {&decoder->strings, &decoder->modules, &decoder->frames,   &decoder->stacks,
                     &decoder->threads, &decoder->events,  &decoder->forecasts};
    for (size_t i = 0; i < SWI_COUNT_OF(lists); i++)
        swi_vec_deinit(lists[i]);
}
