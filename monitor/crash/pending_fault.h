/* The fault that a handler of the program's is working on. Signal-safe. */
#ifndef SWI_MONITOR_CRASH_PENDING_FAULT_H
#define SWI_MONITOR_CRASH_PENDING_FAULT_H

#include "fault/event.h"

#include <signal.h>

/* Within this, a signal that the process raises itself belongs to the fault before it. */
#define SWI_SAME_CRASH (10 * SWI_SECOND)

/* A handler that gives up often raises the signal anew, which has neither the fault's address nor
 * its registers. So these are kept while the program's handler runs: for abort() too, and for a
 * signal from another process. Returns true, once, if that handler faults again and again, until
 * the kernel will kill the process for lack of stack. */
bool swi_pending_fault_set(const siginfo_t *info, const void *context);
void swi_pending_fault_clear(void);
void swi_pending_fault_reset_after_fork(void);

/* Keeps a fault or abort() that was found on the caller's stack. False for any other signal. */
bool swi_pending_fault_replace(const siginfo_t *info, const struct swi_regs *regs);

/* Whether the signal is what abort() or raise(SIGABRT) sends. */
bool swi_is_own_sigabrt(const siginfo_t *info);

/* The thread that has lately had this signal, or 0. `only_faults` leaves out one that was sent. */
int swi_pending_fault_thread(int number, bool only_faults);

/* Whether the caller is inside the program's handler for a fault or abort(), which it then copies.
 */
bool swi_handled_fault(siginfo_t *info);

/* Puts it in the place of `fault` if that was raised over it, or has no context. */
void swi_pending_fault_restore(struct swi_fault_event *fault, const ucontext_t *context);

#endif
