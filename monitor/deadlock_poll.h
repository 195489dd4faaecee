/* Finds lasting cycles among the threads that a sampler follows. Runs on the collector, from what
 * its looks have found already. */
#ifndef SWI_MONITOR_DEADLOCK_POLL_H
#define SWI_MONITOR_DEADLOCK_POLL_H

#include "sampler/sampler.h"

struct swi_deadlock_finder {
    uint64_t after_ns;
    uint64_t next_ns;    /* no search starts before this, unless one is due */
    uint64_t due_ns;     /* when a cycle that was found will have lasted long enough; 0 if none */
    uint64_t waits_hash; /* of the waits that the last search had */
    /* Gets one thread of each new cycle, and when the cycle closed. False asks to be told again. */
    bool (*tell)(int tid, uint64_t since_ns);
    /* The cycles of the last search, so that each is told once. */
    uint64_t known[64];
    size_t known_count;
    /* Threads that it found holding up others, and not waiting for a lock themselves. */
    int holders[8];
    size_t holder_count;
};

/* Returns when it next wants to run. */
uint64_t swi_find_deadlocks(struct swi_deadlock_finder *finder, struct swi_sampler *sampler,
                            uint64_t now_ns);

#endif
