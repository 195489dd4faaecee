/* Tries optional system calls in a throwaway child, because a seccomp filter may kill for them. */
#include "base/probe.h"

#include "base/proc.h"
#include "base/signals.h"

#include <sys/resource.h>
#include <sys/wait.h>

enum { PRCTL_SET_DUMPABLE = 4 };

/* Both are advice that any thread may read at any time, so relaxed order is enough. */
static unsigned fatal_calls;
static uint64_t filters_tried;

/* Each call gets arguments that make it fail, or do nothing, if it is allowed. */
static void make_call(enum swi_call call)
{
    static const long calls[SWI_CALL_COUNT][2] = {
        [SWI_CALL_PERF_EVENT_OPEN] = {SYS_perf_event_open, 0},
        [SWI_CALL_PROCESS_VM_READV] = {SYS_process_vm_readv, 0},
        [SWI_CALL_CLOSE_RANGE] = {SWI_SYS_CLOSE_RANGE, 1},
        [SWI_CALL_UNSHARE] = {SYS_unshare, 0},
        [SWI_CALL_TIMER_CREATE] = {SYS_timer_create, 1000},
        [SWI_CALL_MEMFD_CREATE] = {SYS_memfd_create, 0},
        [SWI_CALL_FSOPEN] = {SWI_SYS_FSOPEN, 0},
    };
    swi_sys(calls[call][0], calls[call][1]);
}

/* Reports each call that it survives by one byte on `fd`. */
static void run_child(unsigned first, int fd)
{
    /* No core file, and no crash collector behind a core_pattern pipe either. */
    const struct rlimit no_core = {0, 0};
    swi_sys(SYS_prlimit64, 0, RLIMIT_CORE, &no_core);
    swi_sys(SYS_prctl, PRCTL_SET_DUMPABLE, 0);
    for (unsigned call = first; call < SWI_CALL_COUNT; call++) {
        make_call((enum swi_call)call);
        swi_sys(SYS_write, fd, "", 1);
    }
    swi_sys(SYS_exit_group, 0);
}

/* How many calls from `first` on a child survives, or -1 if there can be no child. */
static long count_survived(unsigned first)
{
    int ends[2] = {-1, -1};
    if (swi_sys(SYS_pipe2, ends, O_CLOEXEC | O_NONBLOCK) < 0)
        return -1;
    /* With no exit signal, the host gets no SIGCHLD and its wait() does not see the child. The
     * memory is not shared: kernels before 5.16 kill all users of it along with the child. */
    long child = swi_sys(SYS_clone, 0);
    if (child == 0)
        run_child(first, ends[1]);
    long survived = -1;
    if (child > 0) {
        char marks[SWI_CALL_COUNT];
        swi_sys(SYS_wait4, child, 0, __WALL);
        survived = swi_sys(SYS_read, ends[0], marks, sizeof marks);
        survived = SWI_MAX(survived, 0);
    }
    swi_close(&ends[0]);
    swi_close(&ends[1]);
    return survived;
}

static unsigned find_fatal_calls(void)
{
    unsigned fatal = 0;
    for (unsigned next = 0; next < SWI_CALL_COUNT; next++) {
        long survived = count_survived(next);
        if (survived < 0)
            return fatal | ~0U << next; /* what cannot be tried is not risked */
        next += (unsigned)survived;
        fatal |= 1U << next;
    }
    return fatal;
}

bool swi_probe_covers(const struct swi_proc_status *status)
{
    return !status->seccomp ||
           status->seccomp_filters < __atomic_load_n(&filters_tried, __ATOMIC_RELAXED);
}

void swi_probe_calls(void)
{
    struct swi_proc_status status;
    if (swi_proc_read_status(AT_FDCWD, "/proc/thread-self/status", &status) < 0 ||
        swi_probe_covers(&status))
        return;
    /* The child must not run the host's handlers, for SIGSYS least of all. */
    uint64_t saved = swi_mask_signals(SIG_SETMASK, UINT64_MAX);
    __atomic_fetch_or(&fatal_calls, find_fatal_calls(), __ATOMIC_RELAXED);
    swi_mask_signals(SIG_SETMASK, saved);
    __atomic_store_n(&filters_tried, status.seccomp_filters + 1, __ATOMIC_RELAXED);
}

bool swi_call_is_safe(enum swi_call call)
{
    return !((__atomic_load_n(&fatal_calls, __ATOMIC_RELAXED) >> call) & 1);
}
