/* pprof's profile.proto, gzipped. Writing it takes only two wire types, which is less code than a
 * protobuf library and its generator would bring. */
#include "process/lazy_library.h"
#include "tools/writers/selection.h"

#include <stdlib.h>
#include <string.h>

#define ZLIB_CONST
#include <zlib.h>

#define FUNCTIONS(X) X(deflateInit2_) X(deflate) X(deflateEnd)
SWI_LATE_LIBRARY(zlib, "libz.so.1", FUNCTIONS)

/* Field numbers, by message. */
enum {
    PROFILE_SAMPLE_TYPE = 1,
    PROFILE_SAMPLE = 2,
    PROFILE_MAPPING = 3,
    PROFILE_LOCATION = 4,
    PROFILE_FUNCTION = 5,
    PROFILE_STRING = 6,
    PROFILE_TIME = 9,
    PROFILE_DURATION = 10,
    PROFILE_PERIOD_TYPE = 11,
    PROFILE_PERIOD = 12,
    PROFILE_COMMENT = 13,
};
enum { TYPE_NAME = 1, TYPE_UNIT };
enum { SAMPLE_LOCATIONS = 1, SAMPLE_VALUES, SAMPLE_LABEL };
enum { LABEL_KEY = 1, LABEL_TEXT };
enum { MAPPING_ID = 1, MAPPING_START, MAPPING_END, MAPPING_OFFSET, MAPPING_PATH, MAPPING_BUILD_ID };
enum { MAPPING_HAS_FUNCTIONS = 7 };
enum { LOCATION_ID = 1, LOCATION_MAPPING, LOCATION_ADDRESS, LOCATION_LINE };
enum { LINE_FUNCTION = 1, LINE_NUMBER };
enum { FUNCTION_ID = 1, FUNCTION_NAME, FUNCTION_SYSTEM_NAME, FUNCTION_FILE };

enum { WIRE_NUMBER = 0, WIRE_BYTES = 2, GZIP_WINDOW_BITS = 15 + 16, GZIP_MEMORY_LEVEL = 8 };

struct message {
    struct swi_bytes bytes;
    struct swi_writer out;
};

struct pprof {
    struct swi_selection *selection;
    const struct swi_profile *profile;
    struct message whole, item, part; /* each is built inside the one before */
    struct swi_pairs functions;       /* (label, file) */
    bool *located;                    /* by frame */
    bool weighed;                     /* whether samples have a second value */
};

static void put_number(struct message *message, unsigned field, uint64_t value)
{
    if (!value)
        return;
    swi_put_uleb(&message->out, field << 3 | WIRE_NUMBER);
    swi_put_uleb(&message->out, value);
}

static void put_bytes(struct message *message, unsigned field, const char *bytes, size_t size)
{
    swi_put_uleb(&message->out, field << 3 | WIRE_BYTES);
    swi_put_uleb(&message->out, size);
    swi_put(&message->out, bytes, size);
}

/* Moves `inner` into a field of `outer`. */
static void put_message(struct message *outer, unsigned field, struct message *inner)
{
    put_bytes(outer, field, inner->bytes.at, inner->bytes.count);
    inner->bytes.count = 0;
}

static void put_type(struct pprof *pprof, unsigned field, const char *name, const char *unit)
{
    put_number(&pprof->item, TYPE_NAME, swi_word(pprof->selection, name));
    put_number(&pprof->item, TYPE_UNIT, swi_word(pprof->selection, unit));
    put_message(&pprof->whole, field, &pprof->item);
}

/* The event of all chosen samples; 0 where they have several. */
static uint32_t only_event(const struct swi_selection *selection)
{
    uint32_t event = selection->totals.count ? selection->totals.at[0].sample.event : 0;
    for (size_t i = 1; i < selection->totals.count; i++)
        if (selection->totals.at[i].sample.event != event)
            return 0;
    return event;
}

/* Pyroscope and Parca know time by the names "cpu" and "wall". */
static void put_types(struct pprof *pprof)
{
    const struct swi_filter *filter = pprof->selection->filter;
    struct swi_event event = pprof->profile->events.at[only_event(pprof->selection)];
    const char *name = swi_profile_string(pprof->profile, event.name);
    bool wall = strcmp(name, SWI_WALL_EVENT) == 0;
    bool timed = event.period_ns || swi_starts_with(name, "cpu-clock") ||
                 swi_starts_with(name, "task-clock");
    put_type(pprof, PROFILE_SAMPLE_TYPE, "samples", "count");
    pprof->weighed = event.name && (timed || !wall);
    if (!pprof->weighed)
        return;
    if (timed)
        name = wall && filter->states != 1U << SWI_STATE_CPU ? "wall" : "cpu";
    put_type(pprof, PROFILE_SAMPLE_TYPE, name, timed ? "nanoseconds" : "count");
    put_type(pprof, PROFILE_PERIOD_TYPE, name, timed ? "nanoseconds" : "count");
    put_number(&pprof->whole, PROFILE_PERIOD, event.period_ns);
}

