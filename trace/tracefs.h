/* Finds tracefs without mounting it, and reads how its records are laid out. Signal-safe. */
#ifndef SWI_TRACE_TRACEFS_H
#define SWI_TRACE_TRACEFS_H

#include "base/cursor.h"
#include "base/error.h"

/* What grants tracing, for the end of a message. */
#define SWI_TRACE_REMEDY                                                                           \
    "run as root or with CAP_SYS_ADMIN, or with CAP_PERFMON and a readable tracefs at "            \
    "/sys/kernel/tracing"

/* A descriptor of its events directory; or -EACCES, or -ENOENT on a kernel without it.
 * Call swi_probe_calls() first. */
int swi_tracefs_open(struct swi_error *error);

/* Where the fields that we use lie in the records of raw_syscalls:sys_enter and sys_exit. */
struct swi_syscall_layout {
    uint64_t id; /* of the tracepoint */
    size_t number_at;
    size_t value_at; /* the first argument, or the return value */
};

/* Pure. `value` names that field. False unless the id and both fields are there, 8 bytes wide. */
bool swi_parse_syscall_format(struct swi_cursor text, const char *value,
                              struct swi_syscall_layout *layout);

int swi_read_syscall_layouts(struct swi_syscall_layout *enter, struct swi_syscall_layout *leave,
                             struct swi_error *error);

#endif
