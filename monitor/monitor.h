/* Notices hangs, deadlocks and requests for dumps on the collector, and hands them on. */
#ifndef SWI_MONITOR_MONITOR_H
#define SWI_MONITOR_MONITOR_H

#include <stdint.h>

/* Both run on the reporter. Start goes by swi_monitor_settings. */
void swi_monitor_start(void);
void swi_monitor_stop(void);

/* For a thread that exits: waits until a stall that has just ended has been noticed. */
void swi_monitor_catch_up(uint64_t deadline_ns);

#endif
