/* The thread that a signal has taken away from its work, and that waits in our handler until a dump
 * is written. Logs show it as it was before the signal. Signal-safe. */
#ifndef SWI_FAULT_INTERRUPTED_H
#define SWI_FAULT_INTERRUPTED_H

#include "base/arch/arch.h"
#include "process/proc.h"

struct swi_interrupted {
    struct swi_regs regs;
    struct swi_proc_syscall call; /* its number is -1 if unknown */
    int pid;
    int tid; /* 0 for none */
};

/* For one thread at a time. NULL says that it goes on. */
void swi_interrupted_set(const struct swi_interrupted *thread);

/* False if the process has no such thread. */
bool swi_interrupted_get(int pid, struct swi_interrupted *thread);

#endif
