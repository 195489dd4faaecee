/* The monitor's life: its start and stop, and what it needs across a suspension or a fork. */
#include "runtime/monitoring.h"

#include "base/lock.h"
#include "base/sys.h"
#include "monitor/crash/actions.h"
#include "monitor/crash/handler.h"
#include "monitor/dump_signals.h"
#include "monitor/incident.h"
#include "monitor/monitor.h"
#include "monitor/state.h"
#include "runtime/runtime.h"
#include "runtime/state.h"
#include "runtime/thread_exit.h"

static void tell_program(const struct swi_news *news)
{
    const struct sw_fault fault = {.size = sizeof fault,
                                   .kind = news->kind,
                                   .tid = news->fault->tid,
                                   .duration_ns = news->fault->length_ns,
                                   .name = news->fault->kind == SWI_FAULT_HANG ? news->fault->label
                                                                               : "",
                                   .verdict = news->verdict,
                                   .log_path = news->path,
                                   .dropped = news->dropped};
    swi_runtime.monitoring.callback(&fault, swi_runtime.monitoring.context);
}

void swi_monitoring_suspend(void)
{
    swi_monitor_stop();
    swi_monitor_settings.sampler = NULL;
}

void swi_monitoring_resume(void)
{
    swi_monitor_settings.threads = &swi_runtime_threads;
    swi_monitor_settings.flush_captures = swi_recorders_flush;
    swi_monitor_settings.threads_pid = swi_getpid();
    if (!swi_runtime.monitoring.sampler)
        return;
    swi_monitor_settings.sampler = swi_runtime.monitoring.sampler->live;
    swi_monitor_start();
}

void swi_monitoring_release(const struct sw_sampler *sampler)
{
    if (!sampler || sampler != swi_runtime.monitoring.sampler)
        return;
    swi_monitoring_suspend();
    swi_monitor_settings.crashes = false;
    swi_crash_handlers_remove();
    swi_dump_signals_remove();
    __atomic_store_n(&swi_runtime.monitoring.sampler, NULL, __ATOMIC_RELAXED);
}

void swi_monitoring_reset_after_fork(void)
{
    swi_runtime.monitoring.lock = (struct swi_lock){0};
    swi_runtime.monitoring.traces = false;
    swi_monitor_settings.sampler = NULL;
    swi_monitor_settings.threads_pid = 0;
}

/* Acquire, and release in start(): the settings are there. */
bool swi_monitoring_is_on(void)
{
    return __atomic_load_n(&swi_runtime.monitoring.sampler, __ATOMIC_ACQUIRE) != NULL;
}

void swi_monitoring_finish(uint64_t deadline_ns)
{
    swi_monitor_catch_up(deadline_ns);
    if (!swi_mailbox_is_mine(&swi_runtime_threads.courier_box))
        swi_incidents_await(deadline_ns);
}

struct starting {
    const struct sw_monitor_opts *opts;
    struct sw_sampler *sampler;
    const struct swi_log_dir *dir;
    bool busy;
};

static void check_idle(void *argument)
{
    ((struct starting *)argument)->busy = swi_runtime.monitoring.sampler != NULL;
}

static void start(void *argument)
{
    const struct starting *starting = argument;
    const struct sw_monitor_opts *opts = starting->opts;
    struct swi_monitor_settings *settings = &swi_monitor_settings;
    uint64_t deadlock_ms = opts->deadlock_after_ms ? opts->deadlock_after_ms : 1000;
    settings->dir = *starting->dir;
    settings->max_log_bytes = opts->max_log_bytes ? opts->max_log_bytes : SWI_LOG_BYTES_DEFAULT;
    settings->log_interval_ns = (opts->log_interval_ms ? opts->log_interval_ms : 30000) * SWI_MS;
    settings->deadlock_after_ns = opts->flags & SW_MONITOR_NO_DEADLOCKS ? 0 : deadlock_ms * SWI_MS;
    settings->lock_hang_after_ns = opts->lock_hang_after_ms * SWI_MS;
    settings->crashes = !(opts->flags & SW_MONITOR_NO_CRASHES);
    settings->dumps = !(opts->flags & SW_MONITOR_NO_DUMPS);
    settings->abort_on_hang = opts->flags & SW_MONITOR_ABORT_ON_HANG;
    settings->announce = opts->flags & SW_MONITOR_ANNOUNCE;
    settings->log_before_chaining = opts->flags & SW_MONITOR_LOG_BEFORE_CHAINING;
    settings->omits_messages = opts->flags & SW_MONITOR_NO_CRASH_MESSAGES;
    settings->tell = opts->callback ? tell_program : NULL;
    swi_runtime.monitoring.callback = opts->callback;
    swi_runtime.monitoring.context = opts->context;
    __atomic_store_n(&swi_runtime.monitoring.sampler, starting->sampler, __ATOMIC_RELEASE);
    __atomic_store_n(&swi_monitor.dropped_news, 0, __ATOMIC_RELAXED);
    settings->threads = &swi_runtime_threads;
    if (swi_runtime_is_up())
        swi_monitoring_resume();
    if (settings->crashes)
        swi_crash_handlers_install();
    swi_dump_signals_install(opts->dump_signals);
}

