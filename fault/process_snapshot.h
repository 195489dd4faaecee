/* What every thread is doing at this moment, and whom it waits for. It is taken with tools of its
 * own, so it works while the collector is stuck or absent. Signal-safe on the terms of
 * symbolize/symbols.h. */
#ifndef SWI_FAULT_PROCESS_SNAPSHOT_H
#define SWI_FAULT_PROCESS_SNAPSHOT_H

#include "fault/event.h"
#include "fault/waits/locks.h"
#include "symbolize/symbols.h"
#include "table/profile.h"

struct swi_actor {
    int tid;
    int proc_tid;
    char name[SWI_THREAD_NAME_BYTES];
    bool blocked;
    bool stack_is_sample; /* it runs, so its stack is its latest sample's */
    uint32_t thread;      /* these four are ids in the profile, or 0 */
    uint32_t stack;
    uint32_t lock_name;
    uint32_t doing; /* "in read() on pipe:[4711] (fd 3)", for a wait that is not for a lock */
    struct swi_proc_syscall call; /* number -1 if unknown */
    struct swi_lock_wait lock;
    /* Where a crashed thread's stack was cut: its outermost frames as a stack, and its depth. */
    uint32_t origin;
    size_t depth;
};

struct swi_scene {
    SWI_VEC(struct swi_actor) actors; /* by rising tid */
};

/* Adds the stacks to `profile`, unnamed. What cannot be had is left out. */
void swi_scene_take(struct swi_scene *scene, struct swi_profile *profile,
                    const struct swi_fault_event *fault, struct swi_symbolizer *symbolizer);

/* NULL if there is no such thread. */
struct swi_actor *swi_scene_find(const struct swi_scene *scene, int tid);

/* The lowest tid of the cycle that this thread is in or waits for, or 0. */
int swi_scene_cycle(const struct swi_scene *scene, int tid);

enum { SWI_CHAIN_MAX = 16 };

/* Lists the thread, the owner of what it waits for, and so on, each once. Returns how many. */
size_t swi_scene_chain(const struct swi_scene *scene, int tid,
                       struct swi_actor *chain[SWI_CHAIN_MAX]);

#endif
