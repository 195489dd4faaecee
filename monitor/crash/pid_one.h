/* The first process of a pid namespace, which the kernel protects from every signal that is sent
 * while its action is the default. Signal-safe. */
#ifndef SWI_MONITOR_CRASH_PID_ONE_H
#define SWI_MONITOR_CRASH_PID_ONE_H

#include <stdbool.h>
#include <ucontext.h>

bool swi_is_pid_one(void);

/* Tells abort(), which goes on to end pid 1 in another way, from a raise(SIGABRT) that returns. */
bool swi_is_inside_abort(const ucontext_t *context);

#endif
