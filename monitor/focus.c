/* Has the sampler look closely at threads in which a fault may be forming. */
#include "monitor/focus.h"

#include "fault/waits/locks.h"
#include "sampler/poll_thread.h"
#include "sampler/thread_list.h"

enum { HOLDERS_MAX = 3 };

/* A hint only: the futex may be the program's own, and look like a lock by chance. */
static struct swi_followed *holder_for(struct swi_sampler *sampler,
                                       const struct swi_followed *waiter)
{
    int owner = waiter->wait.stack ? swi_match_lock(&waiter->call, &swi_own_memory).owner : 0;
    return owner ? swi_thread_list_find(sampler, owner) : NULL;
}

static void look_along_chain(struct swi_sampler *sampler, struct swi_followed *thread, uint64_t now)
{
    /* Below that level, this wake-up was not one that we asked for. */
    if (swi_budget_level(&sampler->budget, SWI_FOR_FOCUS) < SWI_AMPLE_PERCENT)
        swi_collector_take_cpu(sampler->collector);
    for (int link = 0; thread && link <= HOLDERS_MAX; link++) {
        if (thread->focused_ns >= now)
            break;
        thread->focused_ns = now;
        swi_poll_thread(sampler, thread, SWI_POLL_FOCUS);
        thread = holder_for(sampler, thread);
    }
    swi_budget_spend(&sampler->budget, SWI_FOR_FOCUS, swi_collector_take_cpu(sampler->collector));
}

/* A look in the middle of a period tells whose that sample is. Elsewhere, it would be a guess. */
static uint64_t next_look(const struct swi_followed *thread, uint64_t interval_ns)
{
    return swi_time_account_middle(&thread->account, thread->focused_ns + interval_ns);
}

uint64_t swi_focus_on(struct swi_sampler *sampler, int tid, uint64_t since_ns, uint64_t deadline_ns,
                      uint64_t now_ns)
{
    uint64_t elapsed = swi_sub_saturating(now_ns, since_ns);
    struct swi_followed *thread = sampler ? swi_thread_list_find(sampler, tid) : NULL;
    if (!thread)
        return SWI_NEVER;
    unsigned level = swi_budget_level(&sampler->budget, SWI_FOR_FOCUS);
    if (!level)
        return SWI_NEVER;
    /* This is no wake-up of its own: it brings the watchdog's next poll forward a little. */
    uint64_t least = swi_focus_age(level, deadline_ns);
    if (elapsed < least)
        return since_ns + least + deadline_ns / 10;
    uint64_t interval = SWI_MAX(SWI_MAX(sampler->config.period_ns, 10 * SWI_MS), elapsed / 25);
    if (now_ns + interval / 4 >= next_look(thread, interval)) {
        /* A stall's shares go by the dates of its samples. */
        if (thread->work_began_ns != since_ns && !swi_was_running(thread))
            swi_time_account_catch_up(&thread->account);
        thread->work_began_ns = since_ns;
        thread->look_reach_ns = SWI_MAX(deadline_ns / 4, 2 * interval);
        look_along_chain(sampler, thread, now_ns);
    }
    /* A wake-up costs more than a look, so the watchdog's own must do once the bucket runs low. */
    return level < SWI_AMPLE_PERCENT ? SWI_NEVER : next_look(thread, interval);
}

void swi_focus_on_holder(struct swi_sampler *sampler, int tid, uint64_t now_ns)
{
    if (swi_budget_level(&sampler->budget, SWI_FOR_FOCUS) < SWI_AMPLE_PERCENT)
        return;
    struct swi_followed *thread = swi_thread_list_find(sampler, tid);
    if (thread && !thread->idle && thread->unknown)
        look_along_chain(sampler, thread, now_ns);
}
