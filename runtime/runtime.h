/* The library's life across prepare, fork, suspend and exit. */
#ifndef SWI_RUNTIME_RUNTIME_H
#define SWI_RUNTIME_RUNTIME_H

#include "runtime/threads.h"

/* Starts our threads unless they run, and with them the samplers and the monitor. */
int swi_runtime_prepare(struct swi_error *error);

/* Ends them. Returns 1 if they ran, 0 if not, or -EDEADLK on one of them. */
int swi_runtime_suspend(void);

/* Completes every capture. False if that took too long. Signal-safe. */
bool swi_runtime_flush(void);

/* Whether our threads run in this very process. Signal-safe. */
bool swi_runtime_is_up(void);

/* Prepares if need be, and has the reporter run the job. */
int swi_runtime_call(swi_job *job, void *argument, struct swi_error *error);

/* The same, but where our threads do not run, the caller runs the job, and they start a few
 * milliseconds later. The job tells the two apart by swi_runtime_is_up(). */
int swi_runtime_call_lazily(swi_job *job, void *argument, struct swi_error *error);

/* Makes every part's state that of a new child. In fork.c. */
void swi_reset_after_fork(void);

/* As sw_release_sigurg(). In sigurg.c. */
int swi_release_sigurg(void);

#endif
