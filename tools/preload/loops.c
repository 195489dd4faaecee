/* Watches an event loop as it is: a thread is idle in the loop's own call of poll or its kin, and
 * at work outside it. */
#undef _FORTIFY_SOURCE /* which would define these functions inline */

#include "base/sys.h"
#include "tools/preload/loop_finder.h"
#include "tools/preload/preload.h"

#include <errno.h>
#include <fnmatch.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stackwatch/stackwatch.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/select.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The loop's descriptors change now and then, and reading them takes a few system calls. */
enum { RECHECK_TURNS = 32 };

static uint32_t loop_deadline_ms; /* 0 until the rest is set */
static char wanted[512];          /* each ends with a NUL, and so does the list */
static pthread_key_t watch_key;

/* A preloaded library's variables can have fixed places, so using them never allocates. */
static __thread __attribute__((tls_model("initial-exec"))) struct {
    struct sw_watch *watch;
    unsigned calls;
    unsigned turns;
    struct swi_loop_finder finder;
} mine;

static void end_watch(void *watch)
{
    mine.watch = NULL;
    sw_watch_destroy(watch);
}

/* The parent's loop is not running in a child, however deep in its work the fork was. */
static void reset_after_fork(void)
{
    mine.finder = (struct swi_loop_finder){0};
}

void swi_preload_watch_loops(uint32_t deadline_ms, const char *patterns)
{
    if (!deadline_ms || pthread_key_create(&watch_key, end_watch) != 0)
        return;
    pthread_atfork(NULL, NULL, reset_after_fork);
    if (patterns && strlen(patterns) + 2 > sizeof wanted)
        swi_preload_warn("STACKWATCH_HANG_THREADS is ignored, since it is too long", patterns);
    else
        for (size_t from = 0, to = 0; patterns && patterns[from]; from++)
            if (patterns[from] != ',' || (to && wanted[to - 1]))
                wanted[to++] = (char)(patterns[from] == ',' ? 0 : patterns[from]);
    __atomic_store_n(&loop_deadline_ms, deadline_ms, __ATOMIC_RELEASE);
}

static bool is_wanted(char name[16])
{
    if (syscall(SYS_gettid) == getpid())
        return true;
    if (!wanted[0] || prctl(PR_GET_NAME, name) != 0)
        return false;
    for (const char *pattern = wanted; *pattern; pattern += strlen(pattern) + 1)
        if (fnmatch(pattern, name, 0) == 0)
            return true;
    return false;
}

static __attribute__((noinline)) void consider_watching(uint32_t deadline)
{
    int saved_errno = errno;
    char name[16] = "main";
    if (!swi_preload_is_bare_child() && is_wanted(name) &&
        sw_watch_create(name, deadline, &mine.watch) == 0)
        pthread_setspecific(watch_key, mine.watch);
    errno = saved_errno;
}

static bool is_watched(void)
{
    uint32_t deadline =
        swi_preload_is_running() ? __atomic_load_n(&loop_deadline_ms, __ATOMIC_ACQUIRE) : 0;
    /* A thread may be named late, so its name is read again, less and less often. */
    if (deadline && !mine.watch && (++mine.calls <= 16 || mine.calls % 256 == 0))
        consider_watching(deadline);
    return mine.watch != NULL;
}

/* What a call waits for, as the program gave it. Any of the pointers may be bad. */
struct call {
    struct swi_event_wait wait;
    enum swi_wait_role role;
    bool is_usual; /* it is at the place of the loop, whose descriptors are known */
    const struct pollfd *list;
    const fd_set *sets[2];
    size_t count;
    uint64_t began_ns; /* of a wait that is not the loop's */
    const void *time;  /* a timespec or a timeval */
};

/* The kernel reads the set before it looks at `how`, so this changes nothing. */
static bool is_readable(const void *start, size_t size)
{
    const int bad_how = -1;
    const size_t word = sizeof(uint64_t);
    return start && size && swi_sys(SYS_rt_sigprocmask, bad_how, start, 0, word) == -EINVAL &&
           swi_sys(SYS_rt_sigprocmask, bad_how, (uintptr_t)start + size - word, 0, word) == -EINVAL;
}

static void add_fd(struct swi_event_wait *wait, int fd)
{
    if (fd >= 0 && wait->fd_count < SWI_WAIT_FDS_KEPT &&
        (!wait->fd_count || wait->fds[wait->fd_count - 1] != fd))
        wait->fds[wait->fd_count++] = fd;
}

static void read_descriptors(struct call *call)
{
    const size_t bits = 8 * sizeof(uint64_t);
    size_t listed = SWI_MIN(call->count, (size_t)SWI_WAIT_FDS_KEPT);
    if (call->list && is_readable(call->list, listed * sizeof *call->list))
        for (size_t i = 0; i < listed; i++)
            add_fd(&call->wait, call->list[i].fd);
    size_t words = (SWI_MIN(call->count, (size_t)FD_SETSIZE) + bits - 1) / bits;
    for (size_t i = 0; i < SWI_COUNT_OF(call->sets); i++) {
        const uint64_t *set = (const uint64_t *)call->sets[i];
        if (set && is_readable(set, words * sizeof *set))
            for (size_t fd = 0; fd < SWI_MIN(call->count, (size_t)FD_SETSIZE); fd++)
                if (set[fd / bits] >> fd % bits & 1)
                    add_fd(&call->wait, (int)fd);
    }
}

static bool is_open(int fd)
{
    return swi_sys(SYS_fcntl, fd, F_GETFD) >= 0;
}

