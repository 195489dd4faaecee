/* Keeps the CPU timers' signal off a signal stack that is too small for it. */
#ifndef SWI_TOOLS_PRELOAD_SIGNAL_STACK_H
#define SWI_TOOLS_PRELOAD_SIGNAL_STACK_H

#include <signal.h>

/* sigaltstack(), showing the program the stack that it gave. */
int swi_preload_sigaltstack(const stack_t *stack, stack_t *old);

#endif