/* A script frame's label has its line, which would make a function of each line. */
static uint32_t function_of(struct pprof *pprof, uint32_t id)
{
    struct swi_selection *selection = pprof->selection;
    const struct swi_frame *frame = &pprof->profile->frames.at[id];
    uint32_t name = frame->flags & SWI_FRAME_SCRIPT ? swi_word_of(selection, frame->name)
                                                    : selection->labels[id];
    return swi_pair_id(selection, &pprof->functions, name, swi_word_of(selection, frame->file));
}

/* One location holds a real frame and all that is inlined in it, and has the id of the innermost.
 * Returns the stack that called the real frame. */
static uint32_t ensure_location(struct pprof *pprof, uint32_t stack)
{
    const struct swi_profile *profile = pprof->profile;
    uint32_t id = profile->stacks.at[stack].frame;
    const struct swi_frame *innermost = &profile->frames.at[id];
    bool is_new = !pprof->located[id];
    for (int left = innermost->inline_depth; left >= 0 && stack; left--) {
        uint32_t frame = profile->stacks.at[stack].frame;
        stack = profile->stacks.at[stack].caller;
        if (!is_new)
            continue;
        put_number(&pprof->part, LINE_FUNCTION, function_of(pprof, frame));
        put_number(&pprof->part, LINE_NUMBER, profile->frames.at[frame].line);
        put_message(&pprof->item, LOCATION_LINE, &pprof->part);
    }
    if (is_new) {
        put_number(&pprof->item, LOCATION_ID, id);
        put_number(&pprof->item, LOCATION_MAPPING, innermost->module);
        put_number(&pprof->item, LOCATION_ADDRESS, innermost->pc - swi_frame_step_back(innermost));
        put_message(&pprof->whole, PROFILE_LOCATION, &pprof->item);
        pprof->located[id] = true;
    }
    return stack;
}

static void put_label(struct pprof *pprof, const char *key, const char *text)
{
    if (!*text)
        return;
    put_number(&pprof->part, LABEL_KEY, swi_word(pprof->selection, key));
    put_number(&pprof->part, LABEL_TEXT, swi_word(pprof->selection, text));
    put_message(&pprof->item, SAMPLE_LABEL, &pprof->part);
}

static void put_labels(struct pprof *pprof, const struct swi_sample *sample)
{
    const struct swi_profile *profile = pprof->profile;
    const struct swi_thread *thread = &profile->threads.at[sample->thread];
    char number[16];
    put_label(pprof, "thread", swi_profile_string(profile, thread->name));
    put_label(pprof, "tid", swi_format(number, sizeof number, "%d", thread->tid));
    put_label(pprof, "pid", swi_format(number, sizeof number, "%d", thread->pid));
    put_label(pprof, "state", swi_state_name(sample->state));
    put_label(pprof, "syscall", swi_profile_string(profile, sample->syscall));
    put_label(pprof, "event", swi_profile_string(profile, profile->events.at[sample->event].name));
}

static void put_sample(struct pprof *pprof, const struct swi_total *total)
{
    /* New locations go first, since they are built in the same buffers as the sample. */
    for (uint32_t stack = total->sample.stack; stack;)
        stack = ensure_location(pprof, stack);
    for (uint32_t stack = total->sample.stack; stack; stack = ensure_location(pprof, stack))
        swi_put_uleb(&pprof->part.out, pprof->profile->stacks.at[stack].frame);
    put_message(&pprof->item, SAMPLE_LOCATIONS, &pprof->part);
    swi_put_uleb(&pprof->part.out, total->count);
    if (pprof->weighed)
        swi_put_uleb(&pprof->part.out, total->event_count);
    put_message(&pprof->item, SAMPLE_VALUES, &pprof->part);
    put_labels(pprof, &total->sample);
    put_message(&pprof->whole, PROFILE_SAMPLE, &pprof->item);
}

