/* The life of our threads, across prepare, fork and exit. */
#ifndef SWI_API_RUNTIME_H
#define SWI_API_RUNTIME_H

#include "monitor/runtime_threads.h"

extern struct swi_runtime_threads swi_runtime_threads;

/* Prepares if need be, and has the reporter run the job. Publishes its own failures. */
int swi_on_reporter(swi_job *job, void *argument);

/* For the reporter: has the collector run the job. */
void swi_on_collector(swi_job *job, void *argument);

/* Whether our threads run in this very process. Signal-safe. */
bool swi_runtime_is_up(void);

#endif
