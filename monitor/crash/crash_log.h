/* Writes the log of a crash from its signal handler, safest facts first. Signal-safe. */
#ifndef SWI_MONITOR_CRASH_CRASH_LOG_H
#define SWI_MONITOR_CRASH_CRASH_LOG_H

#include "base/util.h"

#include <signal.h>

/* What comes after the log. */
enum swi_crash_outlook {
    SWI_CRASH_DIES_NOW,
    SWI_CRASH_CODE_FOLLOWS,   /* the program runs on, most likely to its end */
    SWI_CRASH_SIGNAL_FOLLOWS, /* and the thread's next signal, if soon, is part of this crash */
};

/* One thread at a time. A NULL context stands for that of the remembered fault. */
void swi_log_crash(const siginfo_t *info, const void *context, enum swi_crash_outlook outlook);

/* Deletes the calling thread's last log, because the program has recovered after all. */
void swi_withdraw_crash_log(void);

/* Has the signal sent to the calling thread after a while. Returns a timer id, or a negative errno.
 */
int swi_signal_after(int number, uint64_t ns);

#endif
