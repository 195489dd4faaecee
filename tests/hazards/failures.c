/* Starts the library again and again, with each system call and allocation failing in turn. Every
 * start must work or say why not; then a second must work; then nothing may be left. */
#include "tests/hazards/holdings.h"

#include <dlfcn.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stackwatch/stackwatch.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/uio.h>

/* Older kernel headers lack these, whose numbers are the same on every architecture. */
enum { CLONE3 = 435, CLOSE_RANGE = 436 };

static const struct {
    unsigned number;
    int error;
} fallible[] = {
    {SYS_mmap, ENOMEM},
    {SYS_mremap, ENOMEM},
    {SYS_mprotect, ENOMEM},
    {SYS_madvise, EINVAL},
    {SYS_openat, EMFILE},
    {SYS_read, EIO},
    {SYS_pread64, EIO},
    {SYS_write, ENOSPC},
    {SYS_readlinkat, ENOENT},
    {SYS_getdents64, EIO},
    {SYS_fstat, ENOMEM},
    {SYS_newfstatat, ENOMEM},
    {SYS_clone, EAGAIN},
    {CLONE3, EAGAIN},
    {SYS_pipe2, EMFILE},
    {SYS_perf_event_open, EPERM},
    {SYS_ioctl, EINVAL},
    {SYS_timer_create, EAGAIN},
    {SYS_timer_settime, EINVAL},
    {CLOSE_RANGE, ENOSYS},
    {SYS_unshare, EPERM},
    {SYS_memfd_create, ENOSYS},
    {SYS_ftruncate, EFBIG},
    {SYS_fcntl, EINVAL},
    {SYS_prctl, EINVAL},
    {SYS_sigaltstack, ENOMEM},
    {SYS_prlimit64, EPERM},
    {SYS_getcwd, ENOENT},
    {SYS_sched_getaffinity, EINVAL},
};
enum { FALLIBLE = sizeof fallible / sizeof *fallible };

/* Shared with the parent. */
static struct trial {
    long first, last; /* the calls that fail, counted from 1 */
    long calls;
    long failed_number; /* -1 for an allocation */
    long failed_clones;
    bool armed;
    bool refused;
    struct holdings clean;
} * trial;

static bool should_fail(long number)
{
    if (!trial || !__atomic_load_n(&trial->armed, __ATOMIC_SEQ_CST))
        return false;
    long call = __atomic_add_fetch(&trial->calls, 1, __ATOMIC_SEQ_CST);
    if (call == trial->first)
        trial->failed_number = number;
    bool fails = call >= trial->first && call <= trial->last;
    if (fails && (number == SYS_clone || number == CLONE3))
        __atomic_add_fetch(&trial->failed_clones, 1, __ATOMIC_SEQ_CST);
    return fails;
}

static bool libc_keeps_stacks; /* of threads whose clone failed */
static long kept_by_libc_kib;
static __typeof__(pthread_create) *libc_pthread_create;

static long stack_kib(const pthread_attr_t *attributes)
{
    size_t stack = 0;
    size_t guard = 0;
    CHECK(attributes && pthread_attr_getstacksize(attributes, &stack) == 0 &&
          pthread_attr_getguardsize(attributes, &guard) == 0);
    return (long)(stack + guard) / 1024;
}

// NOLINTBEGIN(*-reserved-identifier,cert-dcl*,readability-inconsistent-declaration-parameter-name)
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);

__attribute__((visibility("default"))) void *malloc(size_t size)
{
    return should_fail(-1) ? (errno = ENOMEM, NULL) : __libc_malloc(size);
}

__attribute__((visibility("default"))) void *calloc(size_t count, size_t size)
{
    return should_fail(-1) ? (errno = ENOMEM, NULL) : __libc_calloc(count, size);
}

__attribute__((visibility("default"))) int pthread_create(pthread_t *thread,
                                                          const pthread_attr_t *attributes,
                                                          void *(*run)(void *), void *argument)
{
    long failed_clones = __atomic_load_n(&trial->failed_clones, __ATOMIC_SEQ_CST);
    int code = libc_pthread_create(thread, attributes, run, argument);
    if (code && libc_keeps_stacks &&
        __atomic_load_n(&trial->failed_clones, __ATOMIC_SEQ_CST) != failed_clones)
        __atomic_add_fetch(&kept_by_libc_kib, stack_kib(attributes), __ATOMIC_SEQ_CST);
    return code;
}
// NOLINTEND(*-reserved-identifier,cert-dcl*,readability-inconsistent-declaration-parameter-name)

static void *do_nothing(void *unused)
{
    return unused;
}

/* glibc 2.43 leaves such a stack marked as in use, so it neither unmaps nor reuses it. This asks
 * the libc itself, in a child that may start no thread. */
