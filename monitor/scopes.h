/* Deadlines that nest, on whichever thread opens them. A thread keeps only the scopes that are due
 * before all those around them, so the innermost one kept is the one to watch. */
#ifndef SWI_MONITOR_SCOPES_H
#define SWI_MONITOR_SCOPES_H

#include "monitor/marks.h"

enum { SWI_SCOPES_KEPT = 100 };

/* What the caller holds between the two calls. Without a thread, it ends nothing. */
struct __attribute__((may_alias)) swi_scope {
    struct swi_thread_scopes *thread;
    uint64_t serial;
    uint64_t level;
};

/* `name` must last until the scope has ended. A deadline of 0 is none. */
void swi_scope_begin(struct swi_scope *scope, const char *name, uint64_t deadline_ns);

/* Also ends the scopes inside it that a longjmp has left open. */
void swi_scope_end(const struct swi_scope *scope);

void swi_scopes_visit(const struct swi_work_visitor *visitor);

/* For a forked child, in which no scope is open. */
void swi_scopes_reset_after_fork(void);

#endif
