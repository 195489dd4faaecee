/* Recognizes glibc's condition variables, semaphores and barriers, none of which has an owner.
 * Signal-safe. */
#ifndef SWI_FAULT_WAITS_OWNERLESS_H
#define SWI_FAULT_WAITS_OWNERLESS_H

#include "fault/waits/locks.h"

/* Pure. Every field of the object must agree with the call; else the result is SWI_WAIT_OTHER. */
struct swi_lock_wait swi_match_ownerless(const struct swi_proc_syscall *call,
                                         const struct swi_memory *memory);

#endif
