/* Starts our threads and keeps the list of their tids. */
#include "process/own_threads.h"

#include "base/clock.h"
#include "base/sys.h"
#include "process/proc.h"
#include "process/seccomp_probe.h"
#include "process/signals.h"

#include <sched.h>
#include <signal.h>

enum { STACK_BYTES = 3 << 19, PRCTL_SET_NAME = 15, CLOSE_RANGE_UNSHARE_FIRST = 2 };

/* Our threads block the first of the signals that libc keeps for itself, and not the second, by
 * which glibc's setuid() reaches them. libc lets no program make that mask, and glibc does not hand
 * it on to a new thread. */
enum { MARK_SIGNAL = 32, OPEN_SIGNAL = 33 };

static int ended_tids[1024];
static unsigned ended_count;

/* Sequentially consistent: whoever sees `starting` at zero also sees the new tid. */
static int own_tids[SWI_OWN_THREADS_MAX];
static int starting;

static void replace_tid(int from, int to)
{
    for (size_t i = 0; i < SWI_OWN_THREADS_MAX; i++) {
        int expected = from;
        if (__atomic_compare_exchange_n(&own_tids[i], &expected, to, false, __ATOMIC_SEQ_CST,
                                        __ATOMIC_SEQ_CST))
            return;
    }
}

static void *thread_main(void *argument)
{
    struct swi_own_thread *thread = argument;
    int tid = thread->tid = swi_gettid();
    replace_tid(0, tid);
    __atomic_fetch_sub(&starting, 1, __ATOMIC_SEQ_CST);
    swi_mask_signals(SIG_BLOCK, swi_signal_bit(MARK_SIGNAL));
    swi_sys(SYS_prctl, PRCTL_SET_NAME, thread->name);
    thread->run(thread->argument);
    unsigned place = __atomic_fetch_add(&ended_count, 1, __ATOMIC_RELAXED);
    __atomic_store_n(&ended_tids[place % SWI_COUNT_OF(ended_tids)], tid, __ATOMIC_SEQ_CST);
    replace_tid(tid, 0);
    return NULL;
}

static int create(struct swi_own_thread *thread)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    int code = pthread_create(&thread->handle, &attributes, thread_main, thread);
    pthread_attr_destroy(&attributes);
    /* glibc takes the host's thread-local storage out of the stack, and that may not fit. */
    return code == EINVAL ? pthread_create(&thread->handle, NULL, thread_main, thread) : code;
}

int swi_thread_start(struct swi_own_thread *thread, struct swi_error *error)
{
    /* libc's full set leaves its own signals open: setuid() must reach our threads too. It does not
     * go through pthread_sigmask(), where the preload library would leave SIGURG open. */
    sigset_t all;
    sigfillset(&all);
    uint64_t saved = swi_mask_signals(SIG_SETMASK, swi_signal_bits(&all));
    __atomic_fetch_add(&starting, 1, __ATOMIC_SEQ_CST);
    int code = create(thread);
    swi_mask_signals(SIG_SETMASK, saved);
    if (!code)
        return 0;
    __atomic_fetch_sub(&starting, 1, __ATOMIC_SEQ_CST);
    return swi_fail(error, -code, "cannot start thread %s: %s; check ulimit -u and pids.max",
                    thread->name, swi_strerror(code));
}

static void await_removal(int tid)
{
    uint64_t deadline = swi_now() + SWI_SECOND;
    while (swi_sys(SYS_tgkill, swi_getpid(), tid, 0) == 0 && swi_now() < deadline)
        swi_sleep_until(swi_now() + 50 * SWI_US);
    /* The kernel drops the tid just before the thread, both under the lock that this call takes. */
    swi_pending_signals();
}

void swi_thread_join(struct swi_own_thread *thread)
{
    /* The caller holds a lock, and may have a cancellation pending. */
    int state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
    if (pthread_join(thread->handle, NULL) == 0)
        await_removal(thread->tid);
    pthread_setcancelstate(state, NULL);
}

bool swi_thread_is_ours(int tid)
{
    for (size_t i = 0; i < SWI_OWN_THREADS_MAX; i++)
        if (__atomic_load_n(&own_tids[i], __ATOMIC_SEQ_CST) == tid)
            return tid != 0;
    return false;
}

bool swi_thread_was_ours(int tid)
{
    for (size_t i = 0; i < SWI_COUNT_OF(ended_tids); i++)
        if (__atomic_load_n(&ended_tids[i], __ATOMIC_SEQ_CST) == tid)
            return tid != 0;
    return false;
}

bool swi_thread_is_marked(const char *name, uint64_t blocked_signals)
{
    uint64_t closed = swi_signal_bit(MARK_SIGNAL) | swi_signal_bit(SIGTERM);
    return swi_starts_with(name, "sw-") &&
           (blocked_signals & (closed | swi_signal_bit(OPEN_SIGNAL))) == closed;
}

int swi_worker_it_resembles(const char *name, uint64_t blocked_signals)
{
    static const char *const names[SWI_WORKER_NAMES] = {"sw-collector", "sw-reporter",
                                                        SWI_COURIER_NAME};
    for (int i = 0; blocked_signals & swi_signal_bit(SIGTERM) && i < SWI_WORKER_NAMES; i++)
        if (strcmp(name, names[i]) == 0)
            return i;
    return -1;
}

uint64_t swi_own_cpu(void)
{
    uint64_t total = 0;
    for (size_t i = 0; i < SWI_OWN_THREADS_MAX; i++) {
        int tid = __atomic_load_n(&own_tids[i], __ATOMIC_SEQ_CST);
        uint64_t clock = 0;
        if (tid)
            swi_clock_read(swi_thread_clock(tid, SWI_CPU_EXACT), &clock);
        total += clock;
    }
    return total;
}

bool swi_thread_is_starting(void)
{
    return __atomic_load_n(&starting, __ATOMIC_SEQ_CST) != 0;
}

void swi_threads_reset_after_fork(void)
{
    memset(own_tids, 0, sizeof own_tids);
    starting = 0;
}

static void close_listed_fd(void *listing_fd, int fd)
{
    if (fd != *(int *)listing_fd)
        swi_close(&fd);
}

/* For kernels before 5.9. The copies must go, or the host's pipes would never see EOF. */
static bool unshare_and_close(void)
{
    if (!swi_call_is_safe(SWI_CALL_UNSHARE) ||
        swi_sys(SYS_faccessat, AT_FDCWD, "/proc/thread-self/fd") < 0 ||
        swi_sys(SYS_unshare, CLONE_FILES) < 0)
        return false;
    swi_sys(SYS_close, 0); /* room for the listing, should the table be full */
    int listing = swi_open(AT_FDCWD, "/proc/thread-self/fd", O_RDONLY | O_DIRECTORY);
    swi_each_number(listing, close_listed_fd, &listing);
    swi_close(&listing);
    return true;
}

bool swi_thread_detach_fds(void)
{
    bool detached = (swi_call_is_safe(SWI_CALL_CLOSE_RANGE) &&
                     swi_sys(SWI_SYS_CLOSE_RANGE, 0, ~0U, CLOSE_RANGE_UNSHARE_FIRST) == 0) ||
                    unshare_and_close();
    /* Fill 0 to 2, so that a library's message to stderr cannot land in a file of ours. */
    for (int fd = 0; detached && fd <= 2; fd++)
        swi_open(AT_FDCWD, "/", O_PATH);
    return detached;
}
