/* A lock of our own. Zeroed, it is free, which is how a forked child resets one. Never take it in
 * a signal handler without a deadline. */
#ifndef SWI_BASE_LOCK_H
#define SWI_BASE_LOCK_H

#include "base/clock.h"

struct swi_lock {
    uint32_t state; /* 0 free, 1 held, 2 held and perhaps waited for */
};

/* False if the deadline passed first. Acquire and release order what the lock guards. */
static inline bool swi_lock_until(struct swi_lock *lock, uint64_t deadline_ns)
{
    uint32_t expected = 0;
    if (__atomic_compare_exchange_n(&lock->state, &expected, 1, false, __ATOMIC_ACQUIRE,
                                    __ATOMIC_RELAXED))
        return true;
    while (__atomic_exchange_n(&lock->state, 2, __ATOMIC_ACQUIRE))
        if (!swi_futex_wait(&lock->state, 2, deadline_ns))
            return false;
    return true;
}

static inline void swi_lock(struct swi_lock *lock)
{
    swi_lock_until(lock, SWI_NEVER);
}

static inline void swi_unlock(struct swi_lock *lock)
{
    if (__atomic_exchange_n(&lock->state, 0, __ATOMIC_RELEASE) == 2)
        swi_futex_wake(&lock->state);
}

#endif
