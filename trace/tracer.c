/* The life of a trace: opening it on its worker, draining it, switching it on and off. */
#include "trace/tracer.h"

#include "base/lock.h"
#include "base/map.h"
#include "base/sys.h"
#include "process/seccomp_probe.h"
#include "trace/targets.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/resource.h>

/* Rings are drained when an eighth full, and this often, while /proc still knows new processes. */
#define DRAIN_PERIOD_NS (100 * SWI_MS)

enum { DRAINER_NICE = -20 };

struct swi_tracer {
    struct swi_worker worker;
    struct swi_own_thread drainer;
    bool draining;
    SWI_VEC(struct pollfd) polled; /* the eventfd that stops the drainer, then the rings */
    SWI_VEC(int) pids;
    const struct swi_trace_options *options; /* only while it opens */
    bool enabled;
    uint32_t visitors; /* threads that wait for `lock`; advice, so relaxed order is enough */
    struct swi_lock lock;
    struct swi_follower follower; /* under `lock` */
};

static void drain(void *argument)
{
    struct swi_tracer *tracer = argument;
    /* A ring of stacks lasts about one time slice, so on a busy machine the drainer cannot wait
     * for its turn. Without CAP_SYS_NICE this fails, and more stacks are lost. */
    if (tracer->follower.stacks && swi_call_is_safe(SWI_CALL_SETPRIORITY))
        swi_sys(SYS_setpriority, PRIO_PROCESS, swi_gettid(), DRAINER_NICE);
    while (!tracer->polled.at[0].revents) {
        struct timespec period = swi_timespec(DRAIN_PERIOD_NS);
        swi_sys(SYS_ppoll, tracer->polled.at, tracer->polled.count, &period);
        /* The lock is not fair: at an overload, this loop would keep it for ever. */
        uint32_t visitors = __atomic_load_n(&tracer->visitors, __ATOMIC_RELAXED);
        if (visitors)
            swi_futex_wait(&tracer->visitors, visitors, swi_now() + DRAIN_PERIOD_NS);
        swi_lock(&tracer->lock);
        swi_follow(&tracer->follower);
        swi_unlock(&tracer->lock);
    }
}

struct swi_pairer *swi_tracer_hold(struct swi_tracer *tracer, uint64_t deadline_ns)
{
    __atomic_fetch_add(&tracer->visitors, 1, __ATOMIC_RELAXED);
    bool held = swi_lock_until(&tracer->lock, deadline_ns);
    __atomic_fetch_sub(&tracer->visitors, 1, __ATOMIC_RELAXED);
    swi_futex_wake(&tracer->visitors);
    if (!held)
        return NULL;
    swi_follow(&tracer->follower);
    return &tracer->follower.pairer;
}

void swi_tracer_release(struct swi_tracer *tracer)
{
    swi_unlock(&tracer->lock);
}

static int start_drainer(struct swi_tracer *tracer, struct swi_error *error)
{
    const struct swi_feed *feed = &tracer->follower.events.feed;
    struct pollfd *polled = swi_vec_grow(&tracer->polled, feed->lanes.count + 1);
    if (!polled)
        return swi_fail(error, -ENOMEM, "out of memory");
    int stop = (int)swi_sys(SYS_eventfd2, 0, EFD_CLOEXEC);
    for (size_t i = 0; i <= feed->lanes.count; i++)
        polled[i] = (struct pollfd){.fd = i ? feed->lanes.at[i - 1].fd : stop, .events = POLLIN};
    if (stop < 0)
        return swi_fail(error, stop, "cannot open an eventfd: %s", swi_strerror(stop));
    tracer->drainer =
        (struct swi_own_thread){.name = SWI_TRACE_THREAD_NAME, .run = drain, .argument = tracer};
    int result = swi_thread_start(&tracer->drainer, error);
    tracer->draining = !result;
    return result;
}

static int open_job(void *argument, struct swi_error *error)
{
    struct swi_tracer *tracer = argument;
    const struct swi_trace_options *options = tracer->options;
    int result = swi_check_targets(options, error);
    if (!result)
        result = swi_events_open(&tracer->follower.events, options, error);
    if (result)
        return result;
    if (swi_pairer_init(&tracer->follower.pairer, SWI_TRACE_MAX_THREADS) ||
        (options->pid_count &&
         !swi_vec_copy_in(&tracer->pids, sizeof *options->pids, options->pids, options->pid_count)))
        return swi_fail(error, -ENOMEM, "out of memory");
    return start_drainer(tracer, error);
}

