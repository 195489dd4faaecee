/* Joins profiles: copies each entry and translates the ids in it. */
#include "tools/merge.h"

#include "base/idmap.h"
#include "table/fault_schema.h"
#include "tools/cli.h"
#include "tools/overlap.h"

#include <stdlib.h>
#include <string.h>

struct periods {
    const char *name; /* in an input */
    uint64_t least, most;
};

/* One event for each name. Its id in the merged profile is its index plus one. */
struct common_events {
    SWI_VEC(struct periods) list;
    struct swi_idmap by_name; /* from a string of the merged profile to that id */
};

struct merge {
    struct swi_profile *to;
    const struct swi_profile *from;
    uint32_t *strings, *modules, *frames, *stacks, *threads, *events; /* new ids, by old id */
};

void swi_warn_in_profile(struct swi_profile *profile, const char *text)
{
    swi_warn("%s", text);
    swi_profile_add_note(profile, "warning", text);
}

static const char *event_name(const struct swi_profile *profile, size_t event)
{
    return swi_profile_string(profile, profile->events.at[event].name);
}

static uint32_t find_event(const struct swi_profile *profile, const char *name)
{
    for (uint32_t id = 1; id < profile->events.count; id++)
        if (strcmp(event_name(profile, id), name) == 0)
            return id;
    return 0;
}

/* Adds the one event that stands for all of this name. Only wall-clock counts are periods; a
 * perf.data sample counts as one, whatever its rate. */
static void add_common_event(struct swi_profile *merged, const char *name, uint64_t least,
                             uint64_t most)
{
    bool convertible = least && strcmp(name, SWI_WALL_EVENT) == 0;
    swi_profile_add_event(merged, name, least == most || convertible ? least : 0);
    if (least == most)
        return;
    char text[256];
    if (convertible)
        swi_format(text, sizeof text, "sampling rates differ; all counts are in periods of %.3f ms",
                   (double)least / SWI_MS);
    else
        swi_format(text, sizeof text,
                   "%s was sampled at different rates; each sample counts as one", name);
    swi_warn_in_profile(merged, text);
}

static void copy_code(const struct merge *merge)
{
    const struct swi_profile *from = merge->from;
    for (uint32_t id = 1; id < from->modules.count; id++) {
        struct swi_module module = from->modules.at[id];
        module.path = merge->strings[module.path];
        module.build_id = merge->strings[module.build_id];
        module.note = merge->strings[module.note];
        merge->modules[id] = swi_profile_add_module(merge->to, &module);
    }
    for (uint32_t id = 1; id < from->frames.count; id++) {
        struct swi_frame frame = from->frames.at[id];
        frame.module = merge->modules[frame.module];
        frame.name = merge->strings[frame.name];
        frame.file = merge->strings[frame.file];
        uint32_t copy = merge->frames[id] = swi_profile_add_frame(merge->to, &frame);
        if (copy && frame.name && !merge->to->frames.at[copy].name)
            merge->to->frames.at[copy] = frame;
    }
    for (uint32_t id = 1; id < from->stacks.count; id++)
        merge->stacks[id] =
            swi_profile_add_stack(merge->to, merge->stacks[from->stacks.at[id].caller],
                                  merge->frames[from->stacks.at[id].frame]);
}

static void copy_threads_and_notes(const struct merge *merge)
{
    const struct swi_profile *from = merge->from;
    for (uint32_t id = 1; id < from->threads.count; id++) {
        struct swi_thread thread = from->threads.at[id];
        thread.name = merge->strings[thread.name];
        thread.note = merge->strings[thread.note];
        uint32_t copy = merge->threads[id] = swi_profile_add_thread(merge->to, &thread);
        if (copy)
            merge->to->threads.at[copy].sources |= thread.sources;
    }
    for (size_t i = 0; i < from->notes.count; i++)
        swi_profile_add_note(merge->to, swi_profile_string(from, from->notes.at[i].key),
                             swi_profile_string(from, from->notes.at[i].value));
}

/* How many new periods one period of the old event makes. */
static double scale_of(const struct merge *merge, uint32_t event)
{
    uint64_t period = merge->to->events.at[merge->events[event]].period_ns;
    return period ? (double)merge->from->events.at[event].period_ns / (double)period : 1;
}

static uint64_t time_shift(const struct merge *merge)
{
    uint64_t offset = (uint64_t)merge->from->realtime_offset_ns;
    return offset ? offset - (uint64_t)merge->to->realtime_offset_ns : 0;
}

static uint32_t new_id(void *context, enum swi_field_type type, uint32_t id)
{
    const struct merge *merge = context;
    return (type == SWI_FIELD_STRING  ? merge->strings
            : type == SWI_FIELD_STACK ? merge->stacks
                                      : merge->threads)[id];
}

static void copy_faults(struct merge *merge)
{
    const struct swi_faults *from = &merge->from->faults;
    for (size_t i = 0; i < from->records.count; i++) {
        struct swi_fault_record record = from->records.at[i];
        record.at_ns += time_shift(merge);
        if (!swi_fault_copy(&merge->to->faults, from, &record, new_id, merge))
            merge->to->out_of_memory = true;
    }
}

