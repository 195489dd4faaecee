/* Chooses each thread's CPU source, within the budgets, and notes why. */
#include "sampler/sources.h"

#include "base/clock.h"
#include "base/map.h"
#include "base/writer.h"
#include "process/seccomp_probe.h"
#include "process/signals.h"
#include "sampler/budget.h"
#include "sampler/drain.h"
#include "sampler/policy.h"
#include "sampler/script_source.h"
#include "sampler/stack_pages.h"

#include <sys/resource.h>

enum {
    /* Idle threads get a source only while they are this few; the rest when they first run. */
    IDLE_RINGS_MAX = 6,
    IDLE_TIMERS_MAX = 32,
    SAMPLES_BEFORE_SHRINKING = 64,
    SAMPLES_BEFORE_SHRINKING_IN_NEED = 8, /* while other threads may be waiting for the memory */
    /* The first thread often idles for good with the largest copy. A ring that it could fill
     * between two looks would set the pace of the collector's wake-ups. */
    FIRST_RING_BYTES = 512 << 10,
    MASK_READS = 3,
};

/* The CPU time that a thread which blocks the timer's signal uses between two reads of its mask. */
#define MASK_RECHECK_CPU (5 * SWI_MS)

/* At higher rates, a ring that outlasts a sleeping process's rounds takes too much memory. */
#define LENGTHENED_PERIOD_MIN (5 * SWI_MS)

static const char signal_taken[] = "the program uses SIGURG itself, so no CPU timer";
static const char signal_blocked[] =
    "it blocks SIGURG, so no CPU timer; leave SIGURG out of its signal mask, or allow perf events";
static const char no_timer_left[] = "no CPU timer was left (the program keeps half of ulimit -i)";

static bool has_ring(const struct swi_followed *thread)
{
    return thread->perf.ring.control != NULL;
}

/* With its control page, which on some systems is as large as a small ring. */
static size_t locked_bytes(const struct swi_followed *thread)
{
    return has_ring(thread) ? thread->perf.ring.size + swi_page_size() : 0;
}

static void note(struct swi_sampler *sampler, const struct swi_followed *thread, int which,
                 const char *text)
{
    swi_record_of(sampler, thread)->notes[which] = text;
}

void swi_sources_end(struct swi_sampler *sampler, struct swi_followed *thread)
{
    swi_drain(sampler, thread, thread->wait);
    sampler->collector->ring_bytes -= locked_bytes(thread);
    swi_perf_source_close(&thread->perf);
    if (thread->timer) {
        swi_timer_stop(thread->timer, &sampler->collector->tasks, &thread->task);
        sampler->timers--;
    }
    thread->timer = NULL;
    thread->written_off = 0;
}

/* Frees the source of one thread that has been idle for a second. */
static bool reclaim(struct swi_sampler *sampler, uint64_t now, bool ring)
{
    for (size_t i = 0; i < sampler->threads.count; i++) {
        struct swi_followed *other = &sampler->threads.at[i];
        if ((ring ? has_ring(other) : other->timer != NULL) && other->moved_ns + SWI_SECOND < now) {
            swi_sources_end(sampler, other);
            return true;
        }
    }
    return false;
}

static void explain_denial(struct swi_collector *collector, int code)
{
    int64_t paranoid = 0;
    swi_read_number("/proc/sys/kernel/perf_event_paranoid", &paranoid);
    char *text = collector->perf_denied;
    const size_t size = sizeof collector->perf_denied;
    if (swi_is_gvisor())
        swi_format(text, size, "gVisor has no perf events");
    else if (!swi_call_is_safe(SWI_CALL_PERF_EVENT_OPEN))
        swi_format(text, size, "perf events are denied (a seccomp filter would kill for them)");
    else if (code == -EACCES && paranoid > 2)
        swi_format(text, size, "perf events are denied (perf_event_paranoid is %ld; 2 allows them)",
                   (long)paranoid);
    else
        swi_format(text, size, "perf events are denied (%s, as under a seccomp filter)",
                   swi_strerror(code));
}