static void tell_of_loop(void)
{
    const struct swi_event_wait *loop = &mine.finder.loop;
    sw_watch_infer(mine.watch, loop->fd_count ? loop->fds[0] : -1);
}

static __attribute__((noinline)) void classify(struct call *call)
{
    const long *time = call->time;
    if (time)
        call->wait.timeout = is_readable(time, 2 * sizeof *time) && (time[0] || time[1])
                                 ? SWI_TIMEOUT_FINITE
                                 : SWI_TIMEOUT_ZERO;
    read_descriptors(call);
    call->role = swi_loop_classify(&mine.finder, &call->wait, is_open);
}

static void before_wait(struct call *call)
{
    call->is_usual = swi_is_loops_place(&mine.finder, &call->wait) && ++mine.turns % RECHECK_TURNS;
    if (!call->is_usual)
        classify(call);
    if (call->role != SWI_ROLE_LOOP)
        call->began_ns = sw_now();
    if (call->role == SWI_ROLE_LOOP || call->role == SWI_ROLE_STRAY)
        sw_watch_end(mine.watch);
    else if (call->role == SWI_ROLE_REPEATED)
        sw_watch_beat(mine.watch);
}

static void after_wait(const struct call *call, int result)
{
    bool was_long = call->began_ns && sw_now() - call->began_ns > loop_deadline_ms * SWI_MS;
    if (swi_loop_learn(&mine.finder, &call->wait, call->role, result, was_long) != SWI_ROLE_LOOP)
        return;
    if (!call->is_usual)
        tell_of_loop();
    sw_watch_begin(mine.watch);
}

static enum swi_timeout timeout_of(int ms)
{
    return ms < 0 ? SWI_TIMEOUT_NONE : ms ? SWI_TIMEOUT_FINITE : SWI_TIMEOUT_ZERO;
}

/* These fill in a struct call. */
#define MS(ms) .wait.timeout = timeout_of(ms)
#define TIME(pointer) .wait.timeout = SWI_TIMEOUT_NONE, .time = (pointer)
#define LIST .list = fds, .count = count
#define SETS .sets = {in, out}, .count = (size_t)SWI_MAX(count, 0)
#define EPOLL                                                                                      \
    .wait.is_epoll = true, .wait.fd_count = 1, .wait.fds = {fd},                                   \
    .wait.events_end = (uintptr_t)events + (size_t)count * sizeof *events

#define SHIELDED(mask) swi_preload_wait_mask(mask, &(sigset_t){0})

/* Unwatched, a call that takes no mask is a tail call, and adds no frame. */
// NOLINTBEGIN(bugprone-macro-parentheses): the lists bring their own
#define IDLE_CALL(name, parameters, arguments, ...)                                                \
    SWI_EXPORT int name parameters;                                                                \
    SWI_NEXT(name)                                                                                 \
    int name parameters                                                                            \
    {                                                                                              \
        if (!next_##name()) {                                                                      \
            errno = ENOSYS;                                                                        \
            return -1;                                                                             \
        }                                                                                          \
        if (!is_watched())                                                                         \
            return next_##name() arguments;                                                        \
        struct call call = {.wait.sp = (uintptr_t)__builtin_dwarf_cfa(),                           \
                            .wait.caller = (uintptr_t)__builtin_return_address(0),                 \
                            __VA_ARGS__};                                                          \
        before_wait(&call);                                                                        \
        int result = next_##name() arguments;                                                      \
        after_wait(&call, result);                                                                 \
        return result;                                                                             \
    }
// NOLINTEND(bugprone-macro-parentheses)

// clang-format off
/* Not every libc declares them all, and those that do use reserved names. */
// NOLINTBEGIN(readability-*-declaration*)
IDLE_CALL(poll, (struct pollfd *fds, nfds_t count, int ms), (fds, count, ms), LIST, MS(ms))
IDLE_CALL(__poll_chk, (struct pollfd *fds, nfds_t count, int ms, size_t size),
          (fds, count, ms, size), LIST, MS(ms))
IDLE_CALL(ppoll,
          (struct pollfd *fds, nfds_t count, const struct timespec *time, const sigset_t *mask),
          (fds, count, time, SHIELDED(mask)), LIST, TIME(time))
IDLE_CALL(__ppoll_chk,
          (struct pollfd *fds, nfds_t count, const struct timespec *time, const sigset_t *mask,
           size_t size),
          (fds, count, time, SHIELDED(mask), size), LIST, TIME(time))
IDLE_CALL(select, (int count, fd_set *in, fd_set *out, fd_set *other, struct timeval *time),
          (count, in, out, other, time), SETS, TIME(time))
IDLE_CALL(pselect,
          (int count, fd_set *in, fd_set *out, fd_set *other, const struct timespec *time,
           const sigset_t *mask),
          (count, in, out, other, time, SHIELDED(mask)), SETS, TIME(time))
IDLE_CALL(epoll_wait, (int fd, struct epoll_event *events, int count, int ms),
          (fd, events, count, ms), EPOLL, MS(ms))
IDLE_CALL(epoll_pwait,
          (int fd, struct epoll_event *events, int count, int ms, const sigset_t *mask),
          (fd, events, count, ms, SHIELDED(mask)), EPOLL, MS(ms))
IDLE_CALL(epoll_pwait2,
          (int fd, struct epoll_event *events, int count, const struct timespec *time,
           const sigset_t *mask),
          (fd, events, count, time, SHIELDED(mask)), EPOLL, TIME(time))
// NOLINTEND(readability-*-declaration*)
// clang-format on
