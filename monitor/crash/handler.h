/* The handlers for fatal signals. They pass a signal to the program's own handler if it has one,
 * log it if it is a crash, and let the process die by it. */
#ifndef SWI_MONITOR_CRASH_HANDLER_H
#define SWI_MONITOR_CRASH_HANDLER_H

#include <signal.h>
#include <stdbool.h>

/* monitor/crash/actions.h has the calls that change and remove them. */
void swi_crash_handlers_install(void);

void swi_crash_reset_after_fork(void);

/* Logs the fault whose handler is ending the process, if the caller is in one. Signal-safe. */
void swi_crash_before_exit(void);

/* For our own threads, which block all signals: the kernel kills for a fault that is blocked. */
void swi_crash_catch_own_faults(void *unused);

/* Ends the process by SIGABRT on this thread, without a crash log. Signal-safe. */
void swi_abort_on(int tid);

#endif
