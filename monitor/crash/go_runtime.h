/* Go's runtime ends the process by a raw system call, inside its signal handler or after it, so a
 * crash must be logged before that handler runs. Signal-safe. */
#ifndef SWI_MONITOR_CRASH_GO_RUNTIME_H
#define SWI_MONITOR_CRASH_GO_RUNTIME_H

#include "monitor/crash/actions.h"

#include <ucontext.h>

/* Whether the program's action is Go's, and Go cannot turn this signal into a panic that the
 * program might recover from. */
bool swi_is_fatal_to_go(enum swi_layer layer, const struct swi_action *action,
                        const siginfo_t *info, const ucontext_t *context);

#endif
