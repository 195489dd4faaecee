/* Tells whether the calling thread is inside a handler of the program's, where the pending fault
 * cannot: the JVM's handler unblocks its signal and takes further faults before it exits.
 * Signal-safe. */
#ifndef SWI_MONITOR_CRASH_RUNNING_HANDLERS_H
#define SWI_MONITOR_CRASH_RUNNING_HANDLERS_H

#include <signal.h>
#include <stdbool.h>

/* Counts the thread's calls of such handlers (1) and their returns (-1). */
void swi_count_running_handler(int tid, int change);

/* If the thread's stack holds a fatal signal's frame, makes that the pending fault and copies it.
 * It unwinds only where a handler has not returned, which may also mean that it has left by
 * longjmp. */
bool swi_resume_handled_fault(siginfo_t *info);

#endif
