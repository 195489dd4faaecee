/* A sampler's round over its threads, within its CPU budget.
 *
 * Reading a thread's clock is cheap, and tells whether it has run. Finding its wait costs ten times
 * as much. So a round reads the clock of every active thread, and finds the waits of those whose
 * turn it is. Where even the clocks are too many, the next round goes on where this one stopped. */
#include "sampler/round.h"

#include "base/clock.h"
#include "base/index.h"
#include "sampler/drain.h"
#include "sampler/idle_threads.h"
#include "sampler/policy.h"
#include "sampler/poll_thread.h"
#include "sampler/sources.h"
#include "sampler/thread_list.h"

/* How far a capture may fall behind, however short the history. */
#define STREAM_LAG (10 * SWI_SECOND)

/* For planning only: the budget is charged with the CPU time that a round really took. */
enum { CLOCK_COST_NS = 1500, LOOK_COST_NS = 25000 };

enum { FEW_MOVING_THREADS = 4 };

struct round {
    struct swi_sampler *sampler;
    uint64_t now_ns;
    int64_t credit_ns;
    uint64_t looks; /* for so many of the threads that have run, out of `moving` */
    uint64_t moving;
    bool any_ended;
};

static uint64_t random_below(struct swi_sampler *sampler, uint64_t limit)
{
    sampler->random = swi_hash_mix(sampler->random, limit | 1);
    return limit ? sampler->random % limit : 0;
}

static void review(struct swi_sampler *sampler, struct swi_followed *thread)
{
    uint64_t begun = swi_now();
    swi_sources_review(sampler, thread);
    swi_collector_exempt(sampler->collector, begun);
}

static void poll_one(struct round *round, struct swi_followed *thread, bool may_look)
{
    struct swi_sampler *sampler = round->sampler;
    enum swi_poll how = SWI_POLL_NO_LOOK;
    if (may_look)
        how = swi_take_turn(&thread->turn, round->looks, round->moving) ? SWI_POLL_SAMPLE
                                                                        : SWI_POLL_IF_STILL;
    size_t looks = sampler->costly_looks;
    if (!thread->ended)
        swi_poll_thread(sampler, thread, how);
    round->credit_ns -= CLOCK_COST_NS + (int64_t)(sampler->costly_looks - looks) * LOOK_COST_NS;
    round->any_ended |= thread->ended;
    if (thread->ended || thread->moved_ns < round->now_ns)
        return;
    review(sampler, thread);
    sampler->pass.moved++;
    sampler->moved_ns = round->now_ns;
}

static struct swi_followed *active_thread(struct swi_sampler *sampler, size_t place)
{
    return &sampler->threads.at[sampler->active.at[place]];
}

static void end_pass(struct swi_sampler *sampler, uint64_t now)
{
    size_t kept = 0;
    for (size_t i = 0; i < sampler->active.count; i++) {
        struct swi_followed *thread = active_thread(sampler, i);
        thread->listed = !thread->idle || swi_has_source(thread);
        if (thread->listed)
            sampler->active.at[kept++] = sampler->active.at[i];
    }
    sampler->active.count = kept;
    sampler->pass = (struct swi_pass){.begun_ns = now,
                                      .last_length_ns = now - sampler->pass.begun_ns,
                                      .last_moved = sampler->pass.moved};
}

static void poll_active(struct round *round)
{
    struct swi_sampler *sampler = round->sampler;
    struct swi_pass *pass = &sampler->pass;
    /* Going over by half is better than a second wake-up for the rest. */
    for (int64_t least = -round->credit_ns / 2; pass->next < sampler->active.count;) {
        if (round->credit_ns < least)
            return;
        struct swi_followed *thread = active_thread(sampler, pass->next++);
        if (thread->idle)
            continue;
        poll_one(round, thread, true);
    }
    end_pass(sampler, round->now_ns);
}