static int open_event(struct swi_sampler *sampler, int tid, struct swi_perf_source *source,
                      struct swi_perf_shape shape)
{
    struct swi_collector *collector = sampler->collector;
    uint64_t period = sampler->config.period_ns;
    swi_probe_calls();
    int result = swi_perf_source_open(source, tid, period, shape, !collector->kernel_denied);
    if ((result == -EACCES || result == -EPERM) && !collector->kernel_denied) {
        collector->kernel_denied = true;
        result = swi_perf_source_open(source, tid, period, shape, false);
    }
    bool passing = result == -ENOBUFS || result == -ESRCH || result == -EMFILE ||
                   result == -ENFILE || result == -ENOMEM || result == -EBUSY || result == -EINTR;
    if (result < 0 && !passing)
        explain_denial(collector, result);
    return result;
}

void swi_sources_read_limits(struct swi_sampler *sampler)
{
    struct rlimit limit = {0};
    swi_sys(SYS_prlimit64, 0, RLIMIT_MEMLOCK, 0, &limit);
    sampler->ring_budget =
        swi_ring_budget(limit.rlim_cur, swi_cpu_count(), sampler->config.engine == SWI_ENGINE_PERF);
}

/* Shortens the ring to at most half of what is left, so that other threads get some too. */
static bool fit_budget(struct swi_sampler *sampler, const struct swi_followed *thread,
                       struct swi_perf_shape *shape)
{
    const struct swi_collector *collector = sampler->collector;
    size_t shortest = swi_perf_least_ring(*shape);
    swi_sources_read_limits(sampler);
    /* No other thread need give up its ring for one that can never fit. */
    if (shortest + swi_page_size() > sampler->ring_budget)
        return false;
    for (;;) {
        size_t left = swi_sub_saturating(sampler->ring_budget + locked_bytes(thread),
                                         collector->ring_bytes + swi_page_size());
        if (left >= shortest) {
            while (shape->ring_bytes > shortest && shape->ring_bytes > left / 2)
                shape->ring_bytes /= 2;
            return true;
        }
        if (!reclaim(sampler, thread->account.seen_ns, true))
            return false;
    }
}

/* Gives the thread a new ring in place of its source, which stays if that fails. */
static bool start_shaped_ring(struct swi_sampler *sampler, struct swi_followed *thread,
                              struct swi_perf_shape shape)
{
    struct swi_collector *collector = sampler->collector;
    uint64_t now = thread->account.seen_ns;
    struct swi_perf_source source = {0};
    /* gVisor's limit on locked memory is low, and must not be given as the reason. */
    if (!collector->perf_denied[0] && swi_is_gvisor())
        explain_denial(collector, -ENODEV);
    bool worth_trying = !collector->perf_denied[0] && now >= collector->no_rings_until_ns;
    int result = worth_trying && fit_budget(sampler, thread, &shape)
                     ? open_event(sampler, thread->task.tid, &source, shape)
                     : -ENOBUFS;
    if (result < 0) {
        if (worth_trying && result != -ESRCH)
            collector->no_rings_until_ns = now + SWI_SECOND / 2;
        if (!has_ring(thread) && result != -ESRCH)
            note(sampler, thread, SWI_NOTE_PERF,
                 collector->perf_denied[0] ? collector->perf_denied
                                           : "no locked memory or descriptor was left for a perf "
                                             "ring (see ulimit -l and -n)");
        return false;
    }
    if (!(swi_record_of(sampler, thread)->sources & SWI_SOURCE_PERF))
        swi_fill_stack_top(thread->task.tid);
    swi_sources_end(sampler, thread);
    thread->perf = source;
    thread->ring_samples = 0;
    collector->ring_bytes += locked_bytes(thread);
    swi_record_of(sampler, thread)->sources |= SWI_SOURCE_PERF;
    return true;
}

static bool start_ring(struct swi_sampler *sampler, struct swi_followed *thread, size_t deepest)
{
    struct swi_perf_shape shape = swi_perf_shape_for(deepest, sampler->config.period_ns);
    if (!deepest && thread == sampler->threads.at)
        shape.ring_bytes = SWI_MAX(shape.ring_bytes, (uint32_t)FIRST_RING_BYTES);
    return start_shaped_ring(sampler, thread, shape);
}

