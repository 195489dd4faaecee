/* What each thread did last, and for how long without a change. */
#include "report/last_runs.h"

#include "report/tree.h"

bool swi_find_last_runs(struct swi_last_runs *runs, const struct swi_profile *profile)
{
    *runs = (struct swi_last_runs){0};
    if (!swi_vec_grow(&runs->list, profile->threads.count))
        return false;
    /* A thread's samples lie in the profile in time order. */
    for (size_t i = 0; i < profile->samples.count; i++) {
        const struct swi_sample *sample = &profile->samples.at[i];
        struct swi_last_run *run = &runs->list.at[sample->thread];
        bool is_blocked = sample->state == SWI_STATE_BLOCKED;
        bool goes_on =
            run->to_ns &&
            (sample->state == SWI_STATE_STOPPED ||
             (is_blocked == run->is_blocked && (!is_blocked || sample->stack == run->stack)));
        if (!goes_on)
            *run = (struct swi_last_run){sample->time_ns, 0,          sample->thread, sample->stack,
                                         sample->syscall, is_blocked, run->to_ns != 0};
        else if (!swi_stack_is_mark(profile, sample->stack))
            run->stack = sample->stack;
        run->to_ns = sample->time_ns + sample->count * profile->events.at[sample->event].period_ns;
    }
    return true;
}
