/* Tells an event loop's own waits from a stray wait, and from a wait inside the loop's work. Pure.
 *
 * A wait is nested if it lies deeper in the stack than the loop's and is for other descriptors.
 * A modal loop waits for the loop's descriptors, and a second loop waits again and again. Where the
 * signs disagree the wait counts as idle, because a false alarm is worse than a miss. */
#ifndef SWI_TOOLS_PRELOAD_LOOP_FINDER_H
#define SWI_TOOLS_PRELOAD_LOOP_FINDER_H

#include "base/util.h"

enum swi_timeout { SWI_TIMEOUT_ZERO, SWI_TIMEOUT_FINITE, SWI_TIMEOUT_NONE };

enum { SWI_WAIT_FDS_KEPT = 8 };

/* One call of poll or its kin. */
struct swi_event_wait {
    uintptr_t sp;
    uintptr_t caller;
    uintptr_t events_end; /* of epoll_wait's array */
    enum swi_timeout timeout;
    bool is_epoll;
    unsigned fd_count; /* up to SWI_WAIT_FDS_KEPT; for epoll, its own descriptor */
    int fds[SWI_WAIT_FDS_KEPT];
};

/* A thread's. Zeroed, it knows no loop. */
struct swi_loop_finder {
    struct swi_event_wait loop; /* its sp is 0 without one */
    /* The last wait, if that was not the loop's: */
    uintptr_t other_sp;
    uintptr_t other_caller;
    unsigned other_repeats;
    bool other_idled; /* it has timed out, or outlasted the deadline */
};

enum swi_wait_role {
    SWI_ROLE_LOOP,     /* idle, and work follows */
    SWI_ROLE_STRAY,    /* there is no loop, so neither it nor what follows has a deadline */
    SWI_ROLE_NESTED,   /* part of the loop's work */
    SWI_ROLE_REPEATED, /* nested, but the last one has returned, which is progress */
};

/* Whether the wait is at the loop's own place. Then its descriptors need not be known. */
static inline bool swi_is_loops_place(const struct swi_loop_finder *finder,
                                      const struct swi_event_wait *wait)
{
    return wait->sp == finder->loop.sp && wait->caller == finder->loop.caller && !finder->other_sp;
}

/* Before the wait. `is_open` says whether a descriptor is open. */
enum swi_wait_role swi_loop_classify(struct swi_loop_finder *finder,
                                     const struct swi_event_wait *wait, bool (*is_open)(int fd));

/* After it, with its result. Returns the role that it turns out to have had. */
enum swi_wait_role swi_loop_learn(struct swi_loop_finder *finder, const struct swi_event_wait *wait,
                                  enum swi_wait_role role, int result, bool was_long);

#endif
