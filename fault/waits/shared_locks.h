/* Finds the owner of a process-shared mutex or rwlock. Signal-safe. */
#ifndef SWI_FAULT_WAITS_SHARED_LOCKS_H
#define SWI_FAULT_WAITS_SHARED_LOCKS_H

#include "fault/waits/holders.h"

/* The wait's holder has the number that was in the lock, which is a tid in the owner's own pid
 * namespace. Replaces it by the threads with that number whose process maps the lock. False, and
 * nothing changes, if the lock lies in memory that is not shared after all. */
bool swi_find_shared_owner(const struct swi_wait_query *query, int waiter_tid,
                           struct swi_wait *wait);

#endif
