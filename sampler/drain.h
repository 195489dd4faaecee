/* Turns what a thread's CPU sources have copied into samples. */
#ifndef SWI_SAMPLER_DRAIN_H
#define SWI_SAMPLER_DRAIN_H

#include "sampler/sampler.h"

/* Whether a source has a sample of the thread waiting. */
bool swi_has_samples(const struct swi_sampler *sampler, struct swi_followed *thread);

/* Time off the CPU that is due goes between the samples, to keep each near its own time: before
 * the first to `earlier`, the wait that the thread was last seen in, and after it to its present
 * wait. Returns whether there was a sample. */
bool swi_drain(struct swi_sampler *sampler, struct swi_followed *thread,
               struct swi_seen_wait earlier);

#endif
