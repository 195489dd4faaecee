/* Go's runtime turns a fault into a panic, and ends the process later by a raw system call or by a
 * SIGABRT that tells nothing of the fault. So a crash must be logged before its handler runs.
 * Signal-safe. */
#ifndef SWI_MONITOR_CRASH_GO_RUNTIME_H
#define SWI_MONITOR_CRASH_GO_RUNTIME_H

#include "monitor/crash/actions.h"

#include <ucontext.h>

bool swi_is_go_handler(enum swi_layer layer, const struct swi_action *action);

/* For a signal on its way to Go's handler: whether it has struck outside a goroutine, where the
 * program cannot recover from it. */
bool swi_is_fatal_to_go(const siginfo_t *info, const ucontext_t *context);

/* Keeps a fault that Go is about to make a panic of. */
void swi_go_panic_begins(const siginfo_t *info, const ucontext_t *context);

/* If the context is inside such a panic, makes its fault the pending one, and copies it. */
bool swi_resume_go_panic(const ucontext_t *context, siginfo_t *info);

void swi_go_panics_reset_after_fork(void);

#endif
