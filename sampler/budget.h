/* How much the sources may take of the limits that they share with the host. Pure. */
#ifndef SWI_SAMPLER_BUDGET_H
#define SWI_SAMPLER_BUDGET_H

#include "base/util.h"

/* The bytes that perf rings may lock under this RLIMIT_MEMLOCK. `rings_only`: the program has ruled
 * out timers, so that it would go unsampled without a ring. */
size_t swi_ring_budget(uint64_t memlock_limit, unsigned cpus, bool rings_only);

/* Whether one more timer leaves the host half of RLIMIT_SIGPENDING. `queued` counts the timers and
 * waiting signals of all the user's processes, ours included. */
bool swi_timer_fits(uint64_t queued, uint64_t limit);

/* Whether the host has come so near that limit that our timers should make room. */
bool swi_timers_crowd_host(uint64_t queued, uint64_t limit);

#endif
