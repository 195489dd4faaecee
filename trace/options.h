/* What a trace is to watch. */
#ifndef SWI_TRACE_OPTIONS_H
#define SWI_TRACE_OPTIONS_H

#include "trace/syscalls.h"

enum swi_trace_stacks {
    SWI_STACKS_NONE,
    SWI_STACKS_ALL,
    SWI_STACKS_SLOW, /* of every call while they are few; then of those that block or run long */
};

struct swi_trace_options {
    const struct swi_syscall_set *calls; /* NULL: all */
    const int *pids;                     /* 0 is this process; none: every process */
    size_t pid_count;
    const int *cpus; /* where a call must begin; none: anywhere */
    size_t cpu_count;
    enum swi_trace_stacks stacks;
    size_t ring_bytes; /* for each CPU; 0 for the default */
    bool no_children;  /* leaves out child processes, where the kernel can */
};

#endif
