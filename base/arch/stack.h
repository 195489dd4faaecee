/* Runs a function on a stack of our own, since a signal handler's may have a few KiB left. */
#ifndef SWI_BASE_ARCH_STACK_H
#define SWI_BASE_ARCH_STACK_H

/* `top` is the stack's high end, aligned to 16 bytes. A handler with SA_ONSTACK that runs
 * meanwhile would overwrite the caller's frames on the alternate stack, so block signals first. */
void swi_call_on_stack(void *argument, void (*function)(void *argument), void *top);

#endif
