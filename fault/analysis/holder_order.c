/* Ranks threads by how likely they are to be the reason why their process does not act. */
#include "fault/analysis/holder_order.h"

#include "fault/waits/graph.h"

enum rank {
    RANK_ABSENT,
    RANK_PASSIVE,
    RANK_WAITER, /* the thread whose wait this is */
    RANK_ASLEEP,
    RANK_READING,
    RANK_AWAITS_CHILD,
    RANK_RUNNING,
    RANK_STUCK,
    RANK_WRITES_BACK,
    RANKS,
};

/* As the idle threads of a pool, a server or a runtime do. */
static bool waits_passively(const struct swi_profile *profile, const struct swi_wait *wait)
{
    static const char *const calls[] = {"futex", "epoll_", "accept", "rt_sig", "pause", "io_"};
    const char *call = swi_profile_string(profile, wait->syscall);
    for (size_t i = 0; i < SWI_COUNT_OF(calls); i++)
        if (swi_starts_with(call, calls[i]))
            return true;
    return false;
}

static enum rank rank_of(const struct swi_profile *profile, const struct swi_thread_state *waiter,
                         const struct swi_thread_state *thread)
{
    const struct swi_wait *wait = &thread->wait;
    bool is_stream = wait->kind == SWI_WAIT_PIPE || wait->kind == SWI_WAIT_SOCKET;
    if (thread == waiter)
        return RANK_WAITER;
    if (thread->state != SWI_STATE_BLOCKED)
        return thread->state == SWI_STATE_STOPPED ? RANK_STUCK : RANK_RUNNING;
    if (is_stream && !wait->writes)
        return RANK_READING;
    if (is_stream && swi_wait_leads_to(&profile->faults, wait, waiter->pid))
        return RANK_WRITES_BACK;
    if (wait->kind == SWI_WAIT_CHILD || wait->kind == SWI_WAIT_JOIN)
        return RANK_AWAITS_CHILD;
    if (wait->holders.count || wait->disk_sleep || swi_wait_is_on_process(wait))
        return RANK_STUCK;
    return waits_passively(profile, wait) ? RANK_PASSIVE : RANK_ASLEEP;
}

/* A process that only waits for another holder, as a shell does for its child, is a detour. */
static bool is_detour(const struct swi_faults *faults, const struct swi_thread_state *waiter,
                      const struct swi_thread_state *thread)
{
    for (SWI_EACH_ROW(holder, &faults->holders, thread->wait.holders))
        if (holder->pid != thread->pid && holder->pid != waiter->pid &&
            swi_wait_leads_to(faults, &waiter->wait, holder->pid))
            return true;
    return thread->pid == waiter->pid;
}

/* Of threads that rank alike, the first is taken, which is mostly the main one. */
static unsigned choose_thread(const struct swi_profile *profile, struct swi_rows threads,
                              const struct swi_thread_state *waiter, struct swi_holder *holder)
{
    const struct swi_faults *faults = &profile->faults;
    const struct swi_thread_state *chosen = NULL;
    enum rank best = RANK_ABSENT;
    for (SWI_EACH_ROW(thread, &faults->threads, threads)) {
        enum rank rank =
            thread->pid == holder->pid ? rank_of(profile, waiter, thread) : RANK_ABSENT;
        if (rank > best) {
            best = rank;
            chosen = thread;
        }
    }
    if (!chosen)
        return RANK_ABSENT;
    holder->tid = chosen->tid;
    return is_detour(faults, waiter, chosen) ? best : best + RANKS;
}

void swi_order_holders(struct swi_profile *profile, struct swi_rows threads)
{
    struct swi_faults *faults = &profile->faults;
    for (SWI_EACH_ROW(waiter, &faults->threads, threads)) {
        unsigned best = RANK_ABSENT;
        for (SWI_EACH_ROW(holder, &faults->holders, waiter->wait.holders)) {
            unsigned rank =
                holder->any_thread ? choose_thread(profile, threads, waiter, holder) : 0;
            if (rank <= best)
                continue;
            struct swi_holder *first = &faults->holders.at[waiter->wait.holders.first];
            const struct swi_holder better = *holder;
            *holder = *first;
            *first = better;
            best = rank;
        }
    }
}