static void finish(void *context)
{
    struct swi_tracer *tracer = context;
    if (tracer->draining) {
        const uint64_t one = 1;
        swi_sys(SYS_write, tracer->polled.at[0].fd, &one, sizeof one);
        swi_thread_join(&tracer->drainer);
    }
    if (tracer->polled.count)
        swi_close(&tracer->polled.at[0].fd);
    swi_lock(&tracer->lock);
    swi_events_close(&tracer->follower.events);
    swi_stack_taker_deinit(&tracer->follower.taker);
    swi_unlock(&tracer->lock);
}

int swi_tracer_open(const struct swi_trace_options *options, const struct swi_call_sink *sink,
                    struct swi_tracer **out, struct swi_error *error)
{
    struct swi_tracer *tracer = swi_map(sizeof *tracer, "stackwatch trace");
    if (!tracer)
        return swi_fail(error, -ENOMEM, "out of memory");
    tracer->options = options;
    tracer->follower.sink = *sink;
    tracer->follower.stacks = options->stacks;
    tracer->follower.filtered = options->calls != NULL;
    tracer->follower.own_pid = swi_getpid();
    tracer->follower.quiet_start = (uintptr_t)tracer;
    tracer->follower.quiet_size = sizeof *tracer;
    swi_probe_calls();
    int result = swi_worker_start(&tracer->worker, finish, tracer, error);
    if (result)
        swi_unmap(tracer, sizeof *tracer);
    else if ((result = swi_tracer_run(tracer, open_job, tracer, error)))
        swi_tracer_close(tracer);
    else
        *out = tracer;
    return result;
}

void swi_tracer_close(struct swi_tracer *tracer)
{
    swi_worker_stop(&tracer->worker);
    swi_pairer_deinit(&tracer->follower.pairer);
    swi_vec_deinit(&tracer->polled);
    swi_vec_deinit(&tracer->pids);
    swi_unmap(tracer, sizeof *tracer);
}

int swi_tracer_run(struct swi_tracer *tracer, swi_fallible_job *job, void *argument,
                   struct swi_error *error)
{
    return swi_worker_run(&tracer->worker, job, argument, error);
}

static void meet(void *follower, int pid, int tid)
{
    swi_follower_meet(follower, pid, tid);
}

/* Exits are on for as long as any entry is, so no entry can meet a later call's exit. */
static void switch_all(const struct swi_tracer *tracer, bool on)
{
    for (int pass = 0; pass < 2; pass++) {
        for (size_t i = 0; pass && i < tracer->pids.count; i++)
            swi_events_await_births(tracer->pids.at[i]);
        if (on)
            swi_events_switch(&tracer->follower.events, SWI_EVENT_EXIT, true);
        /* Likewise for stacks: on before entries, and off after them. */
        for (enum swi_event_role role = SWI_EVENT_ENTER; role < SWI_EVENT_ROLES; role++)
            swi_events_switch(&tracer->follower.events, on ? SWI_EVENT_ROLES - role : role, on);
    }
    if (!on)
        swi_events_switch(&tracer->follower.events, SWI_EVENT_EXIT, false);
}

static int enable_job(void *argument, struct swi_error *error)
{
    (void)error;
    struct swi_tracer *tracer = argument;
    if (tracer->enabled)
        return 0;
    tracer->enabled = true;
    swi_tracer_hold(tracer, SWI_NEVER);
    swi_events_switch(&tracer->follower.events, SWI_EVENT_EXIT, true);
    for (size_t i = 0; i < tracer->pids.count; i++)
        swi_each_thread(tracer->pids.at[i], meet, &tracer->follower);
    swi_tracer_release(tracer);
    switch_all(tracer, true);
    return 0;
}

static int disable_job(void *argument, struct swi_error *error)
{
    (void)error;
    struct swi_tracer *tracer = argument;
    tracer->enabled = false;
    switch_all(tracer, false);
    /* No record will tell of changes from here on, so forget what they would change. */
    swi_pairer_remove_all(swi_tracer_hold(tracer, SWI_NEVER));
    swi_spaces_deinit(&tracer->follower.taker.spaces);
    swi_tracer_release(tracer);
    return 0;
}

int swi_tracer_enable(struct swi_tracer *tracer, bool on, struct swi_error *error)
{
    return swi_tracer_run(tracer, on ? enable_job : disable_job, tracer, error);
}

/* The kernel's own count of lost records mixes entries with exits, and may not be written yet.
 * It counts every entry, though: those that we have not read by now are lost. */
void swi_tracer_count(struct swi_tracer *tracer, uint64_t *lost, uint64_t *unfinished)
{
    uint64_t begun = swi_events_count_entries(&tracer->follower.events);
    const struct swi_pairer *pairer = swi_tracer_hold(tracer, SWI_NEVER);
    *lost = pairer->dropped +
            (pairer->unsafe_until_ns ? swi_sub_saturating(begun, pairer->entries) : 0);
    *unfinished = pairer->unfinished;
    swi_tracer_release(tracer);
}
