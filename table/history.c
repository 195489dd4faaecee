/* The flight recorder's sample log and its threads. */
#include "table/history.h"

#include "base/map.h"

#include <errno.h>

int swi_history_init(struct swi_history *history, size_t table_bytes, size_t log_bytes,
                     uint64_t period_ns)
{
    *history = (struct swi_history){.log_capacity = log_bytes / sizeof *history->log,
                                    .period_ns = period_ns};
    history->log =
        swi_map_unforked(history->log_capacity * sizeof *history->log, "stackwatch sample log");
    if (!history->log || !swi_vec_push(&history->threads))
        return -ENOMEM;
    return swi_stack_table_init(&history->stacks, table_bytes);
}

void swi_history_deinit(struct swi_history *history)
{
    swi_stack_table_deinit(&history->stacks);
    swi_vec_deinit(&history->threads);
    swi_vec_deinit(&history->stream_scratch);
    swi_unmap(history->log, history->log_capacity * sizeof *history->log);
    *history = (struct swi_history){0};
}

static struct swi_run *run_at(const struct swi_history *history, uint64_t position)
{
    return &history->log[position % history->log_capacity];
}

uint32_t swi_history_add_thread(struct swi_history *history, int tid, uint64_t birth)
{
    uint32_t index = history->free_thread;
    if (index)
        history->free_thread = history->threads.at[index].next_free;
    else if (swi_vec_push(&history->threads))
        index = (uint32_t)history->threads.count - 1;
    else
        return 0;
    history->threads.at[index] = (struct swi_history_thread){.tid = tid, .birth = birth, .refs = 1};
    return index;
}

static void release_thread(struct swi_history *history, uint32_t index)
{
    struct swi_history_thread *thread = &history->threads.at[index];
    if (--thread->refs)
        return;
    thread->next_free = history->free_thread;
    history->free_thread = index;
}

static void drop_oldest(struct swi_history *history)
{
    const struct swi_run *run = run_at(history, history->first++);
    swi_stack_table_release(&history->stacks, run->stack);
    release_thread(history, run->thread);
    history->first_with_stack = SWI_MAX(history->first_with_stack, history->first);
}

static void close_run(struct swi_history *history, struct swi_history_thread *thread)
{
    if (!thread->open.count)
        return;
    if (history->end - history->first == history->log_capacity) {
        history->lost[SWI_LOSS_LOG_FULL] += run_at(history, history->first)->count;
        drop_oldest(history);
    }
    *run_at(history, history->end++) = thread->open;
    thread->refs++;
    thread->open.count = 0;
}

void swi_history_end_thread(struct swi_history *history, uint32_t thread)
{
    close_run(history, &history->threads.at[thread]);
    release_thread(history, thread);
}

/* Takes stacks from the oldest runs until a node comes free. False if none does. */
static bool free_some_nodes(struct swi_history *history)
{
    uint32_t used = history->stacks.used;
    while (history->stacks.used == used && history->first_with_stack < history->end) {
        struct swi_run *run = run_at(history, history->first_with_stack++);
        if (run->stack < SWI_MARK_END)
            continue;
        swi_stack_table_release(&history->stacks, run->stack);
        run->stack = SWI_MARK_TABLE_FULL;
        history->lost[SWI_LOSS_TABLE_FULL] += run->count;
    }
    return history->stacks.used < used;
}

uint32_t swi_history_add_stack(struct swi_history *history, const struct swi_raw_frame *frames,
                               size_t count)
{
    /* A stack that could never fit must not cost the others their place. */
    if (count > history->stacks.capacity - SWI_MARK_END)
        return SWI_MARK_TABLE_FULL;
    uint32_t id;
    while (!(id = swi_stack_table_insert(&history->stacks, frames, count)))
        if (!free_some_nodes(history))
            return SWI_MARK_TABLE_FULL;
    return id;
}

static bool continues(const struct swi_history *history, const struct swi_run *open,
                      const struct swi_run *run)
{
    return open->count && open->stack == run->stack && open->state == run->state &&
           open->syscall == run->syscall && open->place == run->place &&
           swi_run_end(history, open) == run->time_ns && run->count <= UINT32_MAX - open->count;
}

void swi_history_append(struct swi_history *history, const struct swi_run *run)
{
    struct swi_history_thread *thread = &history->threads.at[run->thread];
    if (!run->count)
        return;
    history->periods += run->count;
    if (run->stack == SWI_MARK_TABLE_FULL)
        history->lost[SWI_LOSS_TABLE_FULL] += run->count;
    if (continues(history, &thread->open, run)) {
        thread->open.count += run->count;
        return;
    }
    swi_stack_table_hold(&history->stacks, run->stack);
    close_run(history, thread);
    thread->open = *run;
}

void swi_history_expire(struct swi_history *history, uint64_t before_ns)
{
    while (history->first < history->end &&
           swi_run_end(history, run_at(history, history->first)) <= before_ns)
        drop_oldest(history);
}

void swi_history_each(const struct swi_history *history, uint64_t position,
                      void (*visit)(void *context, const struct swi_run *run), void *context)
{
    for (position = SWI_MAX(position, history->first); position < history->end; position++)
        visit(context, run_at(history, position));
    for (size_t i = 1; i < history->threads.count; i++)
        if (history->threads.at[i].open.count)
            visit(context, &history->threads.at[i].open);
}
