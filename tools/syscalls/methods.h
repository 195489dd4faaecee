/* The two ways to learn a program's system calls. Each runs the child to its end, fills the
 * summary, and returns an exit status, having said why it failed. */
#ifndef SWI_TOOLS_SYSCALLS_METHODS_H
#define SWI_TOOLS_SYSCALLS_METHODS_H

#include "tools/syscalls/child.h"
#include "tools/syscalls/summary.h"

/* `calls` is NULL for all. Where tracing is not to be had, the program has not run, and the
 * summary is marked as one to be sampled. */
int swi_trace_child(struct swi_child *child, const struct swi_syscall_set *calls,
                    struct swi_syscall_summary *summary);

int swi_sample_child(struct swi_child *child, const struct swi_syscall_set *calls,
                     struct swi_syscall_summary *summary);

#endif