static void poll_idle(struct round *round)
{
    struct swi_sampler *sampler = round->sampler;
    size_t due = swi_idle_polls_due(sampler, (size_t)round->credit_ns / CLOCK_COST_NS);
    for (size_t left = sampler->threads.count; left && due; left--) {
        struct swi_followed *thread = swi_idle_next(sampler);
        if (!thread)
            continue;
        uint64_t clock = thread->account.cpu_clock;
        poll_one(round, thread, round->credit_ns >= 0);
        swi_idle_found(&sampler->idle, thread->account.cpu_clock - clock);
        due--;
    }
}

/* Returns whether the next round should come soon. */
static bool poll_threads(struct swi_sampler *sampler, uint64_t now)
{
    int64_t credit = (int64_t)swi_budget_for_round(&sampler->budget);
    uint64_t moving = SWI_MAX(sampler->pass.last_moved, 1U);
    struct round round = {sampler, now,
                          credit,  swi_looks_in_pass((uint64_t)credit / LOOK_COST_NS, moving),
                          moving,  false};
    uint64_t host_cpu = swi_idle_read_host_cpu(sampler);
    if (!sampler->quiet)
        swi_sources_check_signal(sampler);
    poll_active(&round);
    swi_idle_compare(sampler, host_cpu);
    round.credit_ns = SWI_MAX(round.credit_ns, credit / 3);
    poll_idle(&round);
    if (round.any_ended) {
        swi_thread_list_drop_ended(sampler);
        sampler->moved_ns = now;
    }
    uint64_t kept = SWI_MAX(sampler->config.history_ns, sampler->config.streamed ? STREAM_LAG : 0);
    swi_history_expire(&sampler->history, swi_sub_saturating(now, kept));
    swi_budget_spend(&sampler->budget, SWI_FOR_ROUNDS, swi_collector_take_cpu(sampler->collector));

    size_t known = sampler->threads.count;
    /* Only a thread that runs can start another. */
    if (sampler->moved_ns == now || !swi_host_is_quiet(sampler->collector))
        swi_thread_list_find_new(sampler, now);
    if (sampler->threads.count > known) {
        sampler->alert_until_ns = now + SWI_ALERT_TIME;
        sampler->moved_ns = sampler->changed_ns = now;
    }
    return sampler->moved_ns == now && now < sampler->alert_until_ns;
}

/* Both times vary at random, so that rounds do not fall in step with a periodic workload. */
static void plan_next(struct swi_sampler *sampler, uint64_t now, bool soon)
{
    uint64_t still = now - sampler->moved_ns;
    uint64_t unchanged = swi_sub_saturating(now, sampler->changed_ns);
    uint64_t calm = swi_wants_full_rate(sampler) ? swi_calm_interval(still, 0)
                                                 : swi_calm_interval(unchanged, still);
    if (calm == SWI_ASLEEP_INTERVAL)
        swi_sources_lengthen_rings(sampler, now);
    /* Threads that keep computing under timers give a round as little to do as those that sleep. */
    if (sampler->timers && !sampler->costly_looks && !swi_wants_full_rate(sampler) &&
        unchanged >= SWI_ALERT_TIME)
        calm = SWI_ASLEEP_INTERVAL;
    uint64_t interval = swi_look_interval(sampler->config.period_ns, sampler->costly_looks != 0);
    interval = soon ? interval : SWI_MAX(interval, calm);
    if (interval < SWI_ASLEEP_INTERVAL)
        interval = interval - interval / 4 + random_below(sampler, interval / 2);
    sampler->next_look_ns = now + interval;
    sampler->look_slack_ns = soon ? 2 * SWI_MS : calm / 2;
    uint64_t delay = swi_budget_delay(&sampler->budget);
    sampler->affordable_ns = now + delay - delay / 4 + random_below(sampler, delay / 2);
}

