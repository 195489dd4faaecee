/* Finds out which optional system calls a seccomp filter would kill us for. */
#ifndef SWI_PROCESS_SECCOMP_PROBE_H
#define SWI_PROCESS_SECCOMP_PROBE_H

#include "process/proc.h"

enum swi_call {
    SWI_CALL_PERF_EVENT_OPEN,
    SWI_CALL_PROCESS_VM_READV,
    SWI_CALL_CLOSE_RANGE,
    SWI_CALL_UNSHARE,
    SWI_CALL_TIMER_CREATE,
    SWI_CALL_FSOPEN,
    SWI_CALL_MEMFD_CREATE,
    SWI_CALL_PIPE2,
    SWI_CALL_SETPRIORITY,
    SWI_CALL_STATX,
    SWI_CALL_NETLINK_SOCKET,
    SWI_CALL_COUNT,
};

/* If the calling thread is under a filter that has not been tried yet, makes each call in a
 * throwaway child. Cheap otherwise. Signal-safe. */
void swi_probe_calls(void);

/* Leaves that to the first question below. A short program asks none, and opening /proc is dear. */
void swi_probe_postpone(void);
bool swi_probe_is_postponed(void);

/* Whether a thread with this status has no more filters than were tried. */
bool swi_probe_covers(const struct swi_proc_status *status);

/* Whether any probe, here or before a fork, has found a filter or could not rule one out. */
bool swi_probe_found_filter(void);

/* False if the last probe died of this call. A safe call may still fail with an errno. */
bool swi_call_is_safe(enum swi_call call);

#endif
