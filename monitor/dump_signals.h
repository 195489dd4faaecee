/* Signals that get a dump before they do what they would have done. Signal-safe. */
#ifndef SWI_MONITOR_DUMP_SIGNALS_H
#define SWI_MONITOR_DUMP_SIGNALS_H

#include "base/util.h"

#include <signal.h>

/* `signals` is a mask of those in process/dump_signal_names.h. */
void swi_dump_signals_install(uint64_t signals);
void swi_dump_signals_remove(void);

/* sigaction() for the program's own action behind our handler. False for any other signal. */
bool swi_dump_signal_chain(int number, const struct sigaction *action, struct sigaction *old);

/* A program that takes its signals by signalfd() or sigwait() blocks them, so no handler runs. When
 * it hangs they stay pending. Zeroed, this has seen none. */
struct swi_pending_check {
    uint64_t seen; /* at the last check */
    uint64_t told;
    uint64_t next_check_ns;
};

/* For a thread that blocks all signals. Returns a signal that has stayed pending, once; else 0. */
int swi_find_pending_signal(struct swi_pending_check *pending, uint64_t now_ns);

void swi_dump_signals_reset_after_fork(void);

#endif
