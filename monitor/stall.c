/* Decides when a watched thread has stalled. */
#include "monitor/stall.h"

/* Lateness up to this is the scheduler's ordinary doing, and counts. */
#define USUAL_LATENESS (20 * SWI_MS)

enum { REPORTS_MAX = 5 };

void swi_awake_clock_advance(struct swi_awake_clock *clock, uint64_t now_ns)
{
    uint64_t until = SWI_MIN(now_ns, clock->planned_ns + USUAL_LATENESS);
    clock->awake_ns += swi_sub_saturating(until, clock->seen_ns);
    clock->seen_ns = now_ns;
}

void swi_stall_excuse(struct swi_stall *stall, uint64_t awake_ns, uint64_t deadline_ns)
{
    stall->since_ns = awake_ns;
    stall->due_ns = deadline_ns;
    stall->reports = 0;
}

enum swi_stall_news swi_stall_judge(struct swi_stall *stall, uint64_t pulse, uint64_t awake_ns,
                                    uint64_t deadline_ns)
{
    stall->length_ns = awake_ns - stall->since_ns;
    if (pulse != stall->pulse) {
        bool was_stalled = stall->reports != 0;
        stall->pulse = pulse;
        swi_stall_excuse(stall, awake_ns, deadline_ns);
        return was_stalled ? SWI_STALL_ENDED : SWI_STALL_NONE;
    }
    if (!(pulse & 1) || stall->reports == REPORTS_MAX || stall->length_ns < stall->due_ns)
        return SWI_STALL_NONE;
    stall->due_ns *= 4;
    return stall->reports++ ? SWI_STALL_GOES_ON : SWI_STALL_BEGAN;
}

uint64_t swi_stall_patience(const struct swi_stall *stall, uint64_t awake_ns, uint64_t deadline_ns)
{
    /* The start of the work is known only to within this. */
    uint64_t poll = SWI_MIN(SWI_MAX(deadline_ns / 5, 2 * SWI_MS), 50 * SWI_MS);
    if (!(stall->pulse & 1) || stall->reports)
        return poll;
    uint64_t left = swi_sub_saturating(stall->since_ns + stall->due_ns, awake_ns);
    return SWI_MIN(poll, left);
}

bool swi_rate_limit_take(struct swi_rate_limit *limit, uint64_t now_ns, uint64_t interval_ns)
{
    uint64_t full_at = SWI_MAX(limit->full_at_ns, now_ns) + interval_ns;
    if (full_at - now_ns > SWI_LOG_BURST * interval_ns)
        return false;
    limit->full_at_ns = full_at;
    return true;
}
