/* The monitor's life. Unless noted, for the reporter. */
#ifndef SWI_RUNTIME_MONITORING_H
#define SWI_RUNTIME_MONITORING_H

#include "monitor/log_file.h"
#include "runtime/recorders.h"

/* These two are for the program's threads. The options have been checked. */
int swi_monitoring_start(const struct sw_monitor_opts *opts, const struct swi_log_dir *dir,
                         struct swi_error *error);
void swi_monitoring_stop(void);

/* Before and after a time without our threads. */
void swi_monitoring_suspend(void);
void swi_monitoring_resume(void);

/* Stops the monitor if it uses this sampler, which is about to go. */
void swi_monitoring_release(const struct sw_sampler *sampler);

/* In a forked child. */
void swi_monitoring_reset_after_fork(void);

/* At exit, on any thread: lets a log that is under way reach the disk. */
void swi_monitoring_finish(uint64_t deadline_ns);

/* Signal-safe. */
bool swi_monitoring_is_on(void);

#endif
