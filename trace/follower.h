/* Reads a trace's records: follows threads and processes, and hands on each finished call.
 * One thread uses it at a time. Signal-safe where it takes no stacks. */
#ifndef SWI_TRACE_FOLLOWER_H
#define SWI_TRACE_FOLLOWER_H

#include "trace/events.h"
#include "trace/pairer.h"
#include "trace/stacks.h"

struct swi_call_sink {
    void (*add)(void *context, const struct swi_traced_thread *thread,
                const struct swi_traced_call *call);
    /* The thread has turned out to be one of ours: take back its calls. May be NULL. */
    void (*retract)(void *context, const struct swi_traced_thread *thread);
    void *context;
    struct swi_profile *stacks; /* where stacks go, if the trace takes them */
};

struct swi_follower {
    struct swi_trace_events events;
    struct swi_pairer pairer;
    struct swi_stack_taker taker;
    struct swi_call_sink sink;
    enum swi_trace_stacks stacks;
    bool filtered; /* by system call */
    int own_pid;
    bool start_is_stuck;
    /* Futex calls on these bytes are the host's threads talking to ours, and are left out. */
    uint64_t quiet_start;
    uint64_t quiet_size;
    uint64_t burst_start_ns;
    unsigned burst_stacks;
};

/* Reads every record up to the present. */
void swi_follow(struct swi_follower *follower);

/* Learns a thread's name and code from /proc now, in case it ends before its records are read. */
void swi_follower_meet(struct swi_follower *follower, int pid, int tid);

#endif
