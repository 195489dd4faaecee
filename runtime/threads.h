/* Starts and ends our three threads. But for swi_on_collector(), the caller holds the runtime's
 * lock. */
#ifndef SWI_RUNTIME_THREADS_H
#define SWI_RUNTIME_THREADS_H

#include "monitor/runtime_threads.h"

extern struct swi_runtime_threads swi_runtime_threads;

/* Starts those that do not run, after swi_probe_calls(). If that fails, the caller is left to end
 * the courier. */
int swi_runtime_threads_start(bool may_use_loader, struct swi_error *error);

/* Ends the reporter and the collector. */
void swi_runtime_threads_stop(void);

/* Returns whether it ran. */
bool swi_courier_stop(void);

enum swi_child_start { SWI_CHILD_STARTED, SWI_CHILD_TRY_LATER, SWI_CHILD_FAILED };

/* Starts the courier alone, unless it runs. It calls `start_child` once the process has lived for
 * `delay_ns` more. Before that returns SWI_CHILD_FAILED it must call swi_courier_detach(). */
void swi_courier_start_in_child(enum swi_child_start (*start_child)(void), uint64_t delay_ns);
void swi_courier_detach(void);

void swi_runtime_threads_reset_after_fork(void);

/* For the reporter: has the collector run the job. */
void swi_on_collector(swi_job *job, void *argument);

#endif