void swi_sources_lengthen_rings(struct swi_sampler *sampler, uint64_t now_ns)
{
    uint64_t period = sampler->config.period_ns;
    if (now_ns < sampler->lengthened_ns + 10 * SWI_SECOND || period < LENGTHENED_PERIOD_MIN)
        return;
    sampler->lengthened_ns = now_ns;
    for (size_t i = 0; i < sampler->active.count; i++) {
        struct swi_followed *thread = &sampler->threads.at[sampler->active.at[i]];
        if (!has_ring(thread) ||
            swi_perf_fill_time(thread->perf.shape, period) > SWI_ASLEEP_INTERVAL)
            continue;
        struct swi_perf_shape shape = swi_perf_shape_lasting(thread->perf.shape, thread->deepest,
                                                             period, SWI_ASLEEP_INTERVAL);
        if (sampler->collector->ring_bytes + shape.ring_bytes < sampler->ring_budget / 4 * 3)
            start_shaped_ring(sampler, thread, shape);
    }
}

/* Our own handler blocks the signal too, and on a busy machine threads are often preempted there.
 * The mask is the thread's own if a signal waits behind it, or it lasts with no sample. */
static bool blocks_signal(struct swi_followed *thread, const struct swi_proc_status *status)
{
    uint64_t bit = swi_signal_bit(SWI_TIMER_SIGNAL);
    if (!(status->blocked_signals & bit)) {
        thread->masked_cpu_ns = 0;
        return false;
    }
    if (!thread->timer || status->pending_signals & bit)
        return true;
    if (!thread->masked_cpu_ns)
        thread->masked_cpu_ns = thread->account.cpu_clock;
    return thread->account.cpu_clock - thread->masked_cpu_ns >= SWI_MS;
}

static bool has_room_for_timer(struct swi_sampler *sampler, const struct swi_followed *thread,
                               const struct swi_proc_status *status)
{
    if (thread->timer)
        return !swi_timers_crowd_host(status->queued_signals, status->queue_limit);
    for (uint64_t queued = status->queued_signals; !swi_timer_fits(queued, status->queue_limit);
         queued = swi_sub_saturating(queued, 1))
        if (!reclaim(sampler, thread->account.seen_ns, false))
            return false;
    return true;
}

/* Why the timer's signal must not be sent to the thread, or NULL. */
static const char *objection_to_timer(struct swi_sampler *sampler, struct swi_followed *thread,
                                      int reads)
{
    thread->mask_checked_ns = thread->account.seen_ns;
    if (thread->takes_signals)
        return "it waits for signals (sigwait, or a poll with a signal mask), so no CPU timer";
    /* gVisor raises the signal from a clock of its own, wherever the thread is by then. Nor does
     * its /proc show masks or the count of timers. */
    if (swi_is_gvisor())
        return sampler->config.engine == SWI_ENGINE_TIMER
                   ? NULL
                   : "no CPU timer, because gVisor's interrupt system calls (the timer engine "
                     "uses them all the same)";
    struct swi_proc_status status = {0};
    /* One read can fall inside a call that swaps the mask. */
    while (reads-- > 0) {
        if (swi_task_kept_status(&sampler->collector->tasks, &thread->task, &status) < 0)
            return "its signal mask cannot be read, so no CPU timer";
        if (blocks_signal(thread, &status))
            return signal_blocked;
        /* A filter that has come since the last chores may be every thread's, ours too. */
        if (!swi_probe_covers(&status))
            swi_probe_calls();
        if (!swi_probe_covers(&status))
            return "it has a seccomp filter of its own, so no CPU timer";
    }
    return has_room_for_timer(sampler, thread, &status) ? NULL : no_timer_left;
}

/* Tries again soon, then less and less. A new thread has all signals blocked until it first runs,
 * which can take long on a busy machine, so that refusal does not count. */
static void refuse_timer(struct swi_sampler *sampler, struct swi_followed *thread, const char *why)
{
    note(sampler, thread, SWI_NOTE_TIMER, why);
    /* A mask can change at any time, and matters only while the thread runs. */
    if (why == signal_blocked && thread->timer_refusals) {
        thread->no_timer_until_cpu_ns = thread->account.cpu_clock + MASK_RECHECK_CPU;
        return;
    }
    thread->no_timer_until_ns = thread->account.seen_ns + (5 * SWI_MS << thread->timer_refusals);
    if (thread->account.cpu_clock >= SWI_MS)
        thread->timer_refusals = (uint8_t)SWI_MIN(thread->timer_refusals + 2, 12);
}

static int create_timer(struct swi_sampler *sampler, const struct swi_followed *thread,
                        struct swi_timer **timer)
{
    int result;
    do
        result = swi_timer_start(thread->task.tid, sampler->config.period_ns,
                                 sampler->collector->mailbox, timer);
    while (result == -EAGAIN && reclaim(sampler, thread->account.seen_ns, false));
    return result;
}

