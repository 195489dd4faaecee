/* Decides when a thread's work has stalled. */
#include "monitor/stall.h"

enum { REPORTS_MAX = 5 };

static bool is_reported(const struct swi_stall *stall, struct swi_work work)
{
    return stall->reports && stall->work.began_ns == work.began_ns &&
           stall->work.deadline_ns == work.deadline_ns;
}

static uint64_t start_of(const struct swi_stall *stall, const struct swi_stall_clock *clock,
                         struct swi_work work)
{
    uint64_t since = SWI_MAX(work.began_ns + clock->tick_ns, clock->started_ns);
    return since + work.deadline_ns <= stall->settled_ns ? stall->settled_ns : since;
}

static uint64_t length_of(const struct swi_stall_clock *clock, uint64_t since_ns, uint64_t until_ns)
{
    return swi_sub_saturating(until_ns,
                              since_ns + swi_stopped_between(clock->stops, since_ns, until_ns));
}

uint64_t swi_stall_due(const struct swi_stall *stall, const struct swi_stall_clock *clock,
                       struct swi_work work, uint64_t now_ns)
{
    if (!work.began_ns || stall->reports == REPORTS_MAX)
        return SWI_NEVER;
    uint64_t since = start_of(stall, clock, work);
    uint64_t allowed = (work.deadline_ns << 2 * stall->reports) + clock->tick_ns;
    return since + allowed + swi_stopped_between(clock->stops, since, now_ns);
}

static enum swi_stall_news end(struct swi_stall *stall, const struct swi_stall_clock *clock,
                               uint64_t ended_ns)
{
    stall->length_ns = SWI_MAX(stall->length_ns, length_of(clock, stall->since_ns, ended_ns));
    swi_stall_excuse(stall, ended_ns);
    return SWI_STALL_ENDED;
}

void swi_stall_excuse(struct swi_stall *stall, uint64_t now_ns)
{
    stall->reports = 0;
    stall->settled_ns = now_ns;
}

enum swi_stall_news swi_stall_judge(struct swi_stall *stall, const struct swi_stall_clock *clock,
                                    struct swi_work work, uint64_t now_ns)
{
    if (stall->reports && !is_reported(stall, work))
        return end(stall, clock, now_ns);
    if (now_ns < swi_stall_due(stall, clock, work, now_ns))
        return SWI_STALL_NONE;
    stall->work = work;
    stall->since_ns = start_of(stall, clock, work);
    stall->length_ns = length_of(clock, stall->since_ns, now_ns);
    bool is_first = !stall->reports;
    /* A watchdog that was held up skips the follow-ups that it has missed. */
    do
        stall->reports++;
    while (swi_stall_due(stall, clock, work, now_ns) <= now_ns);
    return is_first ? SWI_STALL_BEGAN : SWI_STALL_GOES_ON;
}

enum swi_stall_news swi_stall_judge_ended(struct swi_stall *stall,
                                          const struct swi_stall_clock *clock, struct swi_work work,
                                          uint64_t ended_ns)
{
    if (stall->reports)
        return is_reported(stall, work) ? end(stall, clock, ended_ns) : SWI_STALL_NONE;
    if (swi_stall_judge(stall, clock, work, ended_ns) == SWI_STALL_NONE)
        return SWI_STALL_NONE;
    swi_stall_excuse(stall, ended_ns);
    return SWI_STALL_MISSED;
}

bool swi_rate_limit_take(struct swi_rate_limit *limit, uint64_t now_ns, uint64_t interval_ns)
{
    uint64_t full_at = SWI_MAX(limit->full_at_ns, now_ns) + interval_ns;
    if (full_at - now_ns > SWI_LOG_BURST * interval_ns)
        return false;
    limit->full_at_ns = full_at;
    return true;
}
