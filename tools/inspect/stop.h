/* Stops a running thread of another process for an instant, with ptrace. The calling thread must
 * end soon after its last use of this: only that lets go of a thread that has never stopped. */
#ifndef SWI_TOOLS_INSPECT_STOP_H
#define SWI_TOOLS_INSPECT_STOP_H

#include "fault/process_reader.h"

/* What a thread has done so far. A zeroed one is unknown. */
struct swi_thread_counters {
    uint64_t sleeps;
    uint64_t user_ticks, system_ticks;
    uint64_t io_calls, io_bytes;
    bool is_known, has_io;
};

struct swi_stopper {
    struct swi_thread_counters before;
    uint64_t stops;   /* the kernel counts each as a sleep */
    bool is_attached; /* it has been told to stop, and has not done so yet */
    bool moves_much;  /* it has made long reads or writes, so the next may begin at any time */
    int error;        /* ptrace's errno; no more is tried after one */
};

/* Whether its calls since `before` have moved more, on average, than a stop is sure to leave whole.
 * Without a known `before` that is its whole life, in which loading files must not count. Pure. */
bool swi_has_long_transfers(const struct swi_thread_counters *before,
                            const struct swi_thread_counters *now);

/* A stop acts on a system call as a signal does: it ends a wait, and cuts a long read or write
 * short. So it is for a thread that has lately been computing, and has not slept. Pure. */
bool swi_is_safe_to_stop(const struct swi_thread_counters *before,
                         const struct swi_thread_counters *now);

/* Stops the thread, whatever it is doing, and lets it go again. Returns its stack, or 0. */
uint32_t swi_stop_thread(struct swi_stopper *stopper, struct swi_process_reader *reader,
                         const struct swi_task *task);

/* Call it at intervals. Returns the thread's stack, or 0 if this was not the time to stop it. */
uint32_t swi_stop_for_stack(struct swi_stopper *stopper, struct swi_process_reader *reader,
                            const struct swi_task *task);

#endif
