/* Words for what one thread does, which verdicts and the log's sections share. Pure. */
#ifndef SWI_FAULT_ANALYSIS_ACTIVITY_H
#define SWI_FAULT_ANALYSIS_ACTIVITY_H

#include "base/writer.h"
#include "fault/analysis/analysis.h"

/* As signatures and exports spell it: "mutex"; for SWI_WAIT_OTHER the system call, or "blocked". */
const char *swi_wait_name(const struct swi_profile *profile, const struct swi_wait *wait);

/* "has exited", to follow "which". */
const char *swi_absence_words(enum swi_absence absence);

/* "worker-2 (tid 4711)"; in another process "sort (pid 4712)" or "io (tid 4713 of pid 4712)". */
void swi_put_thread(struct swi_writer *out, const struct swi_analysis *analysis,
                    const struct swi_thread_state *thread);

/* `lead`, then the stack's innermost function of the program's own. Nothing for an unknown stack.
 */
void swi_put_place(struct swi_writer *out, const struct swi_profile *profile, const char *lead,
                   uint32_t stack);

/* "waiting for semaphore 0x... (slots)", "spinning on a spin lock", or "in futex() on 0x..." */
void swi_put_resource(struct swi_writer *out, const struct swi_profile *profile,
                      const struct swi_wait *wait);

/* " along with worker-2 (tid 4711), worker-3 (tid 4712) and 5 more", if others wait for the same.
 */
void swi_put_fellow_waiters(struct swi_writer *out, const struct swi_analysis *analysis,
                            const struct swi_thread_state *waiter);

/* "waiting for mutex 0x... (db_lock), held by worker-2 (tid 4711)", "in read() on ...", or
 * "running in parse". */
void swi_put_activity(struct swi_writer *out, const struct swi_analysis *analysis,
                      const struct swi_thread_state *thread);

#endif
