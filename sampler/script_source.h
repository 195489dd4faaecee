/* Script frames in the sampler. A running thread's are right only if they are read at the moment of
 * its sample, so the timer's handler reads them, and a thread that runs an interpreter takes the
 * timer. */
#ifndef SWI_SAMPLER_SCRIPT_SOURCE_H
#define SWI_SAMPLER_SCRIPT_SOURCE_H

#include "unwind/unwind.h"

struct swi_collector;
struct swi_followed;
struct swi_sampler;

/* For the timer's handler, which owns this slot of the pool until the collector releases it. Sets
 * snapshot->script. */
void swi_script_source_read(size_t slot, int tid, uint64_t now_ns, struct swi_snapshot *snapshot);

/* For the collector: unwinds into collector->frames with script frames, and notes on the thread
 * whether it runs an interpreter and what is missing. */
struct swi_unwind_result swi_unwind_followed(struct swi_sampler *sampler,
                                             struct swi_followed *thread,
                                             const struct swi_snapshot *snapshot);

/* Whether any thread may soon run an interpreter whose frames are wanted. */
bool swi_has_scripts(const struct swi_collector *collector);

/* For a forked child, which has no buffers. */
void swi_script_source_reset_after_fork(void);

#endif