/* With the lock held, and no monitor running. */
static void release_parts(void)
{
    if (swi_runtime.monitoring.traces)
        swi_recent_stop();
    swi_runtime.monitoring.traces = false;
    swi_recorder_destroy(swi_runtime.monitoring.own_sampler);
    swi_runtime.monitoring.own_sampler = NULL;
}

static int acquire_parts(const struct sw_monitor_opts *opts, struct swi_error *error)
{
    int result = opts->flags & SW_MONITOR_SYSCALLS ? swi_recent_start(error) : 0;
    swi_runtime.monitoring.traces = opts->flags & SW_MONITOR_SYSCALLS && result == 0;
    if (result == 0 && !opts->sampler)
        result = swi_recorder_create(&(struct sw_sampler_opts){0},
                                     &swi_runtime.monitoring.own_sampler, error);
    /* Without it the monitor still works, bar this thread's stack overflow. */
    if (result == 0 && !(opts->flags & SW_MONITOR_NO_CRASHES)) {
        swi_thread_protect();
        swi_crash_check_signal_stack();
    }
    return result;
}

static bool starts_late(const struct sw_monitor_opts *opts)
{
    return opts->sampler && opts->sampler->flags & SW_SAMPLER_START_LATE &&
           !(opts->flags & SW_MONITOR_SYSCALLS);
}

static int start_locked(struct starting *starting, struct swi_error *error)
{
    __auto_type call = starts_late(starting->opts) ? swi_runtime_call_lazily : swi_runtime_call;
    int result = call(check_idle, starting, error);
    if (result < 0)
        return result;
    if (starting->busy)
        return swi_fail(error, -EBUSY,
                        "a monitor runs already, perhaps that of `stackwatch run`; call "
                        "sw_monitor_stop() first");
    release_parts();
    result = acquire_parts(starting->opts, error);
    starting->sampler =
        starting->opts->sampler ? starting->opts->sampler : swi_runtime.monitoring.own_sampler;
    if (result == 0)
        result = call(start, starting, error);
    if (result < 0)
        release_parts();
    return result;
}

int swi_monitoring_start(const struct sw_monitor_opts *opts, const struct swi_log_dir *dir,
                         struct swi_error *error)
{
    int result = starts_late(opts) ? 0 : swi_runtime_prepare(error);
    if (result < 0)
        return result;
    int saved_errno = errno;
    swi_lock(&swi_runtime.monitoring.lock);
    result = start_locked(&(struct starting){.opts = opts, .dir = dir}, error);
    swi_unlock(&swi_runtime.monitoring.lock);
    errno = saved_errno;
    return result;
}

static void stop(void *unused)
{
    (void)unused;
    swi_monitoring_release(swi_runtime.monitoring.sampler);
}

static void do_nothing(void *unused)
{
    (void)unused;
}

void swi_monitoring_stop(void)
{
    if (!swi_monitor_settings.threads)
        return;
    int saved_errno = errno;
    swi_lock(&swi_runtime.monitoring.lock);
    swi_runtime_call(stop, NULL, NULL);
    release_parts();
    swi_unlock(&swi_runtime.monitoring.lock);
    /* Once the courier gets to this, no callback is running any more. */
    swi_mailbox_call(&swi_runtime_threads.courier_box, do_nothing, NULL, SWI_NEVER);
    errno = saved_errno;
}
