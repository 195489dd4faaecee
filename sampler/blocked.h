/* The blocked-thread source: a snapshot from /proc and the stack, without waking the thread. */
#ifndef SWI_SAMPLER_BLOCKED_H
#define SWI_SAMPLER_BLOCKED_H

#include "process/tasks.h"
#include "unwind/unwind.h"

enum { SWI_STACK_COPY_MAX = 256 << 10 };

enum swi_look_result {
    SWI_LOOK_BLOCKED,
    SWI_LOOK_RUNNING, /* on a CPU, waiting for one, or never still for long enough */
    SWI_LOOK_DENIED,  /* /proc will not say; `error` has why */
    SWI_LOOK_GONE,
};

struct swi_blocked_look {
    /* In: swi_task_progress(), read just before. Out: the value at which the copy holds. */
    uint64_t cpu_clock;
    uint64_t stack_top; /* In: where the thread's stack ends, or 0 if unknown. */
    struct swi_proc_syscall call;
    struct swi_snapshot snapshot; /* It points back here, so unwind it before the look moves. */
    const struct swi_tasks *tasks;
    const struct swi_task *task;
    int error;
};

/* `buffer` has SWI_STACK_COPY_MAX bytes. Signal-safe. */
enum swi_look_result swi_look_at_blocked(const struct swi_tasks *tasks, const struct swi_task *task,
                                         void *buffer, struct swi_blocked_look *look);

/* How much to copy from `sp` on to reach a stack's known top; `otherwise` if sp is elsewhere. */
static inline size_t swi_bytes_to_top(uint64_t sp, uint64_t top, size_t limit, size_t otherwise)
{
    return sp < top && top - sp <= limit ? top - sp : otherwise;
}

#endif
