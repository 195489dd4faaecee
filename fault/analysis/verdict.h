/* Says in plain words what happened. Signal-safe. */
#ifndef SWI_FAULT_ANALYSIS_VERDICT_H
#define SWI_FAULT_ANALYSIS_VERDICT_H

#include "base/writer.h"
#include "fault/collect.h"

/* One sentence, with no newline. */
void swi_put_verdict(struct swi_writer *out, const struct swi_evidence *evidence);

/* "SIGSEGV (SEGV_MAPERR): null pointer dereference at 0x8" */
void swi_put_signal(struct swi_writer *out, const struct swi_fault_event *fault);

/* "worker-2 (tid 4711)" */
void swi_put_actor(struct swi_writer *out, const struct swi_actor *actor);

/* "waiting for mutex 0x... (db_lock), held by worker-2 (tid 4711)", "in read() on ...", "running"
 */
void swi_put_activity(struct swi_writer *out, const struct swi_evidence *evidence,
                      const struct swi_actor *actor);

/* What took most of the window. */
struct swi_main_share {
    enum swi_state state;
    uint32_t syscall; /* string */
    uint32_t stack;   /* as deep as three quarters of that state's samples agree */
    uint64_t count;
    uint64_t total;
};

struct swi_main_share swi_find_main_share(const struct swi_evidence *evidence);

/* Whether the subject is still in the wait that took most of the window. */
bool swi_is_still_waiting(const struct swi_evidence *evidence, const struct swi_main_share *share);

#endif
