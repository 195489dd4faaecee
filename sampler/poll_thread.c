/* Looks at one thread, and gives its time to samples. */
#include "sampler/poll_thread.h"

#include "base/clock.h"
#include "base/index.h"
#include "sampler/attribute.h"
#include "sampler/blocked.h"
#include "sampler/drain.h"
#include "sampler/policy.h"
#include "sampler/thread_list.h"
#include "sampler/wait_object.h"

/* Less time off the CPU than this between two looks is the noise of reading two clocks. */
#define OFF_CPU_NOISE (100 * SWI_US)

/* Blocked time waits this long for a look that catches the thread blocked. */
#define BLOCKED_PATIENCE (80 * SWI_MS)

/* CPU time waits this long for a timer's signal, which comes only when a system call ends. */
#define TIMER_PATIENCE (500 * SWI_MS)

/* Time spent waiting for a CPU waits this long for a stack to go below. */
#define RUNNABLE_PATIENCE (300 * SWI_MS)

/* The name and state of a thread that has not run for this long are read this much later. */
#define IDLE_RECHECK_DELAY (1500 * SWI_MS)

/* A thread that has been in one wait for this long is idle. */
#define IDLE_AFTER (250 * SWI_MS)

/* After a wait of this length, what the thread did before says little about what it does next. */
#define LONG_WAIT SWI_SECOND

/* Where looks are sparse, a wait stands in until so many have found the thread running. */
enum { MISSES_MAX = 16 };

struct poll {
    enum swi_poll how;
    bool moved;
    bool sampled;       /* a source has samples of it */
    uint64_t length_ns; /* since the last poll */
    uint64_t off_ns;    /* the part of that off the CPU */
    uint64_t ready_ns;  /* the part of that which is known not to have been spent blocked */
};

/* Reads the thread's name. False if it has ended, or its tid now belongs to another. */
static bool recheck(struct swi_sampler *sampler, struct swi_followed *thread, char *state)
{
    struct swi_history_thread *record = swi_record_of(sampler, thread);
    struct swi_proc_stat stat;
    uint64_t now = thread->account.seen_ns;
    thread->recheck_ns =
        now + swi_recheck_interval(now - thread->followed_ns, sampler->threads.count);
    if (now - thread->followed_ns > SWI_SECOND / 4)
        swi_task_keep_more(&thread->task, &sampler->collector->tasks);
    int result = swi_task_kept_stat(&sampler->collector->tasks, &thread->task, &stat);
    if (result < 0)
        return result != -ENOENT && result != -ESRCH;
    if (stat.start_ticks != record->birth || stat.state == 'Z' || stat.state == 'X')
        return false;
    memcpy(record->name, stat.name, sizeof record->name);
    *state = stat.state;
    return true;
}

static void keep_wait(struct swi_sampler *sampler, struct swi_followed *thread,
                      const struct swi_blocked_look *look)
{
    thread->wait.stack = swi_keep_snapshot(sampler, thread, &look->snapshot);
    thread->wait.syscall = (int16_t)(look->call.number <= INT16_MAX ? look->call.number : -1);
    thread->wait.object = swi_wait_object(&look->call, &swi_own_memory);
    thread->call = look->call;
    thread->takes_signals |= swi_call_takes_signals(&look->call, &swi_own_memory);
    sampler->counts.blocked_samples++;
    swi_record_of(sampler, thread)->sources |= SWI_SOURCE_PROC;
}

