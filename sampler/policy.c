/* The sampler's decisions about sources and timing. */
#include "sampler/policy.h"

#include <sys/syscall.h>

enum { SYS_EPOLL_PWAIT2 = 441 };

static uint64_t clamp(uint64_t value, uint64_t least, uint64_t most)
{
    return SWI_MIN(SWI_MAX(value, least), most);
}

/* The timer fires at the scheduler's tick at most, so at high rates it costs more resolution. */
static uint64_t kernel_percent_limit(uint64_t period_ns)
{
    return period_ns >= 4 * SWI_MS ? 1 : period_ns >= SWI_MS ? 4 : 20;
}

bool swi_is_much_in_kernel(uint64_t kernel_ns, uint64_t cpu_ns, uint64_t period_ns)
{
    /* One stray sample is no evidence. */
    return kernel_ns >= SWI_MAX(2 * period_ns, 8 * SWI_MS) &&
           kernel_ns * 100 >= cpu_ns * kernel_percent_limit(period_ns);
}

bool swi_has_left_kernel(uint64_t kernel_ns, uint64_t cpu_ns, uint64_t period_ns)
{
    return cpu_ns >= SWI_SECOND && kernel_ns * 400 < cpu_ns * kernel_percent_limit(period_ns);
}

bool swi_call_takes_signals(const struct swi_proc_syscall *call, const struct swi_memory *memory)
{
    uint64_t mask = 0;
    switch (call->number) {
    case SYS_rt_sigtimedwait:
    case SYS_rt_sigsuspend:
        return true;
    case SYS_ppoll:
        return call->args[3] != 0;
    case SYS_epoll_pwait:
    case SYS_EPOLL_PWAIT2:
        return call->args[4] != 0;
    case SYS_pselect6: /* its last argument points to the mask's address and size */
        return call->args[5] && swi_memory_read(memory, call->args[5], &mask, sizeof mask) && mask;
    default:
        return false;
    }
}

uint64_t swi_alert_time(uint64_t wait_ns)
{
    /* So a thread that waits for a tenth of its time is always followed closely. */
    return wait_ns < 2 * SWI_MS ? 0 : SWI_MIN(10 * wait_ns, SWI_ALERT_TIME);
}

bool swi_is_flickering(uint64_t slices, uint64_t off_ns)
{
    return slices >= 4 && slices * SWI_MS >= off_ns;
}

bool swi_waits_are_elusive(uint64_t blocked_ns, uint64_t elapsed_ns)
{
    /* Calm looks miss about a seventh of them. Of so small a share, that is under 1% of the time.
     */
    return blocked_ns >= 20 * SWI_MS && blocked_ns * 20 >= elapsed_ns;
}

uint64_t swi_calm_interval(uint64_t unchanged_ns, uint64_t still_ns)
{
    /* Nearly all that the collector costs is its wake-ups, each with cold caches. 70 ms is what the
     * smallest ring holds at the default rate. */
    if (unchanged_ns < SWI_ALERT_TIME)
        return 40 * SWI_MS;
    return still_ns < 2 * SWI_ASLEEP_INTERVAL ? 70 * SWI_MS : SWI_ASLEEP_INTERVAL;
}

uint64_t swi_look_interval(uint64_t period_ns, bool any_waited)
{
    return clamp(period_ns, any_waited ? 10 * SWI_MS : 20 * SWI_MS, 100 * SWI_MS);
}

uint64_t swi_looks_in_pass(uint64_t affordable, uint64_t moving)
{
    /* A look costs as much as 16 readings of a clock. So with many threads, each gets half. */
    return SWI_MAX(affordable, 1U) + moving / 16;
}

bool swi_take_turn(uint16_t *turn, uint64_t looks, uint64_t moving)
{
    uint64_t sum = *turn + (looks << 16) / moving;
    *turn = (uint16_t)sum;
    return sum > UINT16_MAX;
}

uint16_t swi_first_turn(uint32_t number)
{
    /* 2^16 over the golden ratio, whose multiples spread evenly however many there are. */
    return (uint16_t)(number * 40503);
}

uint64_t swi_wait_start(uint64_t seen_ns, uint64_t unseen_ns)
{
    /* The proven age, where that is close enough; else towards the middle of what is possible. */
    return seen_ns - SWI_MIN(swi_sub_saturating(unseen_ns, 60 * SWI_MS), unseen_ns / 2);
}

uint64_t swi_recheck_interval(uint64_t age_ns, size_t threads)
{
    /* Threads are mostly named just after they start. */
    return clamp(age_ns * 4, 10 * SWI_MS, SWI_MAX(500 * SWI_MS, threads * 60 * SWI_MS));
}