static void copy_samples(const struct merge *merge)
{
    const struct swi_profile *from = merge->from;
    uint64_t shift = time_shift(merge);
    double carry = 0.5; /* what rounding took from the samples before, so that totals stay right */
    for (size_t i = 0; i < from->samples.count; i++) {
        struct swi_sample sample = from->samples.at[i];
        double exact = sample.count * scale_of(merge, sample.event) + carry;
        sample.count = (uint32_t)SWI_MIN(exact, UINT32_MAX);
        carry = exact < UINT32_MAX ? exact - sample.count : 0;
        sample.time_ns += shift;
        sample.thread = merge->threads[sample.thread];
        sample.stack = merge->stacks[sample.stack];
        sample.syscall = merge->strings[sample.syscall];
        sample.event = merge->events[sample.event];
        if (sample.count)
            swi_profile_add_sample(merge->to, &sample);
    }
}

static void copy_losses(const struct merge *merge)
{
    double scale = scale_of(merge, find_event(merge->from, SWI_WALL_EVENT));
    for (size_t cause = 0; cause < SWI_LOSS_COUNT; cause++) {
        double periods = (double)merge->from->lost[cause] * scale;
        merge->to->lost[cause] += (uint64_t)SWI_MIN(periods, (double)INT64_MAX);
    }
    swi_add_looks(&merge->to->look_rate, merge->from->look_rate);
}

static int copy_profile(struct swi_profile *to, const struct swi_profile *from,
                        const struct common_events *events)
{
    struct merge merge = {.to = to, .from = from};
    merge.strings = calloc(from->strings.count + from->modules.count + from->frames.count +
                               from->stacks.count + from->threads.count + from->events.count,
                           sizeof(uint32_t));
    if (!merge.strings)
        return -ENOMEM;
    merge.modules = merge.strings + from->strings.count;
    merge.frames = merge.modules + from->modules.count;
    merge.stacks = merge.frames + from->frames.count;
    merge.threads = merge.stacks + from->stacks.count;
    merge.events = merge.threads + from->threads.count;
    for (uint32_t id = 1; id < from->strings.count; id++)
        merge.strings[id] = swi_profile_add_string(to, swi_profile_string(from, id));
    for (uint32_t id = 1; id < from->events.count; id++)
        merge.events[id] = swi_idmap_get(&events->by_name, merge.strings[from->events.at[id].name]);
    copy_code(&merge);
    copy_threads_and_notes(&merge);
    copy_samples(&merge);
    copy_faults(&merge);
    copy_losses(&merge);
    free(merge.strings);
    return to->out_of_memory ? -ENOMEM : 0;
}

static bool repeats_an_event(const struct swi_profile *profile)
{
    struct swi_idmap names = {0};
    for (uint32_t id = 1; id < profile->events.count; id++)
        swi_idmap_set(&names, profile->events.at[id].name, id);
    bool repeats = names.entries.count + 1 < profile->events.count;
    swi_idmap_deinit(&names);
    return repeats;
}

static bool note_event(struct swi_profile *merged, struct common_events *events, const char *name,
                       uint64_t period_ns)
{
    uint32_t key = swi_profile_add_string(merged, name);
    uint32_t id = swi_idmap_get(&events->by_name, key);
    struct periods *periods = id ? &events->list.at[id - 1] : swi_vec_push(&events->list);
    if (!periods)
        return false;
    if (!id) {
        *periods = (struct periods){name, period_ns, period_ns};
        return swi_idmap_set(&events->by_name, key, (uint32_t)events->list.count);
    }
    periods->least = SWI_MIN(periods->least, period_ns);
    periods->most = SWI_MAX(periods->most, period_ns);
    return true;
}

/* The earliest clock becomes the common one, so that no time is shifted below zero. */
static int agree_on_clock_and_events(struct swi_profile *merged, struct common_events *events,
                                     const struct swi_input *inputs, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const struct swi_profile *profile = &inputs[i].profile;
        int64_t offset = profile->realtime_offset_ns;
        if (offset && (!merged->realtime_offset_ns || offset < merged->realtime_offset_ns))
            merged->realtime_offset_ns = offset;
        for (size_t id = 1; id < profile->events.count; id++)
            if (!note_event(merged, events, event_name(profile, id),
                            profile->events.at[id].period_ns))
                return -ENOMEM;
    }
    for (size_t i = 0; i < events->list.count; i++) {
        const struct periods *periods = &events->list.at[i];
        add_common_event(merged, periods->name, periods->least, periods->most);
    }
    return merged->out_of_memory ? -ENOMEM : 0;
}

int swi_merge_inputs(struct swi_profile *merged, struct swi_input *inputs, size_t count)
{
    if (count == 1 && (inputs->is_perfdata || !repeats_an_event(&inputs->profile))) {
        *merged = inputs->profile;
        inputs->profile = (struct swi_profile){0};
        return 0;
    }
    struct common_events events = {0};
    int result = swi_profile_init(merged);
    if (!result)
        result = swi_remove_overlaps(inputs, count);
    if (!result)
        result = agree_on_clock_and_events(merged, &events, inputs, count);
    for (size_t i = 0; i < count && !result; i++) {
        result = copy_profile(merged, &inputs[i].profile, &events);
        swi_profile_deinit(&inputs[i].profile);
    }
    swi_vec_deinit(&events.list);
    swi_idmap_deinit(&events.by_name);
    return result;
}