/* Sets thread->wait if the thread is blocked now. */
static void find_wait(struct swi_sampler *sampler, struct swi_followed *thread)
{
    struct swi_collector *collector = sampler->collector;
    struct swi_blocked_look look = {thread->account.cpu_clock, .stack_top = thread->stack_top};
    enum swi_look_result result =
        swi_look_at_blocked(&collector->tasks, &thread->task, collector->copy, &look);
    sampler->costly_looks++;
    if (look.cpu_clock != thread->account.cpu_clock)
        swi_time_account_see(&thread->account, swi_now(), look.cpu_clock);
    if (result == SWI_LOOK_BLOCKED)
        keep_wait(sampler, thread, &look);
    if (result == SWI_LOOK_BLOCKED || result == SWI_LOOK_RUNNING)
        return;
    char state = 'S';
    /* A file that was kept open belongs to the thread, not to its tid. */
    thread->ended = look.error == -ESRCH || !recheck(sampler, thread, &state);
    if (thread->ended || state == 'R')
        return;
    thread->wait = swi_wait_at_mark(SWI_MARK_BLOCKED);
    thread->call.number = -1;
    if (swi_is_gvisor())
        swi_record_of(sampler, thread)->notes[SWI_NOTE_BLOCKED] =
            "gVisor's /proc does not show where a thread blocks";
    else if (look.error == -EACCES || look.error == -EPERM)
        swi_record_of(sampler, thread)->notes[SWI_NOTE_BLOCKED] =
            "/proc hides where it blocks, because the process is not dumpable; call "
            "prctl(PR_SET_DUMPABLE, 1) after changing user";
}

/* Tells waiting for a CPU from being blocked, in the time off it that has not been split yet. */
static void split_time_off(struct swi_sampler *sampler, struct swi_followed *thread,
                           struct poll *poll, bool skipped)
{
    uint64_t off_ns = thread->unsplit_ns;
    thread->unsplit_ns = 0;
    struct swi_proc_schedstat stat;
    bool same_slice = !poll->moved || poll->off_ns <= OFF_CPU_NOISE;
    if ((skipped || !same_slice) &&
        swi_task_schedstat(&sampler->collector->tasks, &thread->task, &stat) == 0) {
        poll->ready_ns = swi_sub_saturating(stat.wait_ns, thread->schedstat.wait_ns);
        swi_time_account_waited(&thread->account, poll->ready_ns);
        same_slice |= stat.slices == thread->schedstat.slices;
        thread->flickers = swi_is_flickering(stat.slices - thread->schedstat.slices, off_ns);
        thread->schedstat = stat;
    }
    if (same_slice && swi_was_running(thread)) {
        poll->ready_ns = poll->off_ns;
        swi_time_account_not_blocked(&thread->account, poll->off_ns);
    }
}

static void write_off_blocked(struct swi_sampler *sampler, struct swi_followed *thread)
{
    struct swi_proc_status status;
    if (swi_task_kept_status(&sampler->collector->tasks, &thread->task, &status) == 0) {
        if (status.times_blocked == thread->times_blocked)
            swi_time_account_not_blocked(&thread->account, UINT64_MAX);
        thread->times_blocked = status.times_blocked;
    }
    swi_attribute_blocked(sampler, thread, UINT32_MAX, swi_wait_at_mark(SWI_MARK_BLOCKED));
}

static bool is_first_look_at_work(const struct swi_followed *thread, const struct poll *poll)
{
    return poll->how >= SWI_POLL_FOCUS && thread->work_began_ns > thread->looked_ns;
}

/* The blocked periods that came before the wait that a look has just found. The new wait's part
 * does not depend on how many polls went without a look, or waits that are looked at for their age
 * would gain. */
static uint32_t periods_before_wait(const struct swi_followed *thread, const struct poll *poll)
{
    const struct swi_time_account *account = &thread->account;
    uint64_t now = account->seen_ns;
    uint64_t period = account->period_ns;
    /* With no sample to tell when it moved from one wait to the next, each gets half. */
    uint64_t age = poll->moved ? poll->off_ns / 2 : poll->off_ns;
    if (is_first_look_at_work(thread, poll))
        age = poll->moved ? now - thread->work_began_ns : SWI_MAX(age, now - thread->work_began_ns);
    /* One stall needs the nearest period. Totals need no bias, so there chance rounds up or down.
     */
    if (poll->how == SWI_POLL_FOCUS)
        return swi_time_account_gap(account, now - age + period / 2, 0);
    return (uint32_t)swi_sub_saturating(swi_time_account_due(account, SWI_DUE_BLOCKED, 0),
                                        (age + swi_hash_mix(now, 1) % period) / period);
}