static const char *reason_for_timer(const struct swi_sampler *sampler)
{
    if (sampler->config.engine != SWI_ENGINE_TIMER)
        return "sampling with a CPU timer instead";
    return swi_is_gvisor() ? "the timer engine was asked for, and under gVisor it can make a "
                             "system call fail with EINTR"
                           : "the timer engine was asked for";
}

/* Gives the thread a timer in place of its source, which stays if that fails. */
static bool start_timer(struct swi_sampler *sampler, struct swi_followed *thread)
{
    if (sampler->config.engine == SWI_ENGINE_PERF ||
        thread->account.seen_ns < thread->no_timer_until_ns ||
        thread->account.cpu_clock < thread->no_timer_until_cpu_ns)
        return false;
    struct swi_timer *timer = NULL;
    const char *objection = objection_to_timer(sampler, thread, MASK_READS);
    int result = objection ? 0 : create_timer(sampler, thread, &timer);
    if (!timer) {
        refuse_timer(sampler, thread,
                     objection           ? objection
                     : result == -EBUSY  ? signal_taken
                     : result == -EAGAIN ? no_timer_left
                                         : "CPU timers are denied");
        return false;
    }
    swi_sources_end(sampler, thread);
    swi_timer_set_stack_top(timer, thread->stack_top);
    thread->timer = timer;
    sampler->timers++;
    swi_record_of(sampler, thread)->sources |= SWI_SOURCE_TIMER;
    note(sampler, thread, SWI_NOTE_TIMER, reason_for_timer(sampler));
    return true;
}

/* The thread's time in the kernel, as the scheduler's ticks have found it. */
static uint64_t kernel_ticks(const struct swi_followed *thread)
{
    uint64_t all = 0;
    uint64_t user = 0;
    swi_clock_read(swi_thread_clock(thread->task.tid, SWI_CPU_TICKS), &all);
    swi_clock_read(swi_thread_clock(thread->task.tid, SWI_CPU_USER_TICKS), &user);
    return swi_sub_saturating(all, user);
}

/* Under a ring, window_kernel_ns counts what was written off; under the timer it is a reading. */
static void open_window(struct swi_followed *thread)
{
    thread->window_cpu_ns = thread->account.cpu_clock;
    thread->window_kernel_ns = thread->timer ? kernel_ticks(thread) : 0;
}

static void move_to_timer(struct swi_sampler *sampler, struct swi_followed *thread)
{
    if (!start_timer(sampler, thread))
        return;
    thread->much_in_kernel = true;
    note(sampler, thread, SWI_NOTE_PERF,
         "it is much in the kernel, where this user's perf events do not fire");
    open_window(thread);
}

static bool start_timer_for_scripts(struct swi_sampler *sampler, struct swi_followed *thread)
{
    if (!start_timer(sampler, thread))
        return false;
    note(sampler, thread, SWI_NOTE_PERF, "perf events cannot read Python frames");
    open_window(thread);
    return true;
}

/* It would take minutes to give many samples, while its short ring sets the pace of our wake-ups.
 */
static bool seldom_runs(const struct swi_followed *thread)
{
    uint64_t age = thread->account.seen_ns - thread->followed_ns;
    return age > SWI_SECOND && thread->account.cpu_clock < age / 16 && !swi_was_running(thread);
}

static void review_ring(struct swi_sampler *sampler, struct swi_followed *thread)
{
    uint64_t period = sampler->config.period_ns;
    uint64_t cpu = thread->account.cpu_clock - thread->window_cpu_ns;
    if (thread->runs_scripts)
        start_timer_for_scripts(sampler, thread);
    else if (swi_is_much_in_kernel(thread->window_kernel_ns, cpu, period))
        move_to_timer(sampler, thread);
    if (thread->timer)
        return;
    if (cpu > SWI_MAX(2 * SWI_SECOND, 50 * period))
        open_window(thread);
    uint32_t wanted = swi_perf_shape_for(thread->deepest, period).copy_bytes;
    uint32_t copy = thread->perf.shape.copy_bytes;
    bool in_need = sampler->collector->ring_bytes > sampler->ring_budget / 4 * 3;
    uint32_t enough = in_need ? SAMPLES_BEFORE_SHRINKING_IN_NEED : SAMPLES_BEFORE_SHRINKING;
    bool is_known = thread->ring_samples >= enough || (thread->deepest && seldom_runs(thread));
    if (wanted > copy || (wanted < copy && is_known))
        start_ring(sampler, thread, thread->deepest);
}

