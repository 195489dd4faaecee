/* What can be told of calls through pointers, which as far as the call instruction says may lead
 * to any function. */
#ifndef SWI_UNWIND_RECOVER_POINTERS_H
#define SWI_UNWIND_RECOVER_POINTERS_H

#include "unwind/walk.h"

/* For a walk that stands at a return address: loads the pointer that the call went through again,
 * from the frame's registers and from memory as it is now. 0 if it cannot be found. */
uint64_t swi_reload_call_pointer(const struct swi_walk *walk);

/* False only if the function's module neither takes its address, nor exports it, nor jumps to it,
 * so that only a direct call can enter it. Reads the whole module, for a bounded number of
 * functions. */
bool swi_may_be_called_indirectly(struct swi_unwinder *unwinder, uint64_t entry);

#endif
