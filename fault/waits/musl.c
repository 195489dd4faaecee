/* Recognizes musl's mutexes. Its recursive, error-checking and robust ones record their owner. */
#include "fault/waits/locks.h"
#include "fault/waits/probes.h"

#include <errno.h>
#include <linux/futex.h>

struct musl_mutex {
    uint32_t type, word, waiters, unused[2], count;
    uint64_t previous, next; /* in the owner's list of the mutexes that record it */
};

enum { TYPE_RECORDS_OWNER = 7, TYPE_INHERIT = 8, TYPE_SHARED = 128, WAITERS_LIMIT = 1 << 22 };

struct swi_lock_wait swi_match_musl_mutex(const struct swi_proc_syscall *call,
                                          const struct swi_memory *memory)
{
    const uint32_t known_types = TYPE_RECORDS_OWNER | TYPE_INHERIT | TYPE_SHARED;
    struct swi_futex_wait wait;
    struct musl_mutex mutex;
    struct swi_lock_wait lock = {.kind = SWI_WAIT_MUTEX};
    if (!swi_as_futex_wait(call, &wait) || wait.address % 8 != offsetof(struct musl_mutex, word))
        return (struct swi_lock_wait){0};
    lock.address = wait.address - offsetof(struct musl_mutex, word);
    lock.timed = wait.timed;
    lock.shared = wait.shared;
    if (!swi_memory_read(memory, lock.address, &mutex, sizeof mutex) || mutex.type & ~known_types ||
        !(mutex.word & FUTEX_WAITERS) || wait.shared != ((mutex.type & TYPE_SHARED) != 0) ||
        wait.inherits != ((mutex.type & TYPE_INHERIT) != 0) ||
        (!wait.inherits &&
         (mutex.word != wait.value || !mutex.waiters || mutex.waiters >= WAITERS_LIMIT)))
        return (struct swi_lock_wait){0};
    uint32_t low_bits = mutex.word & FUTEX_TID_MASK;
    if (!(mutex.type & (TYPE_RECORDS_OWNER | TYPE_INHERIT)))
        return low_bits == EBUSY && !mutex.previous ? lock : (struct swi_lock_wait){0};
    /* The entry before it in that list must point back at it. */
    uint64_t link = 0;
    if (!swi_memory_read(memory, mutex.previous, &link, sizeof link) ||
        link != lock.address + offsetof(struct musl_mutex, next) || !swi_is_tid(low_bits))
        return (struct swi_lock_wait){0};
    lock.owner = (int)low_bits;
    return lock;
}

bool swi_probe_musl_mutex(const struct swi_wait_query *query, struct swi_wait *wait)
{
    struct swi_lock_wait lock = swi_match_musl_mutex(query->call, swi_query_memory(query));
    return lock.kind && swi_take_lock_wait(query, &lock, wait);
}
