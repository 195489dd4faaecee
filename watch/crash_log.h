/* Writes the log of a crash from its signal handler, safest facts first. Signal-safe. */
#ifndef SWI_WATCH_CRASH_LOG_H
#define SWI_WATCH_CRASH_LOG_H

#include "base/util.h"

#include <signal.h>

/* One thread at a time. The signal that abort() or a handler raises right after a crash that has
 * been logged gets no second log. A NULL context stands for that of the remembered fault. */
void swi_log_crash(const siginfo_t *info, const void *context);

/* A handler that gives up often raises the signal anew, which has neither the fault's address nor
 * its registers. So these are kept while the program's handler runs. */
void swi_remember_fault(const siginfo_t *info, const void *context);
void swi_forget_fault(void);

/* The thread that has lately had such a fault with this signal, or 0. */
int swi_remembered_thread(int number);

/* Whether the caller is inside the program's handler for such a fault, which it then copies. */
bool swi_handled_fault(siginfo_t *info);

/* Has the signal sent to the calling thread after a while. Returns a timer id, or a negative errno.
 */
int swi_signal_after(int number, uint64_t ns);

#endif
