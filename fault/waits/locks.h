/* Tells from a futex wait which lock a thread wants and who holds it. glibc keeps the owner's tid
 * in the lock, so this needs no interposition. With another libc nothing is recognized.
 * Signal-safe. */
#ifndef SWI_FAULT_WAITS_LOCKS_H
#define SWI_FAULT_WAITS_LOCKS_H

#include "process/memory.h"
#include "process/proc.h"
#include "table/fault_record.h"

struct swi_lock_wait {
    enum swi_wait_kind kind;
    int owner; /* a tid; 0 for an rwlock that only readers hold */
    uint32_t readers;
    uint64_t address;
    bool timed;  /* it will give up by itself */
    bool shared; /* between processes, so the owner may be in another */
};

/* Pure, and reads no memory. False for a wait on 0, as most condition variables and semaphores of
 * idle threads make. */
bool swi_may_wait_for_lock(const struct swi_proc_syscall *call);

/* Pure. Every field of the lock must agree with the call; else the result is SWI_WAIT_OTHER. */
struct swi_lock_wait swi_match_lock(const struct swi_proc_syscall *call,
                                    const struct swi_memory *memory);

#endif
