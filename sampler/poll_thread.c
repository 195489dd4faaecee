/* Looks at one thread, and gives its time to samples. */
#include "sampler/poll_thread.h"

#include "base/clock.h"
#include "sampler/attribute.h"
#include "sampler/blocked.h"
#include "sampler/drain.h"
#include "sampler/policy.h"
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

/* Tells waiting for a CPU from being blocked, in the `off_ns` since the last look. */
static void split_time_off(struct swi_sampler *sampler, struct swi_followed *thread,
                           uint64_t off_ns, bool moved)
{
    struct swi_proc_schedstat stat;
    bool same_slice = !moved;
    if (moved && swi_task_schedstat(&sampler->collector->tasks, &thread->task, &stat) == 0) {
        swi_time_account_waited(&thread->account,
                                swi_sub_saturating(stat.wait_ns, thread->schedstat.wait_ns));
        same_slice = stat.slices == thread->schedstat.slices;
        thread->flickers = swi_is_flickering(stat.slices - thread->schedstat.slices, off_ns);
        thread->schedstat = stat;
    }
    if (same_slice && !thread->wait.stack)
        swi_time_account_not_blocked(&thread->account, off_ns);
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

/* Gives out what is due now that the thread's state is known. */
static void credit_rest(struct swi_sampler *sampler, struct swi_followed *thread,
                        struct swi_seen_wait earlier, bool settle)
{
    uint64_t period = sampler->config.period_ns;
    bool drained = swi_drain(sampler, thread, earlier);
    /* With no sample to tell when it moved from one wait to the next, each gets half. */
    if (!thread->wait.stack)
        swi_attribute_blocked(sampler, thread, UINT32_MAX, earlier);
    else if (!drained)
        swi_attribute_blocked(sampler, thread,
                              (swi_time_account_due(&thread->account, SWI_DUE_BLOCKED, 0) +
                               (uint32_t)(thread->account.seen_ns / SWI_US & 1)) /
                                  2,
                              earlier);
    if (!thread->wait.stack &&
        swi_time_account_due(&thread->account, SWI_DUE_BLOCKED, settle ? 0 : BLOCKED_PATIENCE))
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

static void look_closely(struct swi_sampler *sampler, struct swi_followed *thread, uint64_t off_ns,
                         bool moved, bool settle)
{
    struct swi_seen_wait earlier = thread->wait;
    thread->wait = (struct swi_seen_wait){0};
    if (!moved || off_ns > OFF_CPU_NOISE) {
        find_wait(sampler, thread);
        split_time_off(sampler, thread, off_ns, moved);
    } else {
        swi_time_account_not_blocked(&thread->account, off_ns);
    }
    uint64_t blocked = sampler->counts.periods[SWI_STATE_BLOCKED];
    credit_rest(sampler, thread, earlier, settle);
    blocked = sampler->counts.periods[SWI_STATE_BLOCKED] - blocked;
    set_pace(sampler, thread, blocked * sampler->config.period_ns, off_ns);
    swi_stack_table_release(&sampler->history.stacks, earlier.stack);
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

static bool recheck_is_due(const struct swi_followed *thread, bool moved)
{
    uint64_t now = thread->account.seen_ns;
    bool long_idle = !moved && now - thread->moved_ns > IDLE_RECHECK_DELAY;
    return now >= thread->recheck_ns + (long_idle ? IDLE_RECHECK_DELAY : 0);
}

void swi_poll_thread(struct swi_sampler *sampler, struct swi_followed *thread, bool settle)
{
    struct swi_time_account *account = &thread->account;
    uint64_t clock;
    if (!swi_clock_read(swi_thread_clock(thread->task.tid, SWI_CPU_EXACT), &clock) ||
        clock < account->cpu_clock) {
        thread->ended = true;
        return;
    }
    uint64_t now = swi_now();
    bool moved = clock != account->cpu_clock;
    uint64_t off_ns = swi_sub_saturating(now - account->seen_ns, clock - account->cpu_clock);
    swi_time_account_see(account, now, clock);
    credit_pause(sampler, thread);

    /* CPU time that no source has seen may be that of a new thread with the same tid. */
    bool sampled = swi_has_samples(sampler, thread);
    bool doubtful =
        moved && !sampled && swi_time_account_due(account, SWI_DUE_CPU, account->period_ns);
    /* A thread that has been woken but not yet run has a still clock too. */
    char state = 'S';
    if ((settle || doubtful || recheck_is_due(thread, moved)) && !recheck(sampler, thread, &state))
        thread->ended = true;
    else if (moved || !thread->wait.stack || state == 'R' || sampled)
        look_closely(sampler, thread, off_ns, moved, settle);
    else if (settle)
        credit_rest(sampler, thread, thread->wait, true);
    else
        swi_attribute_blocked(sampler, thread, UINT32_MAX, thread->wait);

    if (moved || !thread->wait.stack)
        thread->moved_ns = now;
    thread->next_look_ns =
        now + swi_idle_look_interval(now - thread->moved_ns, sampler->threads.count);
}
