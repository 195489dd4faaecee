/* The sources' share of the host's limits. */
#include "sampler/budget.h"

/* perf_mmap() lets a user map perf_event_mlock_kb for each CPU whatever the limit, but charges just
 * those pages to user->locked_vm. io_uring holds that same counter to RLIMIT_MEMLOCK, so a ring
 * that the kernel grants for free still comes out of the host's limit. */
enum { USUAL_PERF_ALLOWANCE = 516 << 10, AMPLE_BYTES_PER_CPU = 256 << 10 };

size_t swi_ring_budget(uint64_t memlock_limit, unsigned cpus, bool rings_only)
{
    uint64_t ample = (uint64_t)SWI_MAX(cpus, 32U) * AMPLE_BYTES_PER_CPU;
    return SWI_MIN(memlock_limit / 2 + (rings_only ? USUAL_PERF_ALLOWANCE : 0), ample);
}

bool swi_timer_fits(uint64_t queued, uint64_t limit)
{
    return queued < limit / 2;
}

bool swi_timers_crowd_host(uint64_t queued, uint64_t limit)
{
    return queued > limit - limit / 4;
}
