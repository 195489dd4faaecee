/* Looks at one thread, and gives its time to samples. */
#ifndef SWI_SAMPLER_POLL_THREAD_H
#define SWI_SAMPLER_POLL_THREAD_H

#include "sampler/sampler.h"

/* Reads the thread's clock, and /proc if it has been off the CPU; drains its sources. With
 * `settle`, time that still lacks a stack goes to marks. Sets `ended` if the thread has gone. */
void swi_poll_thread(struct swi_sampler *sampler, struct swi_followed *thread, bool settle);

#endif
