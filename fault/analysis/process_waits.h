/* Words for the waits that lead to other processes. Pure. */
#ifndef SWI_FAULT_ANALYSIS_PROCESS_WAITS_H
#define SWI_FAULT_ANALYSIS_PROCESS_WAITS_H

#include "base/writer.h"
#include "fault/analysis/analysis.h"

/* What follows the system call and its descriptors: ", waiting for the writer of the empty pipe,
 * sort (pid 4711)". It ends with the process at which the chain goes on. */
void swi_put_process_wait(struct swi_writer *out, const struct swi_analysis *analysis,
                          const struct swi_thread_state *thread);

/* ", which is " or ", whose main thread is ": what leads from a wait to the chain's next thread. */
void swi_put_link(struct swi_writer *out, const struct swi_analysis *analysis,
                  const struct swi_thread_state *waiter, const struct swi_thread_state *next);

/* "; its holder is not visible: ...": why no more is known of a thread or its wait, if that is so.
 */
void swi_put_search(struct swi_writer *out, const struct swi_analysis *analysis,
                    const struct swi_thread_state *thread);

/* What follows a verdict's chain: where its last thread waits, and why it goes no further. */
void swi_put_chain_end(struct swi_writer *out, const struct swi_analysis *analysis);

/* "flock", "POSIX" or "OFD" */
const char *swi_file_lock_name(enum swi_file_lock_type type);

/* As exports spell them; "" for none. */
const char *swi_denial_name(enum swi_denial denial);
const char *swi_search_name(enum swi_search search);

#endif
