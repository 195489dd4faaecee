/* The library's life across prepare, fork, suspend and exit. */
#include "runtime/runtime.h"

#include "base/lock.h"
#include "base/sys.h"
#include "monitor/crash/handler.h"
#include "process/own_threads.h"
#include "process/pin.h"
#include "process/seccomp_probe.h"
#include "runtime/monitoring.h"
#include "runtime/recorders.h"
#include "runtime/state.h"
#include "trace/recent.h"

#define FLUSH_PATIENCE (2 * SWI_SECOND)

/* Most forked children exec at once, and many programs end at once. Waiting this long spares them
 * all but the courier. */
#define CHILD_DELAY (10 * SWI_MS)
#define LATE_START_DELAY (4 * SWI_MS)

struct swi_runtime swi_runtime;

/* ThreadSanitizer ends a forked child that starts a thread. */
extern void __tsan_init(void) __attribute__((weak));

static void resume_parts(void *unused)
{
    (void)unused;
    swi_recorders_resume();
    swi_monitoring_resume();
}

/* With the lock held. Only the `first` start may use the loader: a later one can be in a child
 * that has its lock stranded. */
static int start(bool first, struct swi_error *error)
{
    swi_probe_calls();
    int result = swi_runtime_threads_start(first, error);
    if (result < 0)
        return result;
    swi_mailbox_call(&swi_runtime_threads.reporter_box, resume_parts, NULL, SWI_NEVER);
    __atomic_store_n(&swi_runtime.up_pid, swi_runtime.pid, __ATOMIC_RELEASE);
    return 0;
}

bool swi_runtime_is_up(void)
{
    /* No system call while suspended: the program may have forbidden it since. */
    int pid = __atomic_load_n(&swi_runtime.up_pid, __ATOMIC_ACQUIRE);
    return pid && pid == swi_getpid();
}

static enum swi_child_start start_late(void)
{
    /* Whoever holds the lock is starting the others, or waiting for this thread to leave. */
    if (!swi_lock_until(&swi_runtime.lock, 0))
        return SWI_CHILD_TRY_LATER;
    bool failed = !swi_runtime_is_up() && start(false, NULL) < 0;
    if (failed)
        swi_courier_detach();
    swi_unlock(&swi_runtime.lock);
    return failed ? SWI_CHILD_FAILED : SWI_CHILD_STARTED;
}

static void become_child(void)
{
    swi_runtime.lock = (struct swi_lock){0};
    swi_runtime.up_pid = 0;
    swi_runtime.pid = swi_getpid();
    swi_reset_after_fork();
}

static void after_fork_in_child(void)
{
    int saved_errno = errno;
    become_child();
    /* Until it is marked as started, the courier would take itself for missing. */
    swi_lock(&swi_runtime.lock);
    if (swi_recorders_are_wanted() && !__tsan_init)
        swi_courier_start_in_child(start_late, CHILD_DELAY);
    swi_unlock(&swi_runtime.lock);
    errno = saved_errno;
}

/* With the lock held: what must be done on a thread of the host. */
static int set_up(struct swi_error *error)
{
    if (!swi_runtime.hooks_installed) {
        swi_pin_library();
        if (pthread_atfork(NULL, NULL, after_fork_in_child) != 0)
            return swi_fail(error, -ENOMEM, "cannot register a fork handler: out of memory");
        swi_runtime.hooks_installed = true;
    }
    __atomic_store_n(&swi_runtime.pid, swi_getpid(), __ATOMIC_RELAXED);
    return 0;
}

static int prepare(struct swi_error *error)
{
    bool first = !swi_runtime.hooks_installed;
    int result = set_up(error);
    if (result == 0)
        result = start(first, error);
    if (result < 0)
        swi_courier_stop();
    else
        swi_recent_resume();
    return result;
}

static void lock_in_this_process(void)
{
    int pid = __atomic_load_n(&swi_runtime.pid, __ATOMIC_RELAXED);
    if (pid && pid != swi_getpid())
        become_child(); /* of _Fork() or clone(), which run no fork handlers */
    swi_lock(&swi_runtime.lock);
}

int swi_runtime_prepare(struct swi_error *error)
{
    if (swi_runtime_is_up())
        return 0;
    int saved_errno = errno;
    lock_in_this_process();
    int result = swi_runtime_is_up() ? 0 : prepare(error);
    swi_unlock(&swi_runtime.lock);
    errno = saved_errno;
    return result;
}

static void suspend_parts(void *unused)
{
    (void)unused;
    swi_monitoring_suspend();
    swi_recorders_suspend();
}

int swi_runtime_suspend(void)
{
    int pid = __atomic_load_n(&swi_runtime.pid, __ATOMIC_RELAXED);
    if (!pid || pid != swi_getpid())
        return 0;
    if (swi_thread_is_ours(swi_gettid()))
        return -EDEADLK;
    int saved_errno = errno;
    swi_lock(&swi_runtime.lock);
    bool was_running = swi_courier_stop(); /* first: a callback may need the others */
    __atomic_store_n(&swi_runtime.up_pid, 0, __ATOMIC_RELEASE);
    swi_mailbox_call(&swi_runtime_threads.reporter_box, suspend_parts, NULL, SWI_NEVER);
    swi_runtime_threads_stop();
    swi_recent_pause();
    swi_unlock(&swi_runtime.lock);
    errno = saved_errno;
    return was_running;
}

bool swi_runtime_flush(void)
{
    if (!swi_runtime_is_up())
        return true;
    swi_crash_before_exit();
    return !swi_recorders_have_captures() ||
           swi_mailbox_call(&swi_runtime_threads.reporter_box, swi_recorders_flush, NULL,
                            swi_now() + FLUSH_PATIENCE) == 0;
}

__attribute__((destructor)) static void at_exit(void)
{
    swi_runtime_flush();
    if (swi_runtime_is_up())
        swi_monitoring_finish(swi_now() + FLUSH_PATIENCE);
}

int swi_runtime_call(swi_job *job, void *argument, struct swi_error *error)
{
    int result = swi_runtime_prepare(error);
    if (result == 0 &&
        swi_mailbox_call(&swi_runtime_threads.reporter_box, job, argument, SWI_NEVER) < 0)
        return swi_fail(error, -ESRCH, "the library is suspended; call sw_resume()");
    return result;
}

int swi_runtime_call_lazily(swi_job *job, void *argument, struct swi_error *error)
{
    int saved_errno = errno;
    lock_in_this_process();
    bool is_up = swi_runtime_is_up();
    int result = is_up || swi_runtime.pid ? 0 : set_up(error);
    if (!is_up && result == 0) {
        swi_probe_postpone();
        job(argument);
        swi_courier_start_in_child(start_late, LATE_START_DELAY);
    }
    swi_unlock(&swi_runtime.lock);
    errno = saved_errno;
    return is_up ? swi_runtime_call(job, argument, error) : result;
}
