/* Tells an event loop's own waits from the others. */
#include "tools/preload/loop_finder.h"

/* How often a wait that never times out must be repeated to be taken for a loop. */
enum { STRAY_REPEATS = 2, NESTED_REPEATS = 16 };

enum { EVENTS_ON_STACK_MAX = 64 << 10, SMALL_FRAME = 128 };

static bool shares_descriptors(const struct swi_event_wait *loop, const struct swi_event_wait *wait)
{
    if (!loop->fd_count || !wait->fd_count)
        return loop->fd_count == wait->fd_count;
    /* A handler may wait for one of the loop's many clients. */
    if (!wait->is_epoll && wait->fd_count == 1 && loop->fd_count > 1)
        return false;
    for (unsigned i = 0; i < loop->fd_count; i++)
        for (unsigned j = 0; j < wait->fd_count; j++)
            if (loop->fds[i] == wait->fds[j])
                return true;
    return false;
}

static bool is_deeper(const struct swi_event_wait *loop, const struct swi_event_wait *wait)
{
    /* libuv has 12 KiB of events in the frame that waits, and runs its timers from the caller's. */
    bool has_large_frame = loop->is_epoll && loop->events_end - loop->sp < EVENTS_ON_STACK_MAX;
    bool is_blocking_call = !wait->is_epoll && wait->fd_count <= 2;
    return wait->sp < loop->sp ||
           (has_large_frame && is_blocking_call && wait->sp + SMALL_FRAME < loop->events_end);
}

/* One descriptor and a timeout is how a library reads or connects with a time limit, and a timeout
 * of zero is how it asks about a descriptor. */
static bool looks_like_a_loop(const struct swi_event_wait *wait)
{
    return wait->is_epoll || !wait->fd_count || wait->timeout == SWI_TIMEOUT_NONE ||
           (wait->timeout == SWI_TIMEOUT_FINITE && wait->fd_count > 1);
}

static enum swi_wait_role adopt(struct swi_loop_finder *finder, const struct swi_event_wait *wait)
{
    *finder = (struct swi_loop_finder){.loop = *wait};
    return SWI_ROLE_LOOP;
}

static void count_repeat(struct swi_loop_finder *finder, const struct swi_event_wait *wait)
{
    if (wait->sp == finder->other_sp && wait->caller == finder->other_caller)
        finder->other_repeats++;
    else
        *finder = (struct swi_loop_finder){finder->loop, wait->sp, wait->caller, 0, false};
}

enum swi_wait_role swi_loop_classify(struct swi_loop_finder *finder,
                                     const struct swi_event_wait *wait, bool (*is_open)(int fd))
{
    const struct swi_event_wait *loop = &finder->loop;
    if (wait->sp == loop->sp && wait->caller == loop->caller)
        return adopt(finder, wait);
    /* The outermost place is kept, since that is where a modal loop returns to. */
    if (loop->sp && shares_descriptors(loop, wait))
        return adopt(finder, wait->sp >= loop->sp ? wait : loop);
    count_repeat(finder, wait);
    /* What passed for a loop without descriptors may have been a sleep during start-up. */
    bool loop_goes_on =
        loop->fd_count ? is_open(loop->fds[0]) : !wait->is_epoll && wait->fd_count < 2;
    if (loop->sp && is_deeper(loop, wait) && loop_goes_on) {
        if (finder->other_idled || finder->other_repeats >= NESTED_REPEATS)
            return adopt(finder, wait);
        return finder->other_repeats ? SWI_ROLE_REPEATED : SWI_ROLE_NESTED;
    }
    if (looks_like_a_loop(wait) || finder->other_repeats >= STRAY_REPEATS)
        return adopt(finder, wait);
    finder->loop.sp = 0;
    return SWI_ROLE_STRAY;
}

enum swi_wait_role swi_loop_learn(struct swi_loop_finder *finder, const struct swi_event_wait *wait,
                                  enum swi_wait_role role, int result, bool was_long)
{
    bool timed_out = result == 0 && wait->timeout == SWI_TIMEOUT_FINITE;
    if (role == SWI_ROLE_LOOP)
        return role;
    finder->other_idled |= timed_out || was_long;
    return role == SWI_ROLE_STRAY && timed_out ? adopt(finder, wait) : role;
}
