/* The JSON report of docs/exports.md. */
#include "tools/writers/fault_json.h"
#include "tools/writers/selection.h"

#include <stdlib.h>
#include <string.h>

enum { JSON_VERSION = 1 };

static void put_states(struct swi_json *json, const uint64_t counts[SWI_STATE_COUNT])
{
    uint64_t sum = 0;
    swi_json_object(json, "states");
    for (enum swi_state state = 0; state < SWI_STATE_COUNT; sum += counts[state++])
        swi_json_uint(json, swi_state_name(state), counts[state]);
    swi_json_end(json);
    swi_json_uint(json, "samples", sum);
}

static void put_summary(struct swi_json *json, const struct swi_selection *selection)
{
    const struct swi_profile *profile = selection->profile;
    uint64_t counts[SWI_STATE_COUNT] = {0};
    for (size_t i = 0; i < selection->totals.count; i++)
        counts[selection->totals.at[i].sample.state] += selection->totals.at[i].count;
    swi_json_uint(json, "version", JSON_VERSION);
    put_states(json, counts);
    swi_json_uint(json, "duration_ns", swi_sub_saturating(selection->end_ns, selection->start_ns));
    if (profile->realtime_offset_ns && selection->count)
        swi_json_uint(json, "start_realtime_ns",
                      selection->start_ns + (uint64_t)profile->realtime_offset_ns);
    static const char *const keys[] = {"command", "arch", "verdict"};
    for (size_t i = 0; i < SWI_COUNT_OF(keys); i++)
        swi_json_optional(json, keys[i], swi_profile_note(profile, keys[i]));
    swi_json_object(json, "lost");
    for (enum swi_loss loss = 0; loss < SWI_LOSS_COUNT; loss++)
        swi_json_uint(json, swi_loss_name(loss), profile->lost[loss]);
    swi_json_end(json);
}

static void put_warnings(struct swi_json *json, const struct swi_profile *profile)
{
    swi_json_array(json, "warnings");
    for (size_t i = 0; i < profile->notes.count; i++)
        if (strcmp(swi_profile_string(profile, profile->notes.at[i].key), "warning") == 0)
            swi_json_string(json, NULL, swi_profile_string(profile, profile->notes.at[i].value));
    swi_json_end(json);
}

static void put_events(struct swi_json *json, struct swi_selection *selection)
{
    const struct swi_profile *profile = selection->profile;
    uint64_t *counts = calloc(profile->events.count, sizeof *counts);
    selection->out_of_memory |= !counts;
    for (size_t i = 0; counts && i < selection->totals.count; i++)
        counts[selection->totals.at[i].sample.event] += selection->totals.at[i].count;
    swi_json_array(json, "events");
    for (uint32_t id = 1; counts && id < profile->events.count; id++) {
        if (selection->filter->event && selection->filter->event != id)
            continue;
        swi_json_object(json, NULL);
        swi_json_uint(json, "samples", counts[id]);
        swi_json_string(json, "name", swi_profile_string(profile, profile->events.at[id].name));
        swi_json_uint(json, "period_ns", profile->events.at[id].period_ns);
        swi_json_end(json);
    }
    swi_json_end(json);
    free(counts);
}

static void put_thread(struct swi_json *json, const struct swi_profile *profile,
                       const struct swi_thread *thread, const uint64_t counts[SWI_STATE_COUNT])
{
    static const char *const sources[] = {"perf", "timer", "proc"}; /* by swi_source bit */
    swi_json_object(json, NULL);
    swi_json_int(json, "tid", thread->tid);
    swi_json_int(json, "pid", thread->pid);
    swi_json_string(json, "name", swi_profile_string(profile, thread->name));
    put_states(json, counts);
    swi_json_array(json, "sources");
    for (unsigned bit = 0; bit < SWI_COUNT_OF(sources); bit++)
        if (thread->sources & 1U << bit)
            swi_json_string(json, NULL, sources[bit]);
    swi_json_end(json);
    swi_json_optional(json, "note", swi_profile_string(profile, thread->note));
    swi_json_end(json);
}

