/* The last system calls of each thread of this process, present and future, for fault logs.
 * There is one such trace in a process. It takes no stacks. Its memory is fixed: a ring of 512 KiB
 * for each CPU, and under 1 KiB for each thread. */
#ifndef SWI_TRACE_RECENT_H
#define SWI_TRACE_RECENT_H

#include "base/error.h"
#include "trace/syscalls.h"

enum { SWI_RECENT_CALLS = 16 };

struct swi_recent_call {
    char name[SWI_SYSCALL_NAME_BYTES]; /* as strace spells it, like the rest of a fault log */
    uint64_t start_ns;                 /* by swi_now() */
    uint64_t duration_ns;              /* of the call in flight: so far */
    int64_t result;                    /* a negative errno on failure; 0 for the call in flight */
};

struct swi_recent_calls {
    struct swi_recent_call finished[SWI_RECENT_CALLS]; /* oldest first */
    size_t count;
    bool has_in_flight; /* false too for a call that began before the trace */
    struct swi_recent_call in_flight;
    /* Records of some thread were lost since the first call given: later calls may be missing, and
     * the one in flight may have returned. */
    bool incomplete;
};

/* Starts three threads of ours, which end by themselves once the host has none left. Does nothing
 * if it runs already. Not signal-safe. Returns 0 or a negative errno: -EACCES without privilege,
 * and the error says what would grant it. */
int swi_recent_start(struct swi_error *error);

/* Always safe to call. Not signal-safe. */
void swi_recent_stop(void);

/* Ends its threads, and starts them again if it had been running. It stays off if the privilege has
 * gone meanwhile. Not signal-safe. */
void swi_recent_pause(void);
void swi_recent_resume(void);

/* For a forked child, which has no trace and may start its own. Signal-safe. */
void swi_recent_reset_after_fork(void);

/* A thread's calls up to this moment. For its own thread, a crash handler should ask before it
 * makes calls that would push out the host's. Any thread may call it; it reads the rings itself,
 * so it works while our threads are stuck. Signal-safe, in 8 KiB of stack. Returns 0, -ENODEV if
 * the trace is not running, or -ETIMEDOUT if it stayed busy until the deadline (by swi_now()).
 * While a thread of ours is stuck in its start, it may overrun that once, by 100 ms. */
int swi_recent_get(int tid, uint64_t deadline_ns, struct swi_recent_calls *calls);

#endif
