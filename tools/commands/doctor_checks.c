/* The attempts behind stackwatch doctor. */
#include "tools/commands/doctor_checks.h"

#include "base/clock.h"
#include "base/sys.h"
#include "perf/ring.h"
#include "process/own_threads.h"
#include "process/proc.h"
#include "process/seccomp_probe.h"
#include "sampler/budget.h"
#include "trace/tracefs.h"
#include "unwind/unwind.h"

#include <signal.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

enum { RING_BYTES = 64 << 10, STACK_COPY_BYTES = 8 << 10, LOOKS_MAX = 1000 };
#define PATIENCE_NS (200 * SWI_MS)

static int refused(struct swi_error *error, enum swi_call call, const char *name, long result)
{
    if (!swi_call_is_safe(call))
        return swi_fail(error, -EPERM, "a seccomp filter kills for %s, so it is never called",
                        name);
    return swi_fail(error, (int)result, "%s: %s", name, strerror((int)-result));
}

/* Uses CPU time until `fired` says so, or PATIENCE_NS of it have gone. */
static bool spin_until(bool (*fired)(void *context), void *context)
{
    uint64_t start = 0;
    uint64_t now = 0;
    swi_clock_read(CLOCK_THREAD_CPUTIME_ID, &start);
    while (!fired(context)) {
        for (volatile int i = 0; i < 100000; i++) {
        }
        if (!swi_clock_read(CLOCK_THREAD_CPUTIME_ID, &now) || now - start > PATIENCE_NS)
            return false;
    }
    return true;
}

static bool ring_has_records(void *ring)
{
    return swi_perf_ring_begin(ring);
}

static int try_perf(bool with_kernel, struct swi_error *error)
{
    struct perf_event_attr attr = {
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof attr,
        .config = PERF_COUNT_SW_TASK_CLOCK,
        .sample_period = SWI_MS,
        .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_STACK_USER,
        .sample_stack_user = STACK_COPY_BYTES,
        .exclude_kernel = !with_kernel,
        .exclude_hv = 1,
    };
    int fd = swi_perf_open(&attr, 0, -1);
    if (fd < 0)
        return refused(error, SWI_CALL_PERF_EVENT_OPEN, "perf_event_open", fd);
    struct swi_perf_ring ring;
    int result = swi_perf_ring_map(&ring, fd, RING_BYTES);
    close(fd);
    if (result)
        return swi_fail(error, result, "no ring can be mapped (%s): raise ulimit -l",
                        strerror(-result));
    bool fired = spin_until(ring_has_records, &ring);
    swi_perf_ring_unmap(&ring);
    return fired ? 0 : swi_fail(error, -ETIME, "an event opens, but takes no samples");
}

int swi_try_user_perf(struct swi_error *error)
{
    return try_perf(false, error);
}

int swi_try_kernel_perf(struct swi_error *error)
{
    return try_perf(true, error);
}

static bool take_signal(void *set)
{
    return sigtimedwait(set, NULL, &(struct timespec){0}) > 0;
}

int swi_try_cpu_timer(struct swi_error *error)
{
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGPROF};
    timer_t timer;
    struct swi_proc_status status;
    if (!swi_is_gvisor() && swi_proc_read_status(AT_FDCWD, "/proc/self/status", &status) == 0 &&
        !swi_timer_fits(status.queued_signals, status.queue_limit))
        return swi_fail(error, -EAGAIN, "none is left, since the program keeps half of ulimit -i");
    if (!swi_call_is_safe(SWI_CALL_TIMER_CREATE) ||
        timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &timer))
        return refused(error, SWI_CALL_TIMER_CREATE, "timer_create", -errno);
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGPROF);
    pthread_sigmask(SIG_BLOCK, &set, NULL); /* for good: the signal may yet come late */
    timer_settime(timer, 0, &(struct itimerspec){.it_value = swi_timespec(SWI_MS)}, NULL);
    bool fired = spin_until(take_signal, &set);
    timer_delete(timer);
    return fired ? 0 : swi_fail(error, -ETIME, "a timer is created, but never fires");
}

/* Runs `trial` on a second thread while this one blocks, and returns the int that it sets. */
static int on_other_thread(void (*trial)(void *result), struct swi_error *error)
{
    int result = 0;
    struct swi_own_thread thread = {.name = "sw-doctor", .run = trial, .argument = &result};
    int failure = swi_thread_start(&thread, error);
    if (failure)
        return failure;
    swi_thread_join(&thread);
    return result;
}

static void look_at_main_thread(void *result)
{
    char text[256];
    struct swi_proc_syscall call;
    for (int look = 0; look < LOOKS_MAX; look++) {
        long size = swi_read_file(AT_FDCWD, "/proc/self/syscall", text, sizeof text);
        *(int *)result = size < 0 ? (int)size : -ENODATA;
        if (size < 0 || !swi_proc_parse_syscall(swi_cursor(text, (size_t)size), &call))
            return;
        if (!call.running && call.sp && call.pc) {
            *(int *)result = 0;
            return;
        }
        swi_sleep_until(swi_now() + SWI_MS);
    }
}

int swi_try_blocked_thread(struct swi_error *error)
{
    int result = on_other_thread(look_at_main_thread, error);
    return result ? swi_fail(error, result, "/proc/self/task/TID/syscall: %s", strerror(-result))
                  : 0;
}

int swi_try_memory_read(struct swi_error *error)
{
    char from = 1;
    char to = 0;
    long result = -EPERM;
    if (swi_call_is_safe(SWI_CALL_PROCESS_VM_READV))
        result = swi_sys(SYS_process_vm_readv, swi_gettid(), (&(struct iovec){&to, 1}), 1,
                         (&(struct iovec){&from, 1}), 1, 0);
    return result == 1 ? 0 : refused(error, SWI_CALL_PROCESS_VM_READV, "process_vm_readv", result);
}

int swi_try_dump_page(struct swi_error *error)
{
    long fd = swi_call_is_safe(SWI_CALL_MEMFD_CREATE) ? swi_sys(SYS_memfd_create, "sw-doctor", 0)
                                                      : -EPERM;
    if (fd < 0)
        return refused(error, SWI_CALL_MEMFD_CREATE, "memfd_create", fd);
    close((int)fd);
    return 0;
}

static void detach_descriptors(void *result)
{
    *(int *)result = swi_thread_detach_fds() ? 0 : -EPERM;
}

int swi_try_private_descriptors(struct swi_error *error)
{
    int result = on_other_thread(detach_descriptors, error);
    return result ? swi_fail(error, result, "a thread cannot have a descriptor table of its own")
                  : 0;
}

int swi_try_tracepoints(struct swi_error *error)
{
    struct swi_syscall_layout enter;
    struct swi_syscall_layout leave;
    int result = swi_read_syscall_layouts(&enter, &leave, NULL);
    if (result)
        return swi_fail(error, result, "tracefs: %s", strerror(-result));
    struct perf_event_attr attr = {.type = PERF_TYPE_TRACEPOINT,
                                   .size = sizeof attr,
                                   .config = enter.id,
                                   .sample_type = PERF_SAMPLE_RAW};
    int fd = swi_perf_open(&attr, 0, -1);
    if (fd < 0)
        return refused(error, SWI_CALL_PERF_EVENT_OPEN, "perf_event_open", fd);
    close(fd);
    return 0;
}

int swi_try_libunwind(struct swi_error *error)
{
    if (swi_probe_found_filter())
        return swi_fail(error, -EPERM, "not used under a seccomp filter, which may kill for it");
    return swi_libunwind_load(error);
}
