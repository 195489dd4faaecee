/* Tells from a futex wait which lock a thread wants and who holds it. glibc keeps the owner's tid
 * in the lock, so this needs no interposition. With another libc nothing is recognized.
 * Signal-safe. */
#ifndef SWI_FAULT_WAITS_LOCKS_H
#define SWI_FAULT_WAITS_LOCKS_H

#include "process/memory.h"
#include "process/proc.h"
#include "symbolize/modules.h"

enum swi_lock_kind {
    SWI_LOCK_NONE,
    SWI_LOCK_MUTEX,
    SWI_LOCK_RWLOCK, /* with an owner if write-held; else with `readers` */
    SWI_LOCK_JOIN,
};

struct swi_lock_wait {
    enum swi_lock_kind kind;
    int owner; /* a tid, or 0 */
    uint32_t readers;
    uint64_t address;
    bool timed;  /* it will give up by itself */
    bool shared; /* between processes, so the owner may be in another */
};

/* Pure, and reads no memory. False for a wait on 0, as most condition variables and semaphores of
 * idle threads make. */
bool swi_may_wait_for_lock(const struct swi_proc_syscall *call);

/* Pure. Every field of the lock must agree with the call; else the result is SWI_LOCK_NONE. */
struct swi_lock_wait swi_match_lock(const struct swi_proc_syscall *call,
                                    const struct swi_memory *memory);

/* The same in this process, for calls that libc's own locking code made. A program's own futex
 * may look like anything. */
struct swi_lock_wait swi_identify_lock(const struct swi_proc_syscall *call,
                                       struct swi_modules *modules);

/* The wait graph has one edge from each thread: `next` gives the thread that one waits for without
 * a timeout, or 0. Returns the lowest tid of the cycle that `tid` is in or leads to, or 0. Pure. */
int swi_find_cycle(int tid, int (*next)(void *context, int tid), void *context);

#endif