/* A wait that is found late may be one of several, and a stall's verdict must not give it all. */
static void write_off_unseen_work(struct swi_sampler *sampler, struct swi_followed *thread,
                                  const struct poll *poll)
{
    uint64_t reach = SWI_MAX(thread->look_reach_ns, poll->moved ? 0 : poll->off_ns);
    uint64_t until = swi_sub_saturating(thread->account.seen_ns, reach);
    if (is_first_look_at_work(thread, poll) && until > thread->work_began_ns)
        swi_attribute_blocked(sampler, thread, swi_time_account_gap(&thread->account, until, 0),
                              swi_wait_at_mark(SWI_MARK_BLOCKED));
}

static void credit_earlier(struct swi_sampler *sampler, struct swi_followed *thread,
                           struct swi_seen_wait earlier, const struct poll *poll)
{
    uint64_t begun = poll->sampled ? swi_now() : 0;
    bool drained = swi_drain(sampler, thread, earlier);
    if (begun)
        swi_collector_exempt(sampler->collector, begun);
    if (thread->wait.stack && drained)
        return;
    swi_attribute_blocked(sampler, thread,
                          thread->wait.stack ? periods_before_wait(thread, poll) : UINT32_MAX,
                          earlier);
    if (thread->wait.stack)
        write_off_unseen_work(sampler, thread, poll);
}

/* Gives out the rest of what is due, now that the thread's state is known. */
static void credit_rest(struct swi_sampler *sampler, struct swi_followed *thread, bool settle)
{
    uint64_t period = sampler->config.period_ns;
    uint64_t patience = SWI_MAX(BLOCKED_PATIENCE, 3 * sampler->pass.last_length_ns);
    if (!thread->wait.stack &&
        swi_time_account_due(&thread->account, SWI_DUE_BLOCKED, settle ? 0 : patience))
        write_off_blocked(sampler, thread);

    /* Up to a period since the last sample is due by nature; for the timer, a tick more. */
    uint64_t slack = thread->perf.ring.control ? period : thread->timer ? period + 10 * SWI_MS : 0;
    if (!thread->timer || settle ||
        swi_time_account_due(&thread->account, SWI_DUE_CPU, TIMER_PATIENCE))
        swi_write_off_cpu(sampler, thread, slack);
    thread->throttled = thread->ring_overflowed = false;
    if (!thread->latest_stack)
        swi_set_latest_stack(sampler, thread, thread->wait.stack);
    /* A first sample may be about to tell where the thread waits for a CPU. */
    if (thread->latest_stack || settle ||
        swi_time_account_due(&thread->account, SWI_DUE_WAIT, RUNNABLE_PATIENCE))
        swi_attribute_runnable(sampler, thread, UINT32_MAX);
    if (thread->wait.stack)
        swi_set_latest_stack(sampler, thread, thread->wait.stack);
    swi_attribute_blocked(sampler, thread, UINT32_MAX, thread->wait);
}

/* Keeps looks at their full rate for as long as this thread's waits call for it. */
static void set_pace(struct swi_sampler *sampler, struct swi_followed *thread, uint64_t credited_ns,
                     uint64_t off_ns)
{
    uint64_t now = thread->account.seen_ns;
    uint64_t missed_ns =
        swi_time_account_due(&thread->account, SWI_DUE_BLOCKED, 0) * sampler->config.period_ns;
    if (credited_ns || !missed_ns)
        thread->waits_seen_ns = now;
    uint64_t alert = thread->flickers ? 0 : swi_alert_time(SWI_MIN(credited_ns, off_ns));
    if (swi_waits_are_elusive(missed_ns, now - thread->waits_seen_ns))
        alert = SWI_MAX(alert, SWI_MS);
    if (alert)
        sampler->alert_until_ns = SWI_MAX(sampler->alert_until_ns, now + alert);
}

