/* Notices hangs, deadlocks and requests for dumps on the collector, and hands them on. */
#ifndef SWI_MONITOR_MONITOR_H
#define SWI_MONITOR_MONITOR_H

/* Both run on the reporter. Start goes by swi_monitor_settings. */
void swi_monitor_start(void);
void swi_monitor_stop(void);

/* For a forked child. */
void swi_monitor_reset_after_fork(void);

#endif
