/* Sums the chosen samples by event, thread, stack and state. */
#include "report/tally.h"

#include "base/sort.h"

#include <errno.h>

static int compare_tallies(const void *left, const void *right, void *context)
{
    (void)context;
    const struct swi_tally *a = left;
    const struct swi_tally *b = right;
    if (a->event != b->event)
        return SWI_ORDER(a->event, b->event);
    if (a->thread != b->thread)
        return SWI_ORDER(a->thread, b->thread);
    if (a->stack != b->stack)
        return SWI_ORDER(a->stack, b->stack);
    return a->syscall != b->syscall ? SWI_ORDER(a->syscall, b->syscall)
                                    : SWI_ORDER(a->state, b->state);
}

static bool add(struct swi_tallies *tallies, struct swi_index *index,
                const struct swi_sample *sample, bool by_period)
{
    uint64_t weight = by_period && sample->event_count ? sample->event_count : 1;
    struct swi_tally key = {sample->event, sample->thread,         sample->stack, sample->syscall,
                            sample->state, sample->count * weight, sample->count};
    uint64_t hash = swi_hash_mix(swi_hash_mix(key.state, key.thread), key.stack);
    hash = swi_hash_mix(swi_hash_mix(hash, key.syscall), key.event);
    struct swi_index_probe probe = swi_index_probe(index, hash);
    for (uint32_t id; tallies->list.at && (id = swi_index_next(index, &probe));) {
        if (compare_tallies(&tallies->list.at[id - 1], &key, NULL) == 0) {
            tallies->list.at[id - 1].count += key.count;
            tallies->list.at[id - 1].samples += key.samples;
            return true;
        }
    }
    return swi_vec_add(&tallies->list, key) &&
           swi_index_add(index, hash, (uint32_t)tallies->list.count);
}

int swi_tallies_init(struct swi_tallies *tallies, const struct swi_profile *profile,
                     const struct swi_filter *filter)
{
    *tallies = (struct swi_tallies){.from_ns = SWI_NEVER};
    struct swi_index index = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < profile->samples.count; i++) {
        struct swi_sample sample;
        if (!swi_filter_sample(profile, filter, i, &sample))
            continue;
        ok = add(tallies, &index, &sample, filter && filter->by_period);
        uint64_t end = sample.time_ns + sample.count * profile->events.at[sample.event].period_ns;
        tallies->from_ns = SWI_MIN(tallies->from_ns, sample.time_ns);
        tallies->to_ns = SWI_MAX(tallies->to_ns, end);
    }
    swi_index_deinit(&index);
    tallies->from_ns = SWI_MIN(tallies->from_ns, tallies->to_ns);
    swi_sort(tallies->list.at, tallies->list.count, sizeof *tallies->list.at, compare_tallies,
             NULL);
    return ok ? 0 : -ENOMEM;
}

void swi_tallies_deinit(struct swi_tallies *tallies)
{
    swi_vec_deinit(&tallies->list);
}

size_t swi_tallies_of_thread(const struct swi_tallies *tallies, size_t first)
{
    const struct swi_tally *list = tallies->list.at;
    size_t end = first;
    while (end < tallies->list.count && list[end].event == list[first].event &&
           list[end].thread == list[first].thread)
        end++;
    return end - first;
}
