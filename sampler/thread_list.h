/* Keeps a sampler's list of threads as they come and go. */
#ifndef SWI_SAMPLER_THREAD_LIST_H
#define SWI_SAMPLER_THREAD_LIST_H

#include "sampler/sampler.h"

/* Follows the chosen threads, or all. Returns 0 or a negative errno. */
int swi_thread_list_begin(struct swi_sampler *sampler, struct swi_error *error);

/* Follows new threads, if the sampler takes all. Cheap while none has come or gone. Threads
 * that take the place of others are followed as the budget allows, or once they use CPU time. */
void swi_thread_list_find_new(struct swi_sampler *sampler, uint64_t now_ns);

/* Follows every new thread now, whatever the budget. */
void swi_thread_list_find_all(struct swi_sampler *sampler);

/* The live thread with this tid, or NULL. */
struct swi_followed *swi_thread_list_find(struct swi_sampler *sampler, int tid);

/* Moves a thread between the idle and the active ones. */
void swi_thread_list_set_idle(struct swi_sampler *sampler, struct swi_followed *thread, bool idle);

/* Lets go of the threads that are marked as ended. */
void swi_thread_list_drop_ended(struct swi_sampler *sampler);

/* Counts the CPU time of threads that came and went unseen. `process_cpu_ns` must have been read
 * before the latest look at every thread, so that the count errs low. */
void swi_thread_list_count_unseen(struct swi_sampler *sampler, uint64_t process_cpu_ns);

#endif
