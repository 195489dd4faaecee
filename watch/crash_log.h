/* Writes the log of a crash from its signal handler, safest facts first. Signal-safe. */
#ifndef SWI_WATCH_CRASH_LOG_H
#define SWI_WATCH_CRASH_LOG_H

#include "base/util.h"

#include <signal.h>

/* One thread at a time. The signal that abort() or a handler raises right after a crash that has
 * been logged gets no second log. A NULL context stands for that of the remembered fault. */
void swi_log_crash(const siginfo_t *info, const void *context);

/* Has the signal sent to the calling thread after a while. Returns a timer id, or a negative errno.
 */
int swi_signal_after(int number, uint64_t ns);

#endif
