/* The life of our threads, across prepare, fork and exit. */
#include "api/runtime.h"

#include "api/lperf_state.h"
#include "api/monitoring.h"
#include "api/public.h"
#include "api/recorders.h"
#include "base/lock.h"
#include "base/sys.h"
#include "monitor/crash/handler.h"
#include "monitor/dump_request.h"
#include "process/own_threads.h"
#include "process/pin.h"
#include "process/seccomp_probe.h"
#include "trace/recent.h"

#include <stackwatch/stackwatch.h>
#include <stdlib.h>

/* Most children exec at once. Waiting this long spares them all but the courier. */
#define CHILD_DELAY (10 * SWI_MS)
#define FLUSH_PATIENCE (2 * SWI_SECOND)

struct swi_runtime_threads swi_runtime_threads;

struct worker {
    struct swi_own_thread thread;
    uint32_t ready;
    bool started;
    bool leave; /* set by a job on the thread itself */
    struct swi_error error;
};

static struct {
    struct swi_lock lock; /* held while threads are started or ended */
    int up_pid;           /* the process in which all three run */
    int pid;              /* the process that this state describes */
    struct worker collector, reporter, courier;
} runtime;

/* These outlast a fork. */
static bool hooks_installed;
static bool libunwind_spent; /* its locks and descriptors belong to a collector that is gone */

/* ThreadSanitizer ends a forked child that starts a thread. */
extern void __tsan_init(void) __attribute__((weak));

static void report_ready(struct worker *worker, struct swi_mailbox *box)
{
    if (!worker->error.code)
        swi_mailbox_open(box);
    __atomic_store_n(&worker->ready, 1, __ATOMIC_RELEASE); /* publishes `error` */
    swi_futex_wake(&worker->ready);
}

/* glibc does this when its last thread ends, and with ours alive it never would. */
static void end_process(void *unused)
{
    (void)unused;
    exit(0);
}

static void run_collector(void *argument)
{
    struct worker *worker = argument;
    struct swi_collector *collector = &swi_runtime_threads.collector;
    bool own_fds = swi_thread_detach_fds();
    /* libunwind opens two descriptors, and they must not be the host's to see. */
    bool libunwind = own_fds && !libunwind_spent && !swi_probe_found_filter();
    libunwind_spent = true;
    swi_collector_init(collector, &swi_runtime_threads.collector_box, own_fds,
                       libunwind ? SWI_INTERPRETER_LIBUNWIND : SWI_INTERPRETER_BUILTIN,
                       &worker->error);
    worker->leave = worker->error.code != 0;
    report_ready(worker, &swi_runtime_threads.collector_box);
    for (bool told = false; !worker->leave;) {
        swi_collector_step(collector);
        if (collector->host_has_ended && !told)
            told = swi_mailbox_post(&swi_runtime_threads.courier_box, end_process, NULL);
    }
    swi_mailbox_close(&swi_runtime_threads.collector_box);
    swi_collector_deinit(collector);
}

static void run_reporter(void *argument)
{
    struct worker *worker = argument;
    swi_runtime_threads.reporter_has_own_fds = swi_thread_detach_fds();
    worker->leave = swi_symbolizer_create(NULL, &swi_runtime_threads.symbolizer) < 0;
    if (worker->leave)
        swi_error_set(&worker->error, -ENOMEM, "cannot map memory for symbols; check ulimit -v");
    report_ready(worker, &swi_runtime_threads.reporter_box);
    for (uint32_t heard = 0; !worker->leave;)
        swi_mailbox_serve(&swi_runtime_threads.reporter_box, &heard, swi_recorders_stream());
    swi_mailbox_close(&swi_runtime_threads.reporter_box);
    if (swi_runtime_threads.symbolizer)
        swi_symbolizer_destroy(swi_runtime_threads.symbolizer);
    swi_runtime_threads.symbolizer = NULL;
}

static void run_courier(void *argument)
{
    struct worker *worker = argument;
    report_ready(worker, &swi_runtime_threads.courier_box);
    for (uint32_t heard = 0; !worker->leave;)
        swi_mailbox_serve(&swi_runtime_threads.courier_box, &heard, SWI_NEVER);
    swi_mailbox_close(&swi_runtime_threads.courier_box);
}

