/* The CPUs and threads that a trace can attach to. Signal-safe. */
#ifndef SWI_TRACE_TARGETS_H
#define SWI_TRACE_TARGETS_H

#include "base/cursor.h"
#include "base/error.h"
#include "trace/options.h"

enum { SWI_CPUS_MAX = 8192 };

struct swi_cpu_set {
    bool has[SWI_CPUS_MAX];
    size_t count;
};

/* Reads the kernel's "0-3,8". Pure. */
void swi_parse_cpu_list(struct swi_cursor text, struct swi_cpu_set *cpus);
void swi_online_cpus(struct swi_cpu_set *cpus);

/* Fails with -ESRCH for a pid that does not exist, -ENODEV for a CPU that is not online, and
 * -ENOENT without a /proc of our pid namespace. */
int swi_check_targets(const struct swi_trace_options *options, struct swi_error *error);

/* Visits the threads of a process; pid 0 is this one. Returns 0 or a negative errno. */
int swi_each_thread(int pid, void (*visit)(void *context, int pid, int tid), void *context);

/* What the time namespace adds to the kernel's CLOCK_MONOTONIC. */
int64_t swi_time_namespace_offset(void);

#endif
