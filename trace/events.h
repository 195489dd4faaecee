/* The perf events of one trace, and the rings that they write to. Use them from one descriptor
 * table, and open them on a thread that outlives them. Signal-safe. */
#ifndef SWI_TRACE_EVENTS_H
#define SWI_TRACE_EVENTS_H

#include "trace/feed.h"
#include "trace/options.h"
#include "trace/tracefs.h"

/* In the order in which they are opened, which is the reverse of that in which they fire: so
 * the time to copy a stack is no part of the call's. */
enum swi_event_role {
    SWI_EVENT_EXIT, /* with forks, names and mappings; on every CPU, since a call may move */
    SWI_EVENT_ENTER,
    SWI_EVENT_ENTER_STACK, /* stacks have rings of their own, so that they cannot crowd out calls */
    SWI_EVENT_SWITCH_STACK,
    SWI_EVENT_CLOCK_STACK,
    SWI_EVENT_ROLES,
};

struct swi_open_event {
    int fd;
    enum swi_event_role role;
};

struct swi_trace_events {
    struct swi_feed feed;
    struct swi_syscall_layout enter;
    struct swi_syscall_layout leave;
    struct perf_event_attr attrs[SWI_EVENT_ROLES];
    SWI_VEC(struct swi_open_event) open;
};

/* *events is zeroed. They start disabled. Close them after a failure too. Fails with -EACCES,
 * -ESRCH for a pid, -EMFILE, -ENOMEM, or -ENOENT without the tracepoints. */
int swi_events_open(struct swi_trace_events *events, const struct swi_trace_options *options,
                    struct swi_error *error);
void swi_events_close(struct swi_trace_events *events);

void swi_events_switch(const struct swi_trace_events *events, enum swi_event_role role, bool on);

/* A thread that is being created copies the events' state before it joins them, so it can miss a
 * switch; and the kernel may then swap its events with its parent's, which passes the stale state
 * on to every later thread. This waits until the creations under way in a process have joined.
 * Switch again after it. */
void swi_events_await_births(int pid);

/* How many calls have begun, whether or not their records found room. */
uint64_t swi_events_count_entries(const struct swi_trace_events *events);

#endif