/* pprof takes the first mapping for the program, so libraries wait for the second call. */
static void put_mappings(struct pprof *pprof, bool libraries)
{
    for (uint32_t id = 1; id < pprof->profile->modules.count; id++) {
        const struct swi_module *module = &pprof->profile->modules.at[id];
        const char *path = swi_profile_string(pprof->profile, module->path);
        if ((path[0] != '/' || strstr(path, ".so")) != libraries)
            continue;
        put_number(&pprof->item, MAPPING_ID, id);
        put_number(&pprof->item, MAPPING_START, module->start);
        put_number(&pprof->item, MAPPING_END, module->end);
        put_number(&pprof->item, MAPPING_OFFSET, module->file_offset);
        put_number(&pprof->item, MAPPING_PATH, swi_word(pprof->selection, path));
        put_number(&pprof->item, MAPPING_BUILD_ID, swi_word_of(pprof->selection, module->build_id));
        put_number(&pprof->item, MAPPING_HAS_FUNCTIONS, true);
        put_message(&pprof->whole, PROFILE_MAPPING, &pprof->item);
    }
}

static void put_functions(struct pprof *pprof)
{
    for (size_t i = 0; i < pprof->functions.list.count; i++) {
        put_number(&pprof->item, FUNCTION_ID, i + 1);
        put_number(&pprof->item, FUNCTION_NAME, pprof->functions.list.at[i].first);
        put_number(&pprof->item, FUNCTION_FILE, pprof->functions.list.at[i].second);
        put_message(&pprof->whole, PROFILE_FUNCTION, &pprof->item);
    }
}

static void put_profile(struct pprof *pprof)
{
    struct swi_selection *selection = pprof->selection;
    const struct swi_profile *profile = pprof->profile;
    put_types(pprof);
    put_mappings(pprof, false);
    put_mappings(pprof, true);
    for (size_t i = 0; i < selection->totals.count; i++)
        put_sample(pprof, &selection->totals.at[i]);
    put_functions(pprof);
    if (profile->realtime_offset_ns && selection->count)
        put_number(&pprof->whole, PROFILE_TIME,
                   selection->start_ns + (uint64_t)profile->realtime_offset_ns);
    put_number(&pprof->whole, PROFILE_DURATION,
               swi_sub_saturating(selection->end_ns, selection->start_ns));
    for (size_t i = 0; i < profile->notes.count; i++) {
        char comment[2048];
        swi_format(comment, sizeof comment, "%s: %s",
                   swi_profile_string(profile, profile->notes.at[i].key),
                   swi_profile_string(profile, profile->notes.at[i].value));
        put_number(&pprof->whole, PROFILE_COMMENT, swi_word(selection, comment));
    }
    for (uint32_t word = 0; word < selection->words.strings.count; word++) {
        const char *text = swi_word_text(selection, word);
        put_bytes(&pprof->whole, PROFILE_STRING, text, strlen(text));
    }
}

static int put_gzipped(struct swi_writer *out, const struct swi_bytes *bytes,
                       struct swi_error *error)
{
    if (bytes->count > INT32_MAX)
        return swi_fail(error, -E2BIG, "a protobuf holds at most 2 GiB; choose fewer samples");
    int result = load_zlib(error);
    if (result < 0)
        return result;
    z_stream stream = {.next_in = (const Bytef *)bytes->at, .avail_in = (uInt)bytes->count};
    int state =
        zlib.deflateInit2_(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW_BITS,
                           GZIP_MEMORY_LEVEL, Z_DEFAULT_STRATEGY, ZLIB_VERSION, sizeof stream);
    while (state == Z_OK) {
        Bytef block[1 << 14];
        stream.next_out = block;
        stream.avail_out = sizeof block;
        state = zlib.deflate(&stream, Z_FINISH);
        swi_put(out, block, sizeof block - stream.avail_out);
    }
    zlib.deflateEnd(&stream);
    return state == Z_STREAM_END ? 0 : -ENOMEM;
}

int swi_write_pprof(struct swi_writer *out, struct swi_selection *selection)
{
    struct pprof pprof = {.selection = selection, .profile = selection->profile};
    struct message *messages[] = {&pprof.whole, &pprof.item, &pprof.part};
    pprof.located = calloc(pprof.profile->frames.count, sizeof *pprof.located);
    if (!pprof.located)
        return -ENOMEM;
    for (size_t i = 0; i < SWI_COUNT_OF(messages); i++)
        messages[i]->out = swi_writer_to_bytes(&messages[i]->bytes);
    put_profile(&pprof);
    for (size_t i = 0; i < SWI_COUNT_OF(messages); i++)
        selection->out_of_memory |= messages[i]->out.error != 0;
    int result =
        selection->out_of_memory ? -ENOMEM : put_gzipped(out, &pprof.whole.bytes, selection->error);
    for (size_t i = 0; i < SWI_COUNT_OF(messages); i++)
        swi_vec_deinit(&messages[i]->bytes);
    swi_pairs_deinit(&pprof.functions);
    free(pprof.located);
    return result;
}
