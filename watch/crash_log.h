/* Writes the log of a crash from its signal handler, safest facts first. Signal-safe. */
#ifndef SWI_WATCH_CRASH_LOG_H
#define SWI_WATCH_CRASH_LOG_H

#include "base/util.h"

#include <signal.h>

/* One thread at a time. The signal that abort() or a handler raises right after a crash that has
 * been logged gets no second log. */
void swi_log_crash(const siginfo_t *info, const void *context);

/* A handler that gives up often raises the signal anew, which has neither the fault's address nor
 * its registers. So these are kept while the program's handler runs. */
void swi_remember_fault(const siginfo_t *info, const void *context);
void swi_forget_fault(void);

/* Has the signal sent to the calling thread after a while. Returns a timer id, or a negative errno.
 */
int swi_signal_after(int number, uint64_t ns);

#endif
