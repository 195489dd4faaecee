/* Watches an event loop as it is: a thread is idle inside poll and its kin, and at work outside. */
#undef _FORTIFY_SOURCE /* which would define these functions inline */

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

static uint32_t loop_deadline_ms; /* 0 until the rest is set */
static char wanted[512];          /* each ends with a NUL, and so does the list */
static pthread_key_t watch_key;

/* A preloaded library's variables can have fixed places, so using them never allocates. */
static __thread __attribute__((tls_model("initial-exec"))) struct {
    struct sw_watch *watch;
    unsigned calls;
} mine;

static void end_watch(void *watch)
{
    mine.watch = NULL;
    sw_watch_destroy(watch);
}

void swi_preload_watch_loops(uint32_t deadline_ms, const char *patterns)
{
    if (!deadline_ms || pthread_key_create(&watch_key, end_watch) != 0)
        return;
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

/* Marks the thread idle, and returns its watch if it has one. */
static struct sw_watch *go_idle(void)
{
    uint32_t deadline =
        swi_preload_is_running() ? __atomic_load_n(&loop_deadline_ms, __ATOMIC_ACQUIRE) : 0;
    /* A thread may be named late, so its name is read again, less and less often. */
    if (deadline && !mine.watch && (++mine.calls <= 16 || mine.calls % 256 == 0))
        consider_watching(deadline);
    if (mine.watch)
        sw_watch_end(mine.watch);
    return mine.watch;
}

#define SHIELDED(mask) swi_preload_wait_mask(mask, &(sigset_t){0})

/* Unwatched, a call that takes no mask is a tail call, and adds no frame. */
// NOLINTBEGIN(bugprone-macro-parentheses): the lists bring their own
#define IDLE_CALL(name, parameters, arguments)                                                     \
    SWI_EXPORT int name parameters;                                                                \
    SWI_NEXT(name)                                                                                 \
    int name parameters                                                                            \
    {                                                                                              \
        struct sw_watch *watch = go_idle();                                                        \
        if (!next_##name()) {                                                                      \
            errno = ENOSYS;                                                                        \
            return -1;                                                                             \
        }                                                                                          \
        if (!watch)                                                                                \
            return next_##name() arguments;                                                        \
        int result = next_##name() arguments;                                                      \
        sw_watch_begin(watch);                                                                     \
        return result;                                                                             \
    }
// NOLINTEND(bugprone-macro-parentheses)

// clang-format off
/* Not every libc declares them all, and those that do use reserved names. */
// NOLINTBEGIN(readability-*-declaration*)
IDLE_CALL(poll, (struct pollfd *fds, nfds_t count, int ms), (fds, count, ms))
IDLE_CALL(__poll_chk, (struct pollfd *fds, nfds_t count, int ms, size_t size),
          (fds, count, ms, size))
IDLE_CALL(ppoll,
          (struct pollfd *fds, nfds_t count, const struct timespec *time, const sigset_t *mask),
          (fds, count, time, SHIELDED(mask)))
IDLE_CALL(__ppoll_chk,
          (struct pollfd *fds, nfds_t count, const struct timespec *time, const sigset_t *mask,
           size_t size),
          (fds, count, time, SHIELDED(mask), size))
IDLE_CALL(select, (int count, fd_set *in, fd_set *out, fd_set *other, struct timeval *time),
          (count, in, out, other, time))
IDLE_CALL(pselect,
          (int count, fd_set *in, fd_set *out, fd_set *other, const struct timespec *time,
           const sigset_t *mask),
          (count, in, out, other, time, SHIELDED(mask)))
IDLE_CALL(epoll_wait, (int fd, struct epoll_event *events, int count, int ms),
          (fd, events, count, ms))
IDLE_CALL(epoll_pwait,
          (int fd, struct epoll_event *events, int count, int ms, const sigset_t *mask),
          (fd, events, count, ms, SHIELDED(mask)))
IDLE_CALL(epoll_pwait2,
          (int fd, struct epoll_event *events, int count, const struct timespec *time,
           const sigset_t *mask),
          (fd, events, count, time, SHIELDED(mask)))
// NOLINTEND(readability-*-declaration*)
// clang-format on
