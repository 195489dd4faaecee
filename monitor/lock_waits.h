/* Finds threads that have waited too long for a lock that is held. Runs on the collector, from what
 * the sampler's looks have found already. */
#ifndef SWI_MONITOR_LOCK_WAITS_H
#define SWI_MONITOR_LOCK_WAITS_H

#include "monitor/watchdog.h"

/* All who wait behind one holder are one stall, which is that of the first to be found. */
struct swi_lock_stall {
    struct swi_stall stall; /* its `reports` is 0 for a free entry */
    int holder;             /* a tid; 0 for an rwlock that readers hold */
    uint64_t address;
};

/* Zeroed but for the first two members, it is ready. */
struct swi_lock_waits {
    uint64_t after_ns;
    struct swi_watchdog *watchdog; /* has the sampler and the clock, and is told of stalls */
    uint64_t scanned_ns;           /* waits that were overdue by then have been looked into */
    uint64_t next_scan_ns;
    uint64_t next_due_ns;
    uint64_t rescan_ns; /* when all are looked into again, since a stall has ended; or 0 */
    struct swi_lock_stall stalls[16];
};

/* Returns when it next wants to run. */
uint64_t swi_lock_waits_poll(struct swi_lock_waits *waits, uint64_t now_ns);

#endif
