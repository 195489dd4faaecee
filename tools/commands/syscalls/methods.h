/* The two ways to learn a program's system calls. Each runs the child to its end, fills the
 * sums, and returns an exit status, having said why it failed. */
#ifndef SWI_TOOLS_COMMANDS_SYSCALLS_METHODS_H
#define SWI_TOOLS_COMMANDS_SYSCALLS_METHODS_H

#include "tools/commands/syscalls/child.h"
#include "tools/commands/syscalls/sums.h"

/* `calls` is NULL for all. Where tracing is not to be had, the program has not run, and the
 * sums are marked as sampled. */
int swi_trace_child(struct swi_child *child, const struct swi_syscall_set *calls,
                    struct swi_syscall_sums *sums);

int swi_sample_child(struct swi_child *child, const struct swi_syscall_set *calls,
                     struct swi_syscall_sums *sums);

#endif
