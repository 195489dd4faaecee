/* Tells from a futex wait which lock a thread wants and who holds it. glibc and musl keep the
 * owner's tid in the lock, so this needs no interposition. Signal-safe. */
#ifndef SWI_FAULT_WAITS_LOCKS_H
#define SWI_FAULT_WAITS_LOCKS_H

#include "process/memory.h"
#include "process/proc.h"
#include "table/fault_record.h"

struct swi_wait_query;

struct swi_futex_wait {
    uint64_t address;
    uint32_t value;
    bool inherits; /* a priority-inheriting lock, whose word the kernel reads */
    bool shared;
    bool timed;
};

struct swi_lock_wait {
    enum swi_wait_kind kind;
    int owner; /* a tid; 0 where the lock records none */
    uint32_t readers;
    uint64_t address;
    bool timed;  /* it will give up by itself */
    bool shared; /* between processes, so the owner may be in another */
};

static inline bool swi_is_tid(uint32_t number)
{
    return number > 0 && number <= 1U << 22;
}

/* False if the call is no wait on a futex. */
bool swi_as_futex_wait(const struct swi_proc_syscall *call, struct swi_futex_wait *wait);

/* Pure, and reads no memory. False for a wait on 0, as most condition variables and semaphores of
 * idle threads make. */
bool swi_may_wait_for_lock(const struct swi_proc_syscall *call);

/* Pure. Every field of the lock must agree with the call; else the result is SWI_WAIT_OTHER. */
struct swi_lock_wait swi_match_lock(const struct swi_proc_syscall *call,
                                    const struct swi_memory *memory);
struct swi_lock_wait swi_match_musl_mutex(const struct swi_proc_syscall *call,
                                          const struct swi_memory *memory);

/* Whether glibc's own code made the call. A program's own futex may look like anything. */
bool swi_is_called_by_glibc(const struct swi_wait_query *query);

/* Fills in the wait and its holder. Returns true, for a probe to return in turn. */
bool swi_take_lock_wait(const struct swi_wait_query *query, const struct swi_lock_wait *lock,
                        struct swi_wait *wait);

#endif
