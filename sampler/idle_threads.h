/* Chooses the idle threads whose clocks a round reads.
 *
 * With many of them, it takes a few in turn. The process's CPU clock tells when one of the others
 * has run: it then holds time that no thread is known to have used, and a search begins. */
#ifndef SWI_SAMPLER_IDLE_THREADS_H
#define SWI_SAMPLER_IDLE_THREADS_H

#include "base/util.h"

/* Up to so many are all read in every round. */
enum { SWI_FEW_IDLE_THREADS = 32 };

struct swi_sampler;
struct swi_followed;

struct swi_idle_threads {
    size_t count;
    size_t next;             /* a place among all threads */
    uint64_t explained_ns;   /* the part of the host's CPU time that is accounted for */
    uint64_t unexplained_ns; /* what the search has yet to find */
    size_t search_left;      /* places that it has yet to pass */
};

/* The CPU time of the host's threads, or 0 if there is no need to know. To err low, it must be
 * read before the clocks of the active threads, and compared after. */
uint64_t swi_idle_read_host_cpu(const struct swi_sampler *sampler);
void swi_idle_compare(struct swi_sampler *sampler, uint64_t host_cpu_ns);

static inline bool swi_idle_is_searching(const struct swi_idle_threads *idle)
{
    return idle->search_left != 0;
}

/* How many to poll in this round, if the budget has room for `affordable`. */
size_t swi_idle_polls_due(const struct swi_sampler *sampler, size_t affordable);

/* Moves on by one place. NULL if the thread there is not idle. */
struct swi_followed *swi_idle_next(struct swi_sampler *sampler);

/* Takes in the CPU time that an idle thread turned out to have used. */
void swi_idle_found(struct swi_idle_threads *idle, uint64_t cpu_ns);

#endif
