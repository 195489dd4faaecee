/* The JSON report of docs/exports.md. */
#include "tools/writers/json_string.h"
#include "tools/writers/selection.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { JSON_VERSION = 1 };

struct json {
    struct swi_writer *out;
    struct swi_selection *selection;
    const struct swi_profile *profile;
    bool list_is_empty;
};

static void begin_list(struct json *json, const char *key)
{
    swi_print(json->out, ",\n\"%s\": [", key);
    json->list_is_empty = true;
}

static void begin_item(struct json *json)
{
    swi_put_string(json->out, json->list_is_empty ? "\n  " : ",\n  ");
    json->list_is_empty = false;
}

/* A member after the first. */
static void put_text(const struct json *json, const char *key, const char *text)
{
    swi_print(json->out, ", \"%s\": ", key);
    swi_put_json_string(json->out, text);
}

/* The same, left out where it is unknown. */
static void put_known(const struct json *json, const char *key, uint32_t string)
{
    if (string)
        put_text(json, key, swi_profile_string(json->profile, string));
}

static void put_states(const struct json *json, const uint64_t counts[SWI_STATE_COUNT])
{
    uint64_t sum = 0;
    swi_put_string(json->out, "\"states\": {");
    for (enum swi_state state = 0; state < SWI_STATE_COUNT; sum += counts[state++])
        swi_print(json->out, "%s\"%s\": %" PRIu64, state ? ", " : "", swi_state_name(state),
                  counts[state]);
    swi_print(json->out, "}, \"samples\": %" PRIu64, sum);
}

static void put_summary(const struct json *json)
{
    const struct swi_selection *selection = json->selection;
    uint64_t counts[SWI_STATE_COUNT] = {0};
    for (size_t i = 0; i < selection->totals.count; i++)
        counts[selection->totals.at[i].sample.state] += selection->totals.at[i].count;
    swi_print(json->out, "{\"version\": %d, ", JSON_VERSION);
    put_states(json, counts);
    swi_print(json->out, ", \"duration_ns\": %" PRIu64,
              swi_sub_saturating(selection->end_ns, selection->start_ns));
    if (json->profile->realtime_offset_ns && selection->count)
        swi_print(json->out, ", \"start_realtime_ns\": %" PRIu64,
                  selection->start_ns + (uint64_t)json->profile->realtime_offset_ns);
    static const char *const keys[] = {"command", "arch", "verdict"};
    for (size_t i = 0; i < SWI_COUNT_OF(keys); i++)
        if (swi_profile_note(json->profile, keys[i]))
            put_text(json, keys[i], swi_profile_note(json->profile, keys[i]));
    swi_put_string(json->out, ",\n\"lost\": {");
    for (enum swi_loss loss = 0; loss < SWI_LOSS_COUNT; loss++)
        swi_print(json->out, "%s\"%s\": %" PRIu64, loss ? ", " : "", swi_loss_name(loss),
                  json->profile->lost[loss]);
    swi_put_char(json->out, '}');
}

static void put_warnings(struct json *json)
{
    begin_list(json, "warnings");
    for (size_t i = 0; i < json->profile->notes.count; i++) {
        struct swi_note note = json->profile->notes.at[i];
        if (strcmp(swi_profile_string(json->profile, note.key), "warning") != 0)
            continue;
        begin_item(json);
        swi_put_json_string(json->out, swi_profile_string(json->profile, note.value));
    }
    swi_put_char(json->out, ']');
}

static void put_events(struct json *json)
{
    const struct swi_selection *selection = json->selection;
    uint64_t *counts = calloc(json->profile->events.count, sizeof *counts);
    json->selection->out_of_memory |= !counts;
    for (size_t i = 0; counts && i < selection->totals.count; i++)
        counts[selection->totals.at[i].sample.event] += selection->totals.at[i].count;
    begin_list(json, "events");
    for (uint32_t id = 1; counts && id < json->profile->events.count; id++) {
        struct swi_event event = json->profile->events.at[id];
        if (selection->filter && selection->filter->event && selection->filter->event != id)
            continue;
        begin_item(json);
        swi_print(json->out, "{\"samples\": %" PRIu64, counts[id]);
        put_text(json, "name", swi_profile_string(json->profile, event.name));
        swi_print(json->out, ", \"period_ns\": %" PRIu64 "}", event.period_ns);
    }
    swi_put_char(json->out, ']');
    free(counts);
}

