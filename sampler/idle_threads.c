/* Chooses the idle threads whose clocks a round reads. */
#include "sampler/idle_threads.h"

#include "base/clock.h"
#include "process/own_threads.h"
#include "sampler/sampler.h"

/* Less than it takes a thread to wake and block again, and more than reading the clocks adds. */
#define NOISE (10 * SWI_US)

/* Running threads make the process's clock inexact, so that it can hide a brief wake-up. */
static bool is_blurred(const struct swi_sampler *sampler)
{
    return sampler->pass.last_moved || sampler->pass.moved;
}

uint64_t swi_idle_read_host_cpu(const struct swi_sampler *sampler)
{
    if (sampler->idle.count <= SWI_FEW_IDLE_THREADS || sampler->config.tid_count ||
        sampler->idle.search_left)
        return 0;
    uint64_t own = swi_own_cpu();
    uint64_t process = 0;
    swi_clock_read(CLOCK_PROCESS_CPUTIME_ID, &process);
    return swi_sub_saturating(process, own);
}

void swi_idle_compare(struct swi_sampler *sampler, uint64_t host_cpu_ns)
{
    struct swi_idle_threads *idle = &sampler->idle;
    /* A search may have written off the time of a new thread, which has been counted since. */
    if (host_cpu_ns && !is_blurred(sampler))
        idle->explained_ns = SWI_MIN(idle->explained_ns, host_cpu_ns + NOISE);
    if (host_cpu_ns <= idle->explained_ns + NOISE)
        return;
    idle->unexplained_ns = host_cpu_ns - idle->explained_ns;
    idle->search_left = sampler->threads.count;
}

size_t swi_idle_polls_due(const struct swi_sampler *sampler, size_t affordable)
{
    const struct swi_idle_threads *idle = &sampler->idle;
    if (idle->count <= SWI_FEW_IDLE_THREADS || sampler->config.tid_count)
        return idle->count;
    size_t due = idle->search_left     ? affordable
                 : is_blurred(sampler) ? SWI_MIN(affordable, idle->count / 4)
                                       : 0;
    return SWI_MAX(due, (size_t)SWI_FEW_IDLE_THREADS / 2);
}

struct swi_followed *swi_idle_next(struct swi_sampler *sampler)
{
    struct swi_idle_threads *idle = &sampler->idle;
    /* What no thread accounts for was used by threads that have ended. */
    if (idle->search_left && !--idle->search_left)
        idle->explained_ns += idle->unexplained_ns;
    idle->next = idle->next + 1 < sampler->threads.count ? idle->next + 1 : 0;
    struct swi_followed *thread = &sampler->threads.at[idle->next];
    return thread->idle ? thread : NULL;
}

void swi_idle_found(struct swi_idle_threads *idle, uint64_t cpu_ns)
{
    idle->unexplained_ns = swi_sub_saturating(idle->unexplained_ns, cpu_ns);
    if (idle->unexplained_ns < NOISE / 2)
        idle->search_left = 0;
}
