/* Stacks in time order. */
#include "base/sort.h"
#include "report/text/frames.h"
#include "report/text/words.h"

#include <errno.h>

static int compare_times(const void *left, const void *right, void *context)
{
    (void)context;
    const struct swi_sample *a = left;
    const struct swi_sample *b = right;
    return a->time_ns != b->time_ns ? SWI_ORDER(a->time_ns, b->time_ns)
                                    : SWI_ORDER(a->thread, b->thread);
}

/* Whether `next` carries on `run`. Starting a period late is jitter; more is a gap. */
static bool continues(const struct swi_sample *run, uint64_t last_ns, const struct swi_sample *next,
                      uint64_t period_ns)
{
    return run->stack == next->stack && run->state == next->state &&
           run->syscall == next->syscall && run->event == next->event &&
           next->count <= UINT32_MAX - run->count &&
           (!period_ns || swi_sub_saturating(next->time_ns, last_ns) <= 2 * period_ns);
}

struct open_run {
    struct swi_sample *first;
    uint64_t last_ns;
};

/* Adds each sample that continues its thread's run to the first of that run, leaving it with a
 * count of 0. */
static int merge_runs(const struct swi_profile *profile, struct swi_sample *samples, size_t count)
{
    SWI_VEC(struct open_run) runs = {0};
    if (!swi_vec_grow(&runs, profile->threads.count))
        return -ENOMEM;
    for (size_t i = 0; i < count; i++) {
        struct swi_sample *sample = &samples[i];
        struct open_run *run = &runs.at[sample->thread];
        uint64_t period = profile->events.at[sample->event].period_ns;
        uint64_t last_ns = sample->time_ns + (sample->count - 1) * period;
        if (run->first && continues(run->first, run->last_ns, sample, period)) {
            run->first->count += sample->count;
            sample->count = 0;
        } else {
            run->first = sample;
        }
        run->last_ns = last_ns;
    }
    swi_vec_deinit(&runs);
    return 0;
}

static void put_run(struct swi_writer *out, const struct swi_profile *profile,
                    const struct swi_sample *run, uint64_t start_ns)
{
    const struct swi_event *event = &profile->events.at[run->event];
    struct swi_words words;
    if (profile->realtime_offset_ns)
        swi_print(out, "%s ",
                  swi_date_words(&words, run->time_ns + (uint64_t)profile->realtime_offset_ns));
    swi_print(out, "+%.3f s  ", (double)(run->time_ns - start_ns) / 1e9);
    swi_put_thread_name(out, profile, run->thread);
    swi_print(out, " (%d): %s, %s", profile->threads.at[run->thread].tid,
              swi_amount_words(&words, run->count, event->period_ns),
              event->period_ns ? swi_state_words(run->state)
                               : swi_profile_string(profile, event->name));
    if (run->syscall)
        swi_print(out, " in %s", swi_profile_string(profile, run->syscall));
    swi_put_char(out, '\n');
    swi_put_stack(out, profile, run->stack, "  ");
}

int swi_write_stacks_by_time(struct swi_writer *out, const struct swi_profile *profile,
                             const struct swi_filter *filter)
{
    SWI_VEC(struct swi_sample) chosen = {0};
    struct swi_sample sample;
    int result = 0;
    for (size_t i = 0; !result && i < profile->samples.count; i++)
        if (swi_filter_sample(profile, filter, i, &sample) && !swi_vec_add(&chosen, sample))
            result = -ENOMEM;
    swi_sort(chosen.at, chosen.count, sizeof sample, compare_times, NULL);
    if (!result)
        result = merge_runs(profile, chosen.at, chosen.count);
    for (size_t i = 0; !result && i < chosen.count; i++)
        if (chosen.at[i].count)
            put_run(out, profile, &chosen.at[i], chosen.at[0].time_ns);
    swi_vec_deinit(&chosen);
    return result;
}
