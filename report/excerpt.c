/* Part of a profile as a profile of its own. */
#include "report/excerpt.h"

#include "table/fault_schema.h"

#include <errno.h>
#include <string.h>

struct excerpt {
    struct swi_profile *to;
    const struct swi_profile *from;
    SWI_VEC(uint32_t) stack_ids; /* new by old; 0 until copied */
    SWI_VEC(uint32_t) path;
};

static uint32_t copy_string(const struct excerpt *excerpt, uint32_t id)
{
    return swi_profile_copy_string(excerpt->to, excerpt->from, id);
}

static uint32_t copy_stack(struct excerpt *excerpt, uint32_t id)
{
    const struct swi_stack *stacks = excerpt->from->stacks.at;
    size_t depth = 0;
    for (; id && !excerpt->stack_ids.at[id]; id = stacks[id].caller)
        excerpt->path.at[depth++] = id;
    uint32_t copy = excerpt->stack_ids.at[id];
    while (depth-- > 0) {
        id = excerpt->path.at[depth];
        copy = swi_profile_add_stack(
            excerpt->to, copy,
            swi_profile_copy_frame(excerpt->to, excerpt->from, stacks[id].frame));
        excerpt->stack_ids.at[id] = copy;
    }
    return copy;
}

static uint32_t copy_thread(const struct excerpt *excerpt, uint32_t id)
{
    struct swi_thread thread = excerpt->from->threads.at[id];
    thread.name = copy_string(excerpt, thread.name);
    thread.note = copy_string(excerpt, thread.note);
    return swi_profile_add_thread(excerpt->to, &thread);
}

static uint32_t copy_entry(void *excerpt, enum swi_field_type type, uint32_t id)
{
    return type == SWI_FIELD_STRING  ? copy_string(excerpt, id)
           : type == SWI_FIELD_STACK ? copy_stack(excerpt, id)
                                     : copy_thread(excerpt, id);
}

static void copy_sample(struct excerpt *excerpt, struct swi_sample sample)
{
    const struct swi_event *event = &excerpt->from->events.at[sample.event];
    sample.thread = copy_thread(excerpt, sample.thread);
    sample.event = swi_profile_add_event(
        excerpt->to, swi_profile_string(excerpt->from, event->name), event->period_ns);
    sample.syscall = copy_string(excerpt, sample.syscall);
    sample.stack = copy_stack(excerpt, sample.stack);
    swi_profile_add_sample(excerpt->to, &sample);
}

int swi_profile_excerpt(struct swi_profile *to, const struct swi_profile *from,
                        const struct swi_filter *filter)
{
    struct excerpt excerpt = {.to = to, .from = from};
    bool ready = swi_profile_init(to) == 0 &&
                 swi_vec_grow(&excerpt.stack_ids, from->stacks.count) &&
                 swi_vec_grow(&excerpt.path, from->stacks.count);
    struct swi_sample sample;
    for (size_t i = 0; ready && i < from->samples.count; i++)
        if (swi_filter_sample(from, filter, i, &sample))
            copy_sample(&excerpt, sample);
    for (size_t i = 0; ready && i < from->notes.count; i++)
        swi_profile_add_note(to, swi_profile_string(from, from->notes.at[i].key),
                             swi_profile_string(from, from->notes.at[i].value));
    for (size_t i = 0; ready && i < from->faults.records.count; i++)
        ready = swi_fault_copy(&to->faults, &from->faults, &from->faults.records.at[i], copy_entry,
                               &excerpt);
    memcpy(to->lost, from->lost, sizeof to->lost);
    to->look_rate = from->look_rate;
    to->realtime_offset_ns = from->realtime_offset_ns;
    swi_vec_deinit(&excerpt.stack_ids);
    swi_vec_deinit(&excerpt.path);
    return ready && !to->out_of_memory ? 0 : -ENOMEM;
}
