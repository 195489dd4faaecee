/* Says what a blocked system call's descriptors are. Signal-safe. */
#ifndef SWI_FAULT_WAITS_DESCRIPTORS_H
#define SWI_FAULT_WAITS_DESCRIPTORS_H

#include "base/writer.h"
#include "process/proc.h"

/* Writes " on pipe:[4711] (fd 3)", or nothing for a call without descriptors. With `thorough`, a
 * socket's addresses too, which takes a pass over the kernel's tables. */
void swi_put_descriptors(struct swi_writer *out, int proc_tid, const struct swi_proc_syscall *call,
                         bool thorough);

#endif
