/* One look at one thread: its state, its stack and its wait. Signal-safe. */
#ifndef SWI_FAULT_THREAD_SNAPSHOT_H
#define SWI_FAULT_THREAD_SNAPSHOT_H

#include "fault/process_reader.h"
#include "fault/waits/probes.h"

/* What is known of a thread while its record is being collected, and is not stored. */
struct swi_thread_look {
    struct swi_process_reader *reader;
    struct swi_task task;
    struct swi_proc_stat stat;
    struct swi_proc_syscall call; /* its number is -1 if unknown */
    uint64_t progress;            /* swi_task_progress() at the look */
    uint32_t stack;               /* of a thread that was blocked */
};

/* `look` has its first three members set. `regs` are those of a thread that waits in its signal
 * handler, and NULL for any other. */
void swi_snapshot_thread(struct swi_thread_look *look, const struct swi_regs *regs,
                         struct swi_waits_cache *cache, struct swi_thread_state *thread);

struct swi_wait_query swi_query_of(const struct swi_thread_look *look,
                                   struct swi_waits_cache *cache);

/* Whether a thread that was blocked at the look has been woken since. */
bool swi_thread_has_moved(const struct swi_thread_look *look);

/* Tries until the deadline to get the stack of another process's running thread, from a perf event
 * or by finding it blocked. Neither disturbs it. */
void swi_catch_running_thread(struct swi_thread_look *look, struct swi_thread_state *thread,
                              uint64_t deadline_ns);

#endif
