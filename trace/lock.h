/* A lock that can be waited for under a deadline, which a pthread mutex cannot from a signal
 * handler. A zeroed one is free. Signal-safe. */
#ifndef SWI_TRACE_LOCK_H
#define SWI_TRACE_LOCK_H

#include "base/clock.h"

struct swi_lock {
    uint32_t state;
};

enum { SWI_LOCK_FREE, SWI_LOCK_HELD, SWI_LOCK_WANTED };

/* False if the deadline (by swi_now(), or SWI_NEVER) came first. */
static inline bool swi_lock(struct swi_lock *lock, uint64_t deadline_ns)
{
    uint32_t expected = SWI_LOCK_FREE;
    if (__atomic_compare_exchange_n(&lock->state, &expected, SWI_LOCK_HELD, false, __ATOMIC_ACQUIRE,
                                    __ATOMIC_RELAXED))
        return true;
    while (__atomic_exchange_n(&lock->state, SWI_LOCK_WANTED, __ATOMIC_ACQUIRE) != SWI_LOCK_FREE)
        if (!swi_futex_wait(&lock->state, SWI_LOCK_WANTED, deadline_ns))
            return false;
    return true;
}

static inline void swi_unlock(struct swi_lock *lock)
{
    if (__atomic_exchange_n(&lock->state, SWI_LOCK_FREE, __ATOMIC_RELEASE) == SWI_LOCK_WANTED)
        swi_futex_wake(&lock->state);
}

#endif
