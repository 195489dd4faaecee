/* Collects finished calls until they are read. */
#include "trace/journal.h"

int swi_batch_init(struct swi_call_batch *batch)
{
    *batch = (struct swi_call_batch){0};
    return swi_profile_init(&batch->stacks);
}

void swi_batch_deinit(struct swi_call_batch *batch)
{
    swi_vec_deinit(&batch->calls);
    swi_profile_deinit(&batch->stacks);
}

static void add_call(void *context, const struct swi_traced_thread *thread,
                     const struct swi_traced_call *call)
{
    (void)thread;
    struct swi_journal *journal = context;
    if (journal->batch.calls.count >= journal->max_calls ||
        !swi_vec_add(&journal->batch.calls, *call))
        journal->overflowed++;
}

static void retract(void *context, const struct swi_traced_thread *thread)
{
    struct swi_call_batch *batch = &((struct swi_journal *)context)->batch;
    struct swi_traced_call *calls = batch->calls.at;
    size_t kept = batch->calls.count;
    while (kept && calls[kept - 1].start_ns + calls[kept - 1].duration_ns >= thread->birth_ns)
        kept--;
    for (size_t i = kept; i < batch->calls.count; i++)
        if (calls[i].tid != thread->tid)
            calls[kept++] = calls[i];
    batch->calls.count = kept;
}

struct swi_call_sink swi_journal_sink(struct swi_journal *journal)
{
    return (struct swi_call_sink){add_call, retract, journal, &journal->batch.stacks};
}

void swi_journal_swap(struct swi_journal *journal, struct swi_pairer *pairer,
                      struct swi_call_batch *batch)
{
    /* Calls that have not returned yet take their stacks along. */
    for (uint32_t slot = 1; slot <= pairer->used; slot++) {
        struct swi_traced_thread *thread = &pairer->threads[slot];
        if (thread->stack)
            thread->stack = swi_move_stack(&batch->stacks, &journal->batch.stacks, thread->stack);
    }
    struct swi_call_batch empty = *batch;
    *batch = journal->batch;
    journal->batch = empty;
}
