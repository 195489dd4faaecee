/* Makes a log for a thread that cannot wait long and may be in a signal handler. The reporter does
 * the work if it answers in time; else the caller does, on a stack mapped for the purpose.
 * Signal-safe, in under 1 KiB of the caller's stack. */
#ifndef SWI_MONITOR_EMERGENCY_REPORT_H
#define SWI_MONITOR_EMERGENCY_REPORT_H

#include "fault/analysis/analysis.h"
#include "monitor/settings.h"

struct swi_emergency_report {
    struct swi_fault_event fault;
    bool save; /* into the fault directory, in the place of `name` if that is set */
    struct swi_log_name name;
    /* Results: */
    struct swi_bytes text; /* the caller releases it */
    char verdict[SWI_VERDICT_BYTES];
    int error; /* of making the log, or else of saving it */
};

/* Maps a stack and the reserve, so that logs can be made once memory is used up. On the reporter.
 */
void swi_emergency_report_reserve(void);

/* Runs `work` on a large stack with a zeroed log and the reserve open. Signals must be blocked.
 * False without memory. */
bool swi_with_emergency_report(void (*work)(struct swi_emergency_report *log, void *context),
                               void *context);

/* Only from such a `work`. */
void swi_make_emergency_report(struct swi_emergency_report *log);

/* Has the reporter write out the captures, and waits a second at most. */
void swi_flush_before_death(void);

#endif
