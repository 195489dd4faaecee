/* Keeps our crash handler within a signal stack of the program's that has little room.
 * Signal-safe. */
#ifndef SWI_MONITOR_CRASH_STACK_ROOM_H
#define SWI_MONITOR_CRASH_STACK_ROOM_H

#include <signal.h>
#include <stdbool.h>

/* Whether the calling thread has one that may not hold a signal's frame and our handler. */
bool swi_signal_stack_is_small(void);

/* Calls the function. If the caller is near the end of `stack`, that happens on a stack of ours,
 * and leaves all signals blocked. */
void swi_with_stack_room(const stack_t *stack, void (*function)(void *argument), void *argument);

void swi_stack_room_reset_after_fork(void);

#endif
