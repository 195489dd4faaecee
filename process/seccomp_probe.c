/* Tries optional system calls in a throwaway child, because a seccomp filter may kill for them. */
#include "process/seccomp_probe.h"

#include "process/process.h"
#include "process/signals.h"

#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>

enum { PRCTL_SET_DUMPABLE = 4 };

static unsigned fatal_calls;
static unsigned untried_calls; /* by the last probe, which could have no child */
/* Stored last, with release order: whoever finds its filters covered also sees the calls. */
static uint64_t filters_tried;
static bool tried_unseen;
static bool found_filter;
static bool postponed; /* cleared with release order, once the answers are in */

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
        [SWI_CALL_PIPE2] = {SYS_pipe2, 0},
        [SWI_CALL_SETPRIORITY] = {SYS_setpriority, 1000},
        [SWI_CALL_STATX] = {SYS_statx, 0},
        [SWI_CALL_NETLINK_SOCKET] = {SYS_socket, AF_NETLINK},
    };
    swi_sys(calls[call][0], calls[call][1]);
}

static void run_child(volatile unsigned *next)
{
    /* No core file, and no crash collector behind a core_pattern pipe either. */
    const struct rlimit no_core = {0, 0};
    swi_sys(SYS_prlimit64, 0, RLIMIT_CORE, &no_core);
    swi_sys(SYS_prctl, PRCTL_SET_DUMPABLE, 0);
    for (; *next < SWI_CALL_COUNT; ++*next)
        make_call((enum swi_call) * next);
    swi_sys(SYS_exit_group, 0);
}

/* Moves *next past the calls that a child survives. Returns 0, or why there can be no child. */
static long try_calls(volatile unsigned *next)
{
    /* With no exit signal, the host gets no SIGCHLD and its wait() does not see the child. The
     * memory is not shared: kernels before 5.16 kill all users of it along with the child. */
    long child = swi_sys(SYS_clone, 0);
    if (child == 0)
        run_child(next);
    if (child > 0)
        swi_sys(SYS_wait4, child, 0, __WALL);
    return SWI_MIN(child, 0);
}

/* The child counts in a shared page, because there may be no descriptor left for a pipe. Returns
 * whether another try would give the same. */
static bool find_fatal_calls(void)
{
    long page = swi_sys(SYS_mmap, 0, sizeof(unsigned), PROT_READ | PROT_WRITE,
                        MAP_SHARED | MAP_ANONYMOUS, -1);
    long failure = SWI_MIN(page, 0);
    unsigned untried = ~0U;
    if (!failure) {
        volatile unsigned *next = (unsigned *)page;
        while (*next < SWI_CALL_COUNT && !(failure = try_calls(next)))
            __atomic_fetch_or(&fatal_calls, 1U << (*next)++, __ATOMIC_RELAXED);
        untried <<= *next;
        swi_sys(SYS_munmap, page, sizeof *next);
    }
    /* What cannot be tried is not risked. */
    __atomic_store_n(&untried_calls, untried, __ATOMIC_RELAXED);
    return failure != -EAGAIN && failure != -ENOMEM;
}

bool swi_probe_covers(const struct swi_proc_status *status)
{
    return !status->seccomp ||
           status->seccomp_filters < __atomic_load_n(&filters_tried, __ATOMIC_ACQUIRE);
}

bool swi_probe_is_postponed(void)
{
    return __atomic_load_n(&postponed, __ATOMIC_ACQUIRE);
}

static void probe(void)
{
    struct swi_proc_status status;
    char path[SWI_PROC_PATH_BYTES];
    int result =
        swi_proc_read_status(AT_FDCWD, swi_process_path(&swi_own_process, "status", path), &status);
    /* Where the read fails, as with no descriptor to spare, one try is made all the same. While
     * the probe is postponed each caller makes its own: /proc may have been there before, and
     * another thread's try may not be over. */
    bool unseen =
        result < 0 && !__atomic_load_n(&filters_tried, __ATOMIC_ACQUIRE) &&
        (swi_probe_is_postponed() ||
         (result != -ENOENT && !__atomic_exchange_n(&tried_unseen, true, __ATOMIC_RELAXED)));
    if (!unseen && (result < 0 || swi_probe_covers(&status)))
        return;
    __atomic_store_n(&found_filter, true, __ATOMIC_RELAXED);
    /* The child must not run the host's handlers, for SIGSYS least of all. */
    uint64_t saved = swi_mask_signals(SIG_SETMASK, UINT64_MAX);
    bool settled = find_fatal_calls();
    swi_mask_signals(SIG_SETMASK, saved);
    if (settled && !unseen)
        __atomic_store_n(&filters_tried, status.seccomp_filters + 1, __ATOMIC_RELEASE);
}

void swi_probe_calls(void)
{
    probe();
    __atomic_store_n(&postponed, false, __ATOMIC_RELEASE);
}

void swi_probe_postpone(void)
{
    __atomic_store_n(&postponed, true, __ATOMIC_RELAXED);
}

bool swi_probe_found_filter(void)
{
    if (swi_probe_is_postponed())
        swi_probe_calls();
    return __atomic_load_n(&found_filter, __ATOMIC_RELAXED);
}

bool swi_call_is_safe(enum swi_call call)
{
    if (swi_probe_is_postponed())
        swi_probe_calls();
    unsigned risky = __atomic_load_n(&fatal_calls, __ATOMIC_RELAXED) |
                     __atomic_load_n(&untried_calls, __ATOMIC_RELAXED);
    return !(risky >> call & 1);
}