static void set_stand_in(struct swi_sampler *sampler, struct swi_followed *thread,
                         struct swi_seen_wait wait)
{
    swi_stack_table_hold(&sampler->history.stacks, wait.stack);
    swi_stack_table_release(&sampler->history.stacks, thread->stand_in.stack);
    thread->stand_in = wait;
    thread->misses = 0;
}

/* Where looks are dense, one that finds the thread running ends the last wait's claim. */
static void take_as_sample(struct swi_sampler *sampler, struct swi_followed *thread)
{
    bool dense = thread->account.seen_ns - thread->looked_ns <= BLOCKED_PATIENCE;
    if (thread->wait.stack || dense || ++thread->misses > MISSES_MAX)
        set_stand_in(sampler, thread, thread->wait);
}

static void give_out(struct swi_sampler *sampler, struct swi_followed *thread,
                     struct swi_seen_wait earlier, const struct poll *poll)
{
    uint64_t blocked = sampler->counts.periods[SWI_STATE_BLOCKED];
    credit_earlier(sampler, thread, earlier, poll);
    credit_rest(sampler, thread, poll->how == SWI_POLL_SETTLE);
    blocked = sampler->counts.periods[SWI_STATE_BLOCKED] - blocked;
    if (thread->unknown)
        return;
    /* A look may catch a thread that hardly runs just as it does. That is no change. */
    bool worked = poll->length_ns - poll->off_ns > poll->length_ns / 20;
    bool changed =
        thread->wait.stack != earlier.stack && (worked || (thread->wait.stack && earlier.stack));
    if (changed)
        sampler->changed_ns = thread->account.seen_ns;
    set_pace(sampler, thread, blocked * sampler->config.period_ns,
             changed || swi_wants_full_rate(sampler) ? poll->off_ns : 0);
    if (poll->how == SWI_POLL_SAMPLE || poll->how == SWI_POLL_SETTLE ? poll->moved
                                                                     : !thread->stand_in.stack)
        take_as_sample(sampler, thread);
    thread->looked_ns = thread->account.seen_ns;
}

/* For a thread that has run, or whose wait is not known. */
static void follow_change(struct swi_sampler *sampler, struct swi_followed *thread,
                          struct poll *poll)
{
    struct swi_seen_wait last = thread->wait;
    bool skipped = thread->unsplit_ns != 0;
    bool in_focus = poll->how == SWI_POLL_FOCUS || thread->focused_ns + SWI_MS >= thread->looked_ns;
    struct swi_seen_wait earlier =
        last.stack && (in_focus || !thread->stand_in.stack) ? last : thread->stand_in;
    bool was_off = !poll->moved || poll->off_ns > OFF_CPU_NOISE;
    bool may_look = poll->how > SWI_POLL_IF_STILL ||
                    (poll->how == SWI_POLL_IF_STILL && (!poll->moved || !thread->stand_in.stack));
    thread->wait = (struct swi_seen_wait){0};
    thread->unknown = was_off && !may_look;
    thread->unsplit_ns += poll->off_ns;
    if (was_off && may_look)
        find_wait(sampler, thread);
    if (!thread->unknown || poll->sampled) {
        split_time_off(sampler, thread, poll, skipped);
        give_out(sampler, thread, earlier, poll);
    }
    swi_stack_table_release(&sampler->history.stacks, last.stack);
}

static void credit_pause(struct swi_sampler *sampler, struct swi_followed *thread)
{
    uint64_t paused = sampler->collector->paused_ns - thread->paused_ns;
    thread->paused_ns += paused;
    if (paused)
        swi_attribute_blocked(sampler, thread,
                              (uint32_t)SWI_MIN(paused / sampler->config.period_ns, UINT32_MAX),
                              swi_wait_at_mark(SWI_MARK_STOPPED));
}