static void put_threads(struct swi_json *json, const struct swi_selection *selection)
{
    const struct swi_total *totals = selection->totals.at;
    swi_json_array(json, "threads");
    for (size_t i = 0; i < selection->totals.count;) {
        uint64_t counts[SWI_STATE_COUNT] = {0};
        uint32_t thread = totals[i].sample.thread;
        for (; i < selection->totals.count && totals[i].sample.thread == thread; i++)
            counts[totals[i].sample.state] += totals[i].count;
        put_thread(json, selection->profile, &selection->profile->threads.at[thread], counts);
    }
    swi_json_end(json);
}

static void put_modules(struct swi_json *json, const struct swi_profile *profile)
{
    swi_json_array(json, "modules");
    for (size_t id = 1; id < profile->modules.count; id++) {
        const struct swi_module *module = &profile->modules.at[id];
        swi_json_object(json, NULL);
        swi_json_hex(json, "start", module->start);
        swi_json_hex(json, "end", module->end);
        swi_json_optional(json, "path", swi_profile_string(profile, module->path));
        swi_json_optional(json, "build_id", swi_profile_string(profile, module->build_id));
        swi_json_optional(json, "note", swi_profile_string(profile, module->note));
        swi_json_end(json);
    }
    swi_json_end(json);
}

static void put_frame(struct swi_json *json, const struct swi_selection *selection, uint32_t id)
{
    const struct swi_profile *profile = selection->profile;
    const struct swi_frame *frame = &profile->frames.at[id];
    swi_json_object(json, NULL);
    swi_json_hex(json, "address", swi_frame_address(profile, frame));
    swi_json_string(json, "name",
                    frame->name ? swi_profile_string(profile, frame->name)
                                : swi_word_text(selection, selection->labels[id]));
    if (frame->module)
        swi_json_uint(json, "module", frame->module - 1);
    swi_json_optional(json, "file", swi_profile_string(profile, frame->file));
    if (frame->line)
        swi_json_uint(json, "line", frame->line);
    if (frame->inline_depth)
        swi_json_bool(json, "inlined", true);
    swi_json_end(json);
}

static void put_stack(struct swi_json *json, const struct swi_profile *profile,
                      const struct swi_total *total, const uint32_t *positions)
{
    const struct swi_sample *sample = &total->sample;
    swi_json_object(json, NULL);
    swi_json_int(json, "tid", profile->threads.at[sample->thread].tid);
    swi_json_uint(json, "samples", total->count);
    swi_json_string(json, "state", swi_state_name(sample->state));
    swi_json_optional(json, "event",
                      swi_profile_string(profile, profile->events.at[sample->event].name));
    swi_json_optional(json, "syscall", swi_profile_string(profile, sample->syscall));
    swi_json_stack(json, "frames", profile, sample->stack, positions);
    swi_json_end(json);
}

/* Lists the frames in use, and fills `positions` with where each is in that list. */
static void put_frames(struct swi_json *json, const struct swi_selection *selection,
                       uint32_t *positions)
{
    swi_json_array(json, "frames");
    for (uint32_t id = 1, listed = 0; id < selection->profile->frames.count; id++)
        if (selection->labels[id]) {
            positions[id] = listed++;
            put_frame(json, selection, id);
        }
    swi_json_end(json);
}

int swi_write_json(struct swi_writer *out, struct swi_selection *selection)
{
    struct swi_json json = {.out = out, .line_depth = 2, .spaced = true};
    const struct swi_profile *profile = selection->profile;
    uint32_t *positions = calloc(profile->frames.count, sizeof *positions);
    if (!positions)
        return -ENOMEM;
    swi_json_object(&json, NULL);
    put_summary(&json, selection);
    put_warnings(&json, profile);
    put_events(&json, selection);
    put_threads(&json, selection);
    put_modules(&json, profile);
    put_frames(&json, selection, positions);
    swi_json_array(&json, "stacks");
    for (size_t i = 0; i < selection->totals.count; i++)
        put_stack(&json, profile, &selection->totals.at[i], positions);
    swi_json_end(&json);
    int result = swi_json_faults(&json, profile, positions);
    swi_json_end(&json);
    free(positions);
    return result;
}
