/* Gives periods of a thread's account to stacks and marks in the history. */
#ifndef SWI_SAMPLER_ATTRIBUTE_H
#define SWI_SAMPLER_ATTRIBUTE_H

#include "sampler/sampler.h"

/* Unwinds a snapshot, enters the frames, and learns the stack's extent. Returns a stack that the
 * caller holds: SWI_MARK_LOST if not even the leaf was valid. */
uint32_t swi_keep_snapshot(struct swi_sampler *sampler, struct swi_followed *thread,
                           const struct swi_snapshot *snapshot);

/* CPU time that has no stack. */
void swi_attribute_cpu(struct swi_sampler *sampler, struct swi_followed *thread, uint32_t count,
                       enum swi_mark mark, enum swi_loss loss);

/* A sample of the running thread. `cpu` is -1 if unknown. */
void swi_attribute_sample(struct swi_sampler *sampler, struct swi_followed *thread, uint32_t count,
                          uint32_t stack, int cpu);

/* Sets the stack below which the thread's waits for a CPU go from now on. Takes 0 and marks. */
void swi_set_latest_stack(struct swi_sampler *sampler, struct swi_followed *thread, uint32_t stack);

/* These give at most `most` periods, as far as that much is due, and return how many. */
uint32_t swi_attribute_blocked(struct swi_sampler *sampler, struct swi_followed *thread,
                               uint32_t most, struct swi_seen_wait wait);
uint32_t swi_attribute_runnable(struct swi_sampler *sampler, struct swi_followed *thread,
                                uint32_t most);

/* Gives the CPU time that is due beyond `slack_ns` to the mark that explains it. */
void swi_write_off_cpu(struct swi_sampler *sampler, struct swi_followed *thread, uint64_t slack_ns);

#endif
