/* An alternate signal stack for a thread, without which the kernel cannot tell it of an overflow.
 */
#ifndef SWI_MONITOR_CRASH_SIGNAL_STACK_H
#define SWI_MONITOR_CRASH_SIGNAL_STACK_H

/* Gives the calling thread one, unless it has one. *stack gets what to release, or NULL.
 * Returns 0 or a negative errno. */
int swi_signal_stack_create(void **stack);

/* On the same thread. */
void swi_signal_stack_destroy(void *stack);

#endif
