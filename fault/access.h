/* Whether another process's stacks and system calls can be read, and if not, why. Signal-safe. */
#ifndef SWI_FAULT_ACCESS_H
#define SWI_FAULT_ACCESS_H

#include "process/tasks.h"
#include "table/fault_record.h"

/* Yama logs each refusal, so ask once, and read no more of a process that is closed. */
enum swi_denial swi_check_access(const struct swi_tasks *tasks);

/* kernel.yama.ptrace_scope; 0 without Yama. */
int swi_yama_scope(void);

#endif