static void put_thread(struct json *json, const struct swi_thread *thread,
                       const uint64_t counts[SWI_STATE_COUNT])
{
    static const char *const sources[] = {"perf", "timer", "proc"}; /* by swi_source bit */
    begin_item(json);
    swi_print(json->out, "{\"tid\": %d, \"pid\": %d", thread->tid, thread->pid);
    put_text(json, "name", swi_profile_string(json->profile, thread->name));
    swi_put_string(json->out, ", ");
    put_states(json, counts);
    swi_put_string(json->out, ", \"sources\": [");
    for (unsigned bit = 0, listed = 0; bit < SWI_COUNT_OF(sources); bit++)
        if (thread->sources & 1U << bit)
            swi_print(json->out, "%s\"%s\"", listed++ ? ", " : "", sources[bit]);
    swi_put_char(json->out, ']');
    put_known(json, "note", thread->note);
    swi_put_char(json->out, '}');
}

static void put_threads(struct json *json)
{
    const struct swi_total *totals = json->selection->totals.at;
    begin_list(json, "threads");
    for (size_t i = 0; i < json->selection->totals.count;) {
        uint64_t counts[SWI_STATE_COUNT] = {0};
        uint32_t thread = totals[i].sample.thread;
        for (; i < json->selection->totals.count && totals[i].sample.thread == thread; i++)
            counts[totals[i].sample.state] += totals[i].count;
        put_thread(json, &json->profile->threads.at[thread], counts);
    }
    swi_put_char(json->out, ']');
}

static void put_modules(struct json *json)
{
    begin_list(json, "modules");
    for (size_t id = 1; id < json->profile->modules.count; id++) {
        const struct swi_module *module = &json->profile->modules.at[id];
        begin_item(json);
        swi_print(json->out, "{\"start\": \"0x%" PRIx64 "\", \"end\": \"0x%" PRIx64 "\"",
                  module->start, module->end);
        put_known(json, "path", module->path);
        put_known(json, "build_id", module->build_id);
        put_known(json, "note", module->note);
        swi_put_char(json->out, '}');
    }
    swi_put_char(json->out, ']');
}

static void put_frame(struct json *json, uint32_t id)
{
    const struct swi_frame *frame = &json->profile->frames.at[id];
    begin_item(json);
    swi_print(json->out, "{\"address\": \"0x%" PRIx64 "\"",
              swi_frame_address(json->profile, frame));
    put_text(json, "name",
             frame->name ? swi_profile_string(json->profile, frame->name)
                         : swi_word_text(json->selection, json->selection->labels[id]));
    if (frame->module)
        swi_print(json->out, ", \"module\": %u", frame->module - 1);
    put_known(json, "file", frame->file);
    if (frame->line)
        swi_print(json->out, ", \"line\": %u", frame->line);
    swi_put_string(json->out, frame->inline_depth ? ", \"inlined\": true}" : "}");
}

static void put_stack(struct json *json, const struct swi_total *total, const uint32_t *positions)
{
    const struct swi_profile *profile = json->profile;
    const struct swi_sample *sample = &total->sample;
    begin_item(json);
    swi_print(json->out, "{\"tid\": %d, \"samples\": %" PRIu64 ", \"state\": \"%s\"",
              profile->threads.at[sample->thread].tid, total->count, swi_state_name(sample->state));
    put_known(json, "event", profile->events.at[sample->event].name);
    put_known(json, "syscall", sample->syscall);
    swi_put_string(json->out, ", \"frames\": [");
    for (uint32_t id = sample->stack; id; id = profile->stacks.at[id].caller)
        swi_print(json->out, "%s%u", id == sample->stack ? "" : ",",
                  positions[profile->stacks.at[id].frame]);
    swi_put_string(json->out, "]}");
}

static int put_frames_and_stacks(struct json *json)
{
    uint32_t *positions = calloc(json->profile->frames.count, sizeof *positions);
    if (!positions)
        return -ENOMEM;
    begin_list(json, "frames");
    for (uint32_t id = 1, listed = 0; id < json->profile->frames.count; id++)
        if (json->selection->labels[id]) {
            positions[id] = listed++;
            put_frame(json, id);
        }
    swi_put_char(json->out, ']');
    begin_list(json, "stacks");
    for (size_t i = 0; i < json->selection->totals.count; i++)
        put_stack(json, &json->selection->totals.at[i], positions);
    swi_put_string(json->out, "]}\n");
    free(positions);
    return 0;
}

static int write_json(struct swi_writer *out, struct swi_selection *selection,
                      struct swi_error *error)
{
    struct json json = {.out = out, .selection = selection, .profile = selection->profile};
    (void)error;
    put_summary(&json);
    put_warnings(&json);
    put_events(&json);
    put_threads(&json);
    put_modules(&json);
    return put_frames_and_stacks(&json);
}

int swi_write_json(struct swi_writer *out, const struct swi_profile *profile,
                   const struct swi_filter *filter, struct swi_error *error)
{
    return swi_write_selection(write_json, out, profile, filter, error);
}