/* A capture needs no chunks while no thread runs. */
static void tell_writer(struct swi_sampler *sampler, uint64_t now)
{
    bool quiet = now - sampler->moved_ns >= SWI_SECOND;
    if (quiet == sampler->quiet)
        return;
    /* The mailbox's bell orders this before the writer's next look at it. */
    __atomic_store_n(&sampler->quiet, quiet, __ATOMIC_SEQ_CST);
    if (!quiet && sampler->config.streamed)
        swi_mailbox_ring(sampler->config.writer);
}

/* When the thread's ring must be read again. */
static uint64_t ring_deadline(const struct swi_followed *thread, uint64_t period, uint64_t now)
{
    if (!thread->perf.ring.control)
        return SWI_NEVER;
    uint64_t fill = swi_perf_fill_time(thread->perf.shape, period);
    uint64_t busy = SWI_MAX(fill / 3, swi_sub_saturating(fill, SWI_PERF_RING_TIME));
    return now + (swi_was_running(thread) ? busy : fill - period);
}

/* Running threads keep their rate whatever is left of the budget. Returns when to come back. */
static uint64_t drain_sources(struct swi_sampler *sampler, uint64_t now)
{
    uint64_t period = sampler->config.period_ns;
    uint64_t wake = SWI_NEVER;
    /* When one of a few busy threads comes to rest, a fault may be forming. That must not wait for
     * rounds that a crowd of idle threads has put in debt. */
    bool in_debt = !swi_budget_level(&sampler->budget, SWI_FOR_ROUNDS);
    bool can_look =
        !in_debt || (sampler->pass.last_moved <= FEW_MOVING_THREADS &&
                     swi_budget_level(&sampler->budget, SWI_FOR_FOCUS) >= SWI_AMPLE_PERCENT);
    if (in_debt && can_look)
        swi_collector_take_cpu(sampler->collector); /* the wake-up itself was for the samples */
    size_t looks = sampler->costly_looks;
    for (size_t i = 0; i < sampler->active.count; i++) {
        struct swi_followed *thread = active_thread(sampler, i);
        bool may_have_stopped = in_debt && can_look && swi_has_source(thread) &&
                                !thread->wait.stack && now - thread->account.seen_ns > period;
        if (!thread->ended && (may_have_stopped || swi_has_samples(sampler, thread))) {
            bool woke = thread->wait.stack && !thread->flickers;
            /* Time off the CPU must be known first, or the samples would be dated too early. */
            swi_poll_thread(sampler, thread, can_look ? SWI_POLL_SAMPLE : SWI_POLL_NO_LOOK);
            sampler->moved_ns = now;
            if (woke && can_look) {
                sampler->next_look_ns = SWI_MIN(sampler->next_look_ns, now + 10 * SWI_MS);
                sampler->look_slack_ns = 2 * SWI_MS;
                wake = SWI_MIN(wake, now + SWI_MAX(period, SWI_MS));
            }
        }
        wake = SWI_MIN(wake, ring_deadline(thread, period, now));
    }
    if (sampler->costly_looks != looks && can_look)
        swi_budget_spend(&sampler->budget, in_debt ? SWI_FOR_FOCUS : SWI_FOR_ROUNDS,
                         swi_collector_take_cpu(sampler->collector));
    return wake;
}

uint64_t swi_run_round(struct swi_sampler *sampler, uint64_t now_ns)
{
    swi_budget_refill(&sampler->budget, now_ns);
    /* A round that is nearly due rides on this wake-up. */
    if (now_ns + sampler->look_slack_ns >= sampler->next_look_ns &&
        now_ns >= sampler->affordable_ns) {
        sampler->costly_looks = 0;
        plan_next(sampler, now_ns, poll_threads(sampler, now_ns));
    }
    uint64_t wake = drain_sources(sampler, now_ns);
    tell_writer(sampler, now_ns);
    return SWI_MIN(wake, SWI_MAX(sampler->next_look_ns, sampler->affordable_ns));
}