static void review_timer(struct swi_sampler *sampler, struct swi_followed *thread)
{
    uint64_t period = sampler->config.period_ns;
    /* An overdue sample is the sign of a signal that waits behind a mask. */
    bool overdue = swi_time_account_due(&thread->account, SWI_DUE_CPU, 5 * SWI_MS) &&
                   thread->account.seen_ns > thread->signalled_ns + period + 5 * SWI_MS;
    uint64_t since_check = thread->account.seen_ns - thread->mask_checked_ns;
    bool check = thread->takes_signals ||
                 since_check > (overdue || thread->masked_cpu_ns ? 20 * SWI_MS : 250 * SWI_MS);
    const char *objection = check ? objection_to_timer(sampler, thread, 1) : NULL;
    if (objection) {
        swi_sources_end(sampler, thread);
        refuse_timer(sampler, thread, objection);
        return;
    }
    uint64_t cpu = thread->account.cpu_clock - thread->window_cpu_ns;
    if (cpu < SWI_SECOND)
        return;
    thread->timer_refusals = 0;
    if (sampler->config.engine == SWI_ENGINE_TIMER || thread->runs_scripts)
        return;
    if (!thread->much_in_kernel ||
        swi_has_left_kernel(swi_sub_saturating(kernel_ticks(thread), thread->window_kernel_ns), cpu,
                            period))
        thread->much_in_kernel &= !start_ring(sampler, thread, thread->deepest);
    open_window(thread);
}

static void start_best(struct swi_sampler *sampler, struct swi_followed *thread, size_t deepest)
{
    /* Beside an interpreter, a thread gets its ring once it has run no script for a while. */
    bool for_scripts = sampler->config.engine == SWI_ENGINE_AUTO &&
                       swi_has_scripts(sampler->collector) &&
                       start_timer_for_scripts(sampler, thread);
    if (!for_scripts &&
        (sampler->config.engine == SWI_ENGINE_TIMER || !start_ring(sampler, thread, deepest)))
        start_timer(sampler, thread);
    thread->much_in_kernel = false;
    open_window(thread);
}

void swi_sources_review(struct swi_sampler *sampler, struct swi_followed *thread)
{
    if (has_ring(thread))
        review_ring(sampler, thread);
    else if (thread->timer)
        review_timer(sampler, thread);
    /* A thread that only wakes to go back to sleep is not worth a source yet. */
    if (!has_ring(thread) && !thread->timer &&
        (swi_was_running(thread) || thread->account.cpu_clock - thread->window_cpu_ns >= SWI_MS))
        start_best(sampler, thread, 0);
}

void swi_sources_begin(struct swi_sampler *sampler, struct swi_followed *thread)
{
    const struct swi_collector *collector = sampler->collector;
    size_t place = (size_t)(thread - sampler->threads.at);
    bool rings = sampler->config.engine != SWI_ENGINE_TIMER && !collector->perf_denied[0];
    bool few = rings ? place < IDLE_RINGS_MAX && collector->ring_bytes < sampler->ring_budget / 2
                     : place < IDLE_TIMERS_MAX;
    bool chosen = sampler->config.tid_count && place < IDLE_TIMERS_MAX;
    thread->window_cpu_ns = thread->account.cpu_clock;
    if (!thread->wait.stack || chosen || place == 0)
        start_best(sampler, thread, 0);
    else if (few)
        start_best(sampler, thread, thread->deepest);
    /* What it has done so far is the best guess at what it does next. */
    if (has_ring(thread) && collector->kernel_denied && !thread->wait.stack &&
        swi_is_much_in_kernel(kernel_ticks(thread) / 4, thread->account.cpu_clock,
                              sampler->config.period_ns))
        move_to_timer(sampler, thread);
}

void swi_sources_check_signal(struct swi_sampler *sampler)
{
    if (!sampler->timers || swi_timer_signal_is_ours())
        return;
    for (size_t i = 0; i < sampler->threads.count; i++) {
        struct swi_followed *thread = &sampler->threads.at[i];
        if (thread->timer) {
            swi_sources_end(sampler, thread);
            refuse_timer(sampler, thread, signal_taken);
        }
    }
}
