/* The names of what can be traced or counted here. Each function appends NUL-terminated names to
 * `out`, in no order, and returns 0 or a negative errno. Call swi_probe_calls() first. */
#ifndef SWI_TRACE_LISTS_H
#define SWI_TRACE_LISTS_H

#include "base/error.h"
#include "base/writer.h"

typedef int swi_lister(struct swi_writer *out, struct swi_error *error);

swi_lister swi_list_core_events;   /* "task-clock": those that this user can open */
swi_lister swi_list_uncore_events; /* "msr/tsc/" */
swi_lister swi_list_tracepoints;   /* "sched:sched_switch" */
swi_lister swi_list_all_events;    /* without tracepoints where those are denied */
swi_lister swi_list_syscalls;      /* "newuname"; only this kernel's, where tracefs can tell */

#endif
