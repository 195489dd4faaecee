/* What a blocked call waits for, as one number. Pure. */
#ifndef SWI_SAMPLER_WAIT_OBJECT_H
#define SWI_SAMPLER_WAIT_OBJECT_H

#include "process/memory.h"
#include "process/proc.h"

/* As swi_sample.wait_object has it. */
uint64_t swi_wait_object(const struct swi_proc_syscall *call, const struct swi_memory *memory);

#endif