static bool recheck_is_due(const struct swi_sampler *sampler, const struct swi_followed *thread,
                           const struct poll *poll)
{
    const struct swi_time_account *account = &thread->account;
    if (poll->how == SWI_POLL_SETTLE || poll->how == SWI_POLL_NO_LOOK)
        return poll->how == SWI_POLL_SETTLE;
    /* CPU time that no source has seen may be that of a new thread with the same tid. */
    if (poll->moved && !poll->sampled &&
        swi_time_account_due(account, SWI_DUE_CPU, account->period_ns))
        return true;
    if (!poll->moved && swi_idle_is_searching(&sampler->idle))
        return false;
    bool long_idle = !poll->moved && account->seen_ns - thread->moved_ns > IDLE_RECHECK_DELAY;
    return account->seen_ns >= thread->recheck_ns + (long_idle ? IDLE_RECHECK_DELAY : 0);
}

static void account_for(struct swi_sampler *sampler, struct swi_followed *thread, struct poll *poll)
{
    credit_pause(sampler, thread);
    if (poll->moved && thread->wait.stack &&
        thread->account.seen_ns - thread->moved_ns > LONG_WAIT) {
        set_stand_in(sampler, thread, thread->wait);
        poll->how = poll->how == SWI_POLL_IF_STILL ? SWI_POLL_SAMPLE : poll->how;
    }
    /* A thread that has been woken but not yet run has a still clock too. */
    char state = 'S';
    if (recheck_is_due(sampler, thread, poll) && !recheck(sampler, thread, &state))
        thread->ended = true;
    else if (poll->moved || !thread->wait.stack || state == 'R' || poll->sampled)
        follow_change(sampler, thread, poll);
    else if (poll->how == SWI_POLL_SETTLE)
        credit_rest(sampler, thread, true);
    else
        swi_attribute_blocked(sampler, thread, UINT32_MAX, thread->wait);
}

static void note_activity(struct swi_sampler *sampler, struct swi_followed *thread,
                          const struct poll *poll)
{
    uint64_t now = thread->account.seen_ns;
    if (poll->moved || !thread->wait.stack) {
        thread->moved_ns = now;
        /* An idle thread's own polls may be far apart, but the process's clock was read. */
        thread->wait_began_ns = swi_wait_start(
            now, thread->idle ? SWI_MIN(poll->off_ns, SWI_ASLEEP_INTERVAL) : poll->off_ns);
    }
    /* A thread that never blocks gives a look nothing to find. */
    if (poll->off_ns > poll->ready_ns + OFF_CPU_NOISE &&
        poll->length_ns - poll->off_ns > SWI_MAX(poll->length_ns / 100, SWI_MS))
        sampler->changed_ns = now;
    if (poll->moved && poll->off_ns > OFF_CPU_NOISE && !thread->idle)
        swi_add_looks(&sampler->history.look_rate,
                      (struct swi_look_rate){!thread->unknown, poll->length_ns / SWI_US});
    swi_thread_list_set_idle(sampler, thread, now - thread->moved_ns >= IDLE_AFTER);
}

void swi_poll_thread(struct swi_sampler *sampler, struct swi_followed *thread, enum swi_poll how)
{
    struct swi_time_account *account = &thread->account;
    uint64_t before = account->cpu_clock;
    uint64_t clock;
    if (!swi_clock_read(swi_thread_clock(thread->task.tid, SWI_CPU_EXACT), &clock) ||
        clock < before) {
        thread->ended = true;
        return;
    }
    uint64_t now = swi_now();
    struct poll poll = {how, clock != before, swi_has_samples(sampler, thread),
                        now - account->seen_ns,
                        .off_ns = swi_sub_saturating(now - account->seen_ns, clock - before)};
    swi_time_account_see(account, now, clock);
    account_for(sampler, thread, &poll);
    sampler->idle.explained_ns += account->cpu_clock - before;
    note_activity(sampler, thread, &poll);
}
