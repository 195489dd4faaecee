/* Our handlers run on the signal stack. One of the program's that did not ask for that may need the
 * room of the thread's own (redis takes a megabyte), so the kernel is made to deliver the signal
 * again, there. Switching stacks ourselves would leave our frame to the next signal. Signal-safe.
 */
#ifndef SWI_MONITOR_CRASH_SIGNAL_REDELIVERY_H
#define SWI_MONITOR_CRASH_SIGNAL_REDELIVERY_H

#include <signal.h>
#include <stdbool.h>
#include <ucontext.h>

/* True if the handler is to return at once: the signal then comes again on the thread's own stack.
 * False if it is there already, or that stack has no room. */
bool swi_redelivery_begin(const siginfo_t *info, ucontext_t *context);

/* First thing in a handler. Gives the thread its signal stack back if this is such a second
 * delivery, and returns whether it is. */
bool swi_redelivery_end(ucontext_t *context);

void swi_redelivery_reset_after_fork(void);

#endif
