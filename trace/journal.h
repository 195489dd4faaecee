/* The calls that a trace has seen since it was last read, in bounded memory. */
#ifndef SWI_TRACE_JOURNAL_H
#define SWI_TRACE_JOURNAL_H

#include "trace/follower.h"

struct swi_call_batch {
    SWI_VEC(struct swi_traced_call) calls;
    struct swi_profile stacks;
};

struct swi_journal {
    struct swi_call_batch batch;
    size_t max_calls;
    uint64_t overflowed;
};

/* Returns 0 or -ENOMEM. Deinit is safe after either. */
int swi_batch_init(struct swi_call_batch *batch);
void swi_batch_deinit(struct swi_call_batch *batch);

/* *journal must not move. */
struct swi_call_sink swi_journal_sink(struct swi_journal *journal);

/* Exchanges the journal's batch for an empty one. The tracer must be held. */
void swi_journal_swap(struct swi_journal *journal, struct swi_pairer *pairer,
                      struct swi_call_batch *batch);

#endif