static bool failed_clone_keeps_stack(void)
{
    int status = -1;
    pid_t child = fork();
    if (child == 0) {
        pthread_t thread;
        CHECK(setrlimit(RLIMIT_NPROC, &(struct rlimit){0, 0}) == 0);
        long before = holdings().mapped_kib;
        _exit(pthread_create(&thread, NULL, do_nothing, NULL) == EAGAIN &&
              holdings().mapped_kib > before + 64);
    }
    CHECK(waitpid(child, &status, 0) == child && WIFEXITED(status));
    return WEXITSTATUS(status) == 1;
}

static int ends[2];

/* On a thread without the filter, which is told of the listener through the pipe. */
static void *decide_calls(void *unused)
{
    int listener = -1;
    CHECK(read(ends[0], &listener, sizeof listener) > 0);
    for (;;) {
        struct seccomp_notif call = {0};
        if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &call) != 0)
            continue;
        struct seccomp_notif_resp answer = {call.id, .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE};
        for (size_t i = 0; i < FALLIBLE; i++)
            if (fallible[i].number == (unsigned)call.data.nr && should_fail(call.data.nr))
                answer = (struct seccomp_notif_resp){call.id, .error = -fallible[i].error};
        ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &answer);
    }
    return unused;
}

static void intercept_calls(void)
{
    struct sock_filter steps[FALLIBLE + 3] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
                                              [FALLIBLE + 1] =
                                                  BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
                                              BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF)};
    for (size_t i = 0; i < FALLIBLE; i++)
        steps[i + 1] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, fallible[i].number,
                                                    (uint8_t)(FALLIBLE - i), 0);
    const struct sock_fprog filter = {FALLIBLE + 3, steps};
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    int listener = (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
                                SECCOMP_FILTER_FLAG_NEW_LISTENER, &filter);
    need(listener >= 0, "a seccomp listener");
    CHECK(writev(ends[1], &(struct iovec){&listener, sizeof listener}, 1) > 0);
}

/* Returns whether all of it started. */
static bool start_and_stop(void)
{
    struct sw_sampler *first = NULL;
    struct sw_sampler *second = NULL;
    const struct sw_sampler_opts captured = {sizeof captured, .capture_path = "capture"};
    const struct sw_sampler_opts timed = {sizeof timed, .engine = SW_ENGINE_TIMER};
    errno = EDOM;
    int result = sw_sampler_create(&captured, &first);
    result = result ? result : sw_sampler_create(&timed, &second);
    result = result ? result
                    : sw_monitor_start(&(struct sw_monitor_opts){sizeof(struct sw_monitor_opts),
                                                                 .sampler = first});
    CHECK(errno == EDOM && result <= 0 && (result == 0 || strlen(sw_last_error()) > 20));
    __atomic_store_n(&trial->armed, false, __ATOMIC_SEQ_CST);
    sw_monitor_stop();
    sw_sampler_destroy(second);
    sw_sampler_destroy(first);
    sw_suspend();
    return result == 0;
}

static void start_with_failures(void)
{
    intercept_calls();
    __atomic_store_n(&trial->armed, true, __ATOMIC_SEQ_CST);
    trial->refused = !start_and_stop();
}

/* Without any filter, a start after a failed one would load libunwind, and so hold more. */
static void allow_every_call(void)
{
    struct sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){1, &allow}) == 0);
}

static void run_trial(void)
{
    pthread_t decider;
    alarm(60);
    CHECK(pipe(ends) == 0 && pthread_create(&decider, NULL, decide_calls, NULL) == 0);
    in_thread(start_with_failures, 0);
    allow_every_call();
    require(start_and_stop(), sw_last_error());
    if (!trial->first)
        trial->clean = holdings();
    struct holdings allowed = trial->clean;
    allowed.mapped_kib += kept_by_libc_kib;
    CHECK(holds_no_more(allowed));
}

static bool passes(long first, long last)
{
    *trial = (struct trial){first, last, .clean = trial->clean};
    int status = -1;
    pid_t child = fork();
    if (child == 0) {
        run_trial();
        _exit(0);
    }
    CHECK(waitpid(child, &status, 0) == child);
    need(status != 77 << 8, "failing system calls");
    if (status)
        (void)fprintf(stderr, "status %#x with calls %ld to %ld failing, first number %ld\n",
                      (unsigned)status, first, last, trial->failed_number);
    return !status;
}

/* failures once|onwards: whether calls go on failing after the first. */
int main(int argc, char **argv)
{
    CHECK(argc == 2);
    trial = mmap(NULL, sizeof *trial, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    libc_pthread_create = (__typeof__(pthread_create) *)dlsym(RTLD_NEXT, "pthread_create");
    CHECK(trial != MAP_FAILED && libc_pthread_create);
    libc_keeps_stacks = failed_clone_keeps_stack();
    CHECK(passes(0, 0) && !trial->refused);
    const long calls = trial->calls;
    long failed = 0;
    long refused = 0;
    const bool once = strcmp(argv[1], "once") == 0;
    for (long call = 1; call <= calls; call += once ? 1 : 3) {
        failed += !passes(call, once ? call : INT32_MAX);
        refused += trial->refused;
    }
    printf("%ld calls: %ld refusals, %ld failed trials\n", calls, refused, failed);
    return failed || !refused;
}
