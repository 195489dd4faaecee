/* The handlers for fatal signals. They pass a signal to the program's own handler if it has one,
 * log it if it is a crash, and let the process die by it. */
#ifndef SWI_WATCH_CRASH_H
#define SWI_WATCH_CRASH_H

#include <signal.h>
#include <stdbool.h>

void swi_crash_handlers_install(void);

/* A handler that someone has covered since stays, and only passes signals on. */
void swi_crash_handlers_remove(void);

/* sigaction() for the program's own handler behind ours. False if ours is not installed for that
 * signal. Signal-safe. */
bool swi_crash_chain(int number, const struct sigaction *action, struct sigaction *old);

/* Logs the fault whose handler is ending the process, if the caller is in one. Signal-safe. */
void swi_crash_before_exit(void);

/* For our own threads, which block all signals: the kernel kills for a fault that is blocked. */
void swi_crash_catch_own_faults(void *unused);

/* Ends the process by SIGABRT on this thread, without a crash log. Signal-safe. */
void swi_abort_on(int tid);

#endif