static int start_worker(struct worker *worker, const char *name, void (*run)(void *),
                        struct swi_error *error)
{
    if (worker->started)
        return 0;
    *worker = (struct worker){.thread = {.name = name, .run = run, .argument = worker}};
    int result = swi_thread_start(&worker->thread, error);
    worker->started = result == 0;
    return result;
}

static int await_worker(struct worker *worker, struct swi_error *error)
{
    while (worker->started && !__atomic_load_n(&worker->ready, __ATOMIC_ACQUIRE))
        swi_futex_wait(&worker->ready, 0, SWI_NEVER);
    if (worker->error.code && error)
        *error = worker->error;
    return worker->error.code;
}

static void tell_to_leave(void *worker)
{
    ((struct worker *)worker)->leave = true;
}

static void stop_worker(struct worker *worker, struct swi_mailbox *box)
{
    if (!worker->started)
        return;
    await_worker(worker, NULL);
    swi_mailbox_call(box, tell_to_leave, worker, SWI_NEVER);
    swi_thread_join(&worker->thread);
    worker->started = false;
}

static void revive(void *unused)
{
    (void)unused;
    swi_recorders_revive();
    swi_monitoring_revive();
}

/* With the lock held. The courier is left to the caller if this fails. Only the `first`
 * start may use the loader: a later one can be in a child that has its lock stranded. */
static int start_threads(bool first, struct swi_error *error)
{
    swi_probe_calls();
    int result = start_worker(&runtime.collector, "sw-collector", run_collector, error);
    if (result == 0)
        result = start_worker(&runtime.reporter, SWI_REPORTER_NAME, run_reporter, error);
    if (result == 0)
        result = start_worker(&runtime.courier, SWI_COURIER_NAME, run_courier, error);
    /* While the threads come up. Without it, the built-in interpreter serves. */
    bool libunwind =
        result == 0 && first && !swi_probe_found_filter() && swi_libunwind_load(NULL) == 0;
    if (result == 0)
        result = await_worker(&runtime.collector, error);
    if (result == 0)
        result = await_worker(&runtime.reporter, error);
    if (result < 0) {
        stop_worker(&runtime.reporter, &swi_runtime_threads.reporter_box);
        stop_worker(&runtime.collector, &swi_runtime_threads.collector_box);
        return result;
    }
    if (libunwind)
        swi_on_collector(swi_collector_start_libunwind, &swi_runtime_threads.collector);
    await_worker(&runtime.courier, NULL);
    swi_mailbox_call(&swi_runtime_threads.reporter_box, revive, NULL, SWI_NEVER);
    __atomic_store_n(&runtime.up_pid, runtime.pid, __ATOMIC_RELEASE);
    return 0;
}

bool swi_runtime_is_up(void)
{
    /* No system call while suspended: the program may have forbidden it since. */
    int pid = __atomic_load_n(&runtime.up_pid, __ATOMIC_ACQUIRE);
    return pid && pid == swi_getpid();
}

static void run_courier_of_child(void *argument)
{
    struct worker *worker = argument;
    uint32_t heard = 0;
    report_ready(worker, &swi_runtime_threads.courier_box);
    /* Whoever holds the lock is starting the others, or waiting for this thread to leave. */
    for (bool tried = false; !tried && !worker->leave;) {
        swi_mailbox_serve(&swi_runtime_threads.courier_box, &heard, swi_now() + CHILD_DELAY);
        tried = !worker->leave && swi_lock_until(&runtime.lock, 0);
        if (!tried)
            continue;
        worker->leave = !swi_runtime_is_up() && start_threads(false, NULL) < 0;
        if (worker->leave) {
            pthread_detach(worker->thread.handle);
            swi_mailbox_close(&swi_runtime_threads.courier_box);
            worker->started = false;
            swi_unlock(&runtime.lock);
            return;
        }
        swi_unlock(&runtime.lock);
    }
    while (!worker->leave)
        swi_mailbox_serve(&swi_runtime_threads.courier_box, &heard, SWI_NEVER);
    swi_mailbox_close(&swi_runtime_threads.courier_box);
}

/* The parent's threads may have been anywhere in their work, so nothing of theirs is touched.
 * Their large mappings were not inherited; the small ones stay, shared with the parent. */
static void forget_parent(void)
{
    memset(&runtime, 0, sizeof runtime);
    memset(&swi_runtime_threads, 0, sizeof swi_runtime_threads);
    runtime.pid = swi_getpid();
    swi_threads_reset_after_fork();
    swi_timers_reset_after_fork();
    swi_lperf_reset_after_fork();
    swi_recorders_reset_after_fork();
    swi_monitoring_reset_after_fork();
}

