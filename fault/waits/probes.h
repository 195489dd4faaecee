/* Finds out what a blocked thread waits for, by asking each probe of a table in turn. Signal-safe.
 */
#ifndef SWI_FAULT_WAITS_PROBES_H
#define SWI_FAULT_WAITS_PROBES_H

#include "process/tasks.h"
#include "symbolize/modules.h"
#include "table/profile.h"

struct swi_vm;
struct swi_waits_cache;

/* A blocked thread, and where to put what is found. */
struct swi_wait_query {
    struct swi_profile *profile;   /* gets the wait's strings, holders and descriptors */
    const struct swi_tasks *tasks; /* of the thread's process, which may not be ours */
    struct swi_modules *modules;
    int pid;
    int proc_tid;
    const struct swi_proc_syscall *call; /* its number is -1 if unknown */
    bool polling; /* for the deadlock poll, which asks only the probes that are cheap */
    char state;   /* as in /proc/PID/stat; 0 if unknown */
    struct swi_waits_cache *cache; /* tables of the whole host; may be NULL */
    bool following;                /* look for holders in other processes too */
    const struct swi_vm *vm;       /* the process's interpreter, or NULL. With one, also: */
    uint32_t stack;
    int own_tid; /* in the thread's own pid namespace */
};

/* Fills in *wait, and returns true, if it recognizes the wait. */
typedef bool swi_wait_probe(const struct swi_wait_query *query, struct swi_wait *wait);

swi_wait_probe swi_probe_vm_lock;
swi_wait_probe swi_probe_lock;
swi_wait_probe swi_probe_musl_mutex;
swi_wait_probe swi_probe_ownerless;
swi_wait_probe swi_probe_futex;
swi_wait_probe swi_probe_file_lock;
swi_wait_probe swi_probe_child;
swi_wait_probe swi_probe_open;
swi_wait_probe swi_probe_descriptors;

/* *wait starts zeroed. */
void swi_probe_wait(const struct swi_wait_query *query, struct swi_wait *wait);

/* For probes. */
static inline const struct swi_memory *swi_query_memory(const struct swi_wait_query *query)
{
    return &query->tasks->process.memory;
}

void swi_add_holder(const struct swi_wait_query *query, struct swi_wait *wait,
                    struct swi_holder holder);

#endif
