/* The CPU time that a sampler may spend on looking at threads, as three token buckets that share
 * one income. Pure: times come in as arguments.
 *
 * Over any stretch of time, what is spent stays below the income of that time plus that of
 * SWI_BUDGET_BURST, give or take the last piece of work. */
#ifndef SWI_SAMPLER_CPU_BUDGET_H
#define SWI_SAMPLER_CPU_BUDGET_H

#include "base/util.h"

#define SWI_BUDGET_BURST (20 * SWI_SECOND)

/* In microseconds of CPU time a second. */
enum {
    SWI_BUDGET_DEFAULT = 5000,
    SWI_BUDGET_FULL_RATE = 100000, /* from here on, rounds slow down only while no thread runs */
};

enum swi_expense {
    SWI_FOR_FOCUS,       /* threads in which a fault may be forming */
    SWI_FOR_NEW_THREADS, /* those that take the place of others */
    SWI_FOR_ROUNDS,      /* all threads in turn; it gets the income that the others leave */
    SWI_EXPENSES,
};

struct swi_cpu_budget {
    uint64_t us_a_second;
    uint64_t filled_ns;
    uint64_t spent_ns;
    int64_t balance_ns[SWI_EXPENSES];
    uint64_t round_costs_ns[2]; /* of the latest rounds */
};

/* Every bucket starts full. */
struct swi_cpu_budget swi_cpu_budget(uint64_t us_a_second, uint64_t now_ns);

void swi_budget_refill(struct swi_cpu_budget *budget, uint64_t now_ns);
void swi_budget_spend(struct swi_cpu_budget *budget, enum swi_expense expense, uint64_t cpu_ns);

/* How full a bucket is, in percent: 0 only if it is empty. */
unsigned swi_budget_level(const struct swi_cpu_budget *budget, enum swi_expense expense);

/* From this level on, a bucket also pays for looks that may turn out to be needless. */
enum { SWI_AMPLE_PERCENT = 50 };

/* How old work must be to draw on SWI_FOR_FOCUS: the emptier that bucket, the nearer to its
 * deadline. */
uint64_t swi_focus_age(unsigned level, uint64_t deadline_ns);

/* The CPU time that the next round should aim at. */
uint64_t swi_budget_for_round(const struct swi_cpu_budget *budget);

uint64_t swi_budget_time_to_earn(const struct swi_cpu_budget *budget, uint64_t cpu_ns);

/* How long the next round must wait for the last to be paid for. */
uint64_t swi_budget_delay(const struct swi_cpu_budget *budget);

#endif