static void after_fork_in_child(void)
{
    int saved_errno = errno;
    forget_parent();
    /* Until it is marked as started, the courier would take itself for missing. */
    swi_lock(&runtime.lock);
    if (swi_recorders_want_reviving() && !__tsan_init)
        start_worker(&runtime.courier, SWI_COURIER_NAME, run_courier_of_child, NULL);
    swi_unlock(&runtime.lock);
    errno = saved_errno;
}

static int prepare(struct swi_error *error)
{
    bool first = !hooks_installed;
    if (first) {
        swi_pin_library();
        if (pthread_atfork(NULL, NULL, after_fork_in_child) != 0)
            return swi_fail(error, -ENOMEM, "cannot register a fork handler: out of memory");
        hooks_installed = true;
    }
    __atomic_store_n(&runtime.pid, swi_getpid(), __ATOMIC_RELAXED);
    int result = start_threads(first, error);
    if (result < 0)
        stop_worker(&runtime.courier, &swi_runtime_threads.courier_box);
    else
        swi_recent_resume();
    return result;
}

SWI_EXPORT int sw_prepare(void)
{
    if (swi_runtime_is_up())
        return 0;
    int saved_errno = errno;
    int pid = __atomic_load_n(&runtime.pid, __ATOMIC_RELAXED);
    if (pid && pid != swi_getpid())
        forget_parent(); /* a child of _Fork() or clone(), which run no fork handlers */
    struct swi_error error;
    swi_lock(&runtime.lock);
    int result = swi_runtime_is_up() ? 0 : prepare(&error);
    swi_unlock(&runtime.lock);
    errno = saved_errno;
    return swi_publish(result, &error);
}

static void put_to_rest(void *unused)
{
    (void)unused;
    swi_monitoring_rest();
    swi_recorders_rest();
}

SWI_EXPORT int sw_suspend(void)
{
    int pid = __atomic_load_n(&runtime.pid, __ATOMIC_RELAXED);
    if (!pid || pid != swi_getpid())
        return 0;
    if (swi_thread_is_ours(swi_gettid()))
        return swi_refuse(-EDEADLK, "sw_suspend() cannot be called from a stackwatch callback");
    int saved_errno = errno;
    swi_lock(&runtime.lock);
    bool was_running = runtime.courier.started;
    stop_worker(&runtime.courier,
                &swi_runtime_threads.courier_box); /* first: a callback may need the rest */
    __atomic_store_n(&runtime.up_pid, 0, __ATOMIC_RELEASE);
    swi_mailbox_call(&swi_runtime_threads.reporter_box, put_to_rest, NULL, SWI_NEVER);
    stop_worker(&runtime.reporter, &swi_runtime_threads.reporter_box);
    stop_worker(&runtime.collector, &swi_runtime_threads.collector_box);
    swi_recent_pause();
    swi_unlock(&runtime.lock);
    errno = saved_errno;
    return was_running;
}

SWI_EXPORT int sw_resume(void)
{
    return sw_prepare();
}

SWI_EXPORT int sw_flush(void)
{
    if (!swi_runtime_is_up())
        return 0;
    swi_crash_before_exit();
    if (!swi_recorders_have_captures())
        return 0;
    int result = swi_mailbox_call(&swi_runtime_threads.reporter_box, swi_recorders_flush, NULL,
                                  swi_now() + FLUSH_PATIENCE);
    return result < 0 ? swi_refuse(-ETIMEDOUT, "the captures were not written in time") : 0;
}

__attribute__((destructor)) static void at_exit(void)
{
    sw_flush();
    if (swi_runtime_is_up())
        swi_monitoring_finish(swi_now() + FLUSH_PATIENCE);
}

int swi_on_reporter(swi_job *job, void *argument)
{
    int result = sw_prepare();
    if (result == 0 &&
        swi_mailbox_call(&swi_runtime_threads.reporter_box, job, argument, SWI_NEVER) < 0)
        return swi_refuse(-ESRCH, "the library is suspended; call sw_resume()");
    return result;
}

void swi_on_collector(swi_job *job, void *argument)
{
    swi_mailbox_call(&swi_runtime_threads.collector_box, job, argument, SWI_NEVER);
}
