/* Chooses each thread's CPU source, within the budgets, and notes why. */
#ifndef SWI_SAMPLER_SOURCES_H
#define SWI_SAMPLER_SOURCES_H

#include "sampler/sampler.h"

/* For a thread that has just been found, after its first look if it gets one. */
void swi_sources_begin(struct swi_sampler *sampler, struct swi_followed *thread);

/* After a look that found the thread active: starts, resizes or changes its source. */
void swi_sources_review(struct swi_sampler *sampler, struct swi_followed *thread);

/* For a process asleep: lengthens the rings, if memory allows, so that none can fill within
 * SWI_ASLEEP_INTERVAL should its thread wake. */
void swi_sources_lengthen_rings(struct swi_sampler *sampler, uint64_t now_ns);

/* Stops the timers if the host has taken their signal. */
void swi_sources_check_signal(struct swi_sampler *sampler);

/* Drains the thread's source and takes it off. */
void swi_sources_end(struct swi_sampler *sampler, struct swi_followed *thread);

/* Sets the budget for rings from the limit as it stands. */
void swi_sources_read_limits(struct swi_sampler *sampler);

#endif
