/* What the runtime and the samplers need of the monitor. Unless noted, for the reporter. */
#ifndef SWI_API_MONITORING_H
#define SWI_API_MONITORING_H

#include "api/recorders.h"

/* Before and after a time without our threads. */
void swi_monitoring_rest(void);
void swi_monitoring_revive(void);

/* Stops the monitor if it uses this sampler, which is about to go. */
void swi_monitoring_release(const struct sw_sampler *sampler);

/* In a forked child. */
void swi_monitoring_reset_after_fork(void);

/* At exit, on any thread: lets a log that is under way reach the disk. */
void swi_monitoring_finish(uint64_t deadline_ns);

#endif
