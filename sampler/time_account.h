/* Shares a thread's wall time out into sampling periods. Pure: times come in as arguments.
 *
 * A thread's timeline is a row of periods, and each goes to exactly one sample, so its counts add
 * up to wall time by construction. The account knows how much of the time not yet given out was
 * spent on a CPU and how much waiting for one; the rest was spent blocked. */
#ifndef SWI_SAMPLER_TIME_ACCOUNT_H
#define SWI_SAMPLER_TIME_ACCOUNT_H

#include "base/util.h"

struct swi_time_account {
    uint64_t period_ns;
    uint64_t next_ns;    /* the start of the first period not given out */
    uint64_t seen_ns;    /* the last look */
    uint64_t cpu_clock;  /* the thread's CPU clock at that look */
    int64_t cpu_due;     /* below zero while samples run ahead of the clock */
    uint64_t wait_due;   /* waiting for a CPU */
    uint64_t wait_ahead; /* taken for such waiting before the kernel has reported it */
};

enum swi_due { SWI_DUE_CPU, SWI_DUE_WAIT, SWI_DUE_BLOCKED };

/* Takes in a look at the thread's CPU clock. */
void swi_time_account_see(struct swi_time_account *account, uint64_t now_ns, uint64_t cpu_clock);

/* Takes in waits for a CPU that the kernel reports, which it does only once they are over. */
void swi_time_account_waited(struct swi_time_account *account, uint64_t wait_ns);

/* Takes in that up to `ns` of the time off the CPU is known not to have been spent blocked. */
void swi_time_account_not_blocked(struct swi_time_account *account, uint64_t ns);

/* Time on a CPU and waiting for one is kept back until it makes a sample, and later samples are
 * dated early by that much. This counts it as blocked instead, if it is a few periods at most. */
void swi_time_account_catch_up(struct swi_time_account *account);

/* Whole periods due, after keeping back `slack_ns`. */
uint32_t swi_time_account_due(const struct swi_time_account *account, enum swi_due kind,
                              uint64_t slack_ns);

/* How many periods should go to time off the CPU before `count` CPU periods that ended at this
 * time, to keep them near it. */
uint32_t swi_time_account_gap(const struct swi_time_account *account, uint64_t time_ns,
                              uint32_t count);

/* The middle of the period that this time lies in. */
uint64_t swi_time_account_middle(const struct swi_time_account *account, uint64_t time_ns);

/* Gives out `count` periods and returns when the first starts. */
uint64_t swi_time_account_take(struct swi_time_account *account, enum swi_due kind, uint32_t count);

#endif
