/* Gives periods of a thread's account to stacks and marks in the history. */
#include "sampler/attribute.h"

#include "sampler/script_source.h"
#include "sampler/stack_pages.h"
#include "table/cut.h"

/* Copied above the outermost frame, whose own slots a search for a lost register may need. */
enum { ROOT_MARGIN_BYTES = 256 };

static void learn_extent(struct swi_followed *thread, uint64_t sp, struct swi_unwind_result result)
{
    if (result.stop == SWI_UNWIND_COPY_ENDED) {
        thread->stack_top = 0;
        thread->deepest = SWI_PERF_COPY_MAX;
    } else if (result.stop == SWI_UNWIND_ROOT || result.stop == SWI_UNWIND_TOO_DEEP) {
        /* The frames that fit the depth limit may take more room next time. */
        size_t used = swi_sub_saturating(result.last_sp, sp);
        used += result.stop == SWI_UNWIND_ROOT ? ROOT_MARGIN_BYTES : used / 2;
        thread->stack_top = sp + used;
        thread->deepest = SWI_MAX(thread->deepest, SWI_MIN(used, (size_t)SWI_PERF_COPY_MAX));
    }
    if (thread->timer)
        swi_timer_set_stack_top(thread->timer, thread->stack_top);
}

/* A larger copy is no cure for one that the kernel has ended early. */
static void mend_short_copy(struct swi_collector *collector, const struct swi_followed *thread,
                            const struct swi_snapshot *snapshot, struct swi_unwind_result *result)
{
    struct swi_raw_frame *last = &collector->frames[result->count - 1];
    if (result->stop != SWI_UNWIND_COPY_ENDED || snapshot->live_stack ||
        !thread->perf.ring.control ||
        !swi_fill_absent_pages(&swi_own_memory, snapshot, thread->perf.shape.copy_bytes))
        return;
    result->stop = SWI_UNWIND_NO_RULE;
    if (last->pc == SWI_MARK_TRUNCATED)
        *last = swi_cut_frame(SWI_CUT_ABSENT_PAGE);
}

uint32_t swi_keep_snapshot(struct swi_sampler *sampler, struct swi_followed *thread,
                           const struct swi_snapshot *snapshot)
{
    struct swi_collector *collector = sampler->collector;
    struct swi_unwind_result result = swi_unwind_followed(sampler, thread, snapshot);
    if (!result.count)
        return SWI_MARK_LOST;
    if (collector->memory_hidden && collector->frames[result.count - 1].pc == SWI_MARK_TRUNCATED)
        collector->frames[result.count - 1] = swi_cut_frame(SWI_CUT_NO_MEMORY);
    mend_short_copy(collector, thread, snapshot, &result);
    learn_extent(thread, snapshot->regs.value[SWI_REG_SP], result);
    /* Only a look gives the thread a larger copy. */
    if (result.stop == SWI_UNWIND_COPY_ENDED && thread->perf.ring.control &&
        thread->perf.shape.copy_bytes < SWI_PERF_COPY_MAX)
        sampler->next_look_ns =
            SWI_MIN(sampler->next_look_ns, thread->account.seen_ns + 10 * SWI_MS);
    sampler->counts.truncated += result.stop != SWI_UNWIND_ROOT;
    return swi_history_add_stack(&sampler->history, collector->frames, result.count);
}

static void credit(struct swi_sampler *sampler, struct swi_followed *thread, enum swi_due due,
                   uint32_t count, struct swi_seen_wait where, enum swi_state state)
{
    if (!count)
        return;
    const struct swi_run run = {.time_ns = swi_time_account_take(&thread->account, due, count),
                                .place = where.object,
                                .count = count,
                                .stack = where.stack,
                                .thread = thread->record,
                                .syscall = where.syscall,
                                .state = (uint8_t)state};
    swi_history_append(&sampler->history, &run);
    sampler->counts.periods[state] += count;
}

void swi_attribute_cpu(struct swi_sampler *sampler, struct swi_followed *thread, uint32_t count,
                       enum swi_mark mark, enum swi_loss loss)
{
    credit(sampler, thread, SWI_DUE_CPU, count, swi_wait_at_mark(mark), SWI_STATE_CPU);
    sampler->history.lost[loss] += count;
}

void swi_attribute_sample(struct swi_sampler *sampler, struct swi_followed *thread, uint32_t count,
                          uint32_t stack, int cpu)
{
    const struct swi_seen_wait where = {stack, -1, cpu < 0 ? 0 : (uint64_t)cpu + 1};
    credit(sampler, thread, SWI_DUE_CPU, count, where, SWI_STATE_CPU);
    if (stack == SWI_MARK_LOST)
        sampler->history.lost[SWI_LOSS_INVALID] += count;
}

void swi_set_latest_stack(struct swi_sampler *sampler, struct swi_followed *thread, uint32_t stack)
{
    swi_stack_table_hold(&sampler->history.stacks, stack);
    swi_stack_table_release(&sampler->history.stacks, thread->latest_stack);
    thread->latest_stack = stack < SWI_MARK_END ? 0 : stack;
}

uint32_t swi_attribute_blocked(struct swi_sampler *sampler, struct swi_followed *thread,
                               uint32_t most, struct swi_seen_wait wait)
{
    uint32_t count = wait.stack ? swi_time_account_due(&thread->account, SWI_DUE_BLOCKED, 0) : 0;
    count = SWI_MIN(count, most);
    credit(sampler, thread, SWI_DUE_BLOCKED, count, wait,
           wait.stack == SWI_MARK_STOPPED ? SWI_STATE_STOPPED : SWI_STATE_BLOCKED);
    if (wait.stack == SWI_MARK_BLOCKED)
        sampler->history.lost[SWI_LOSS_BLOCKED_UNSEEN] += count;
    else if (wait.stack == SWI_MARK_LOST)
        sampler->history.lost[SWI_LOSS_INVALID] += count;
    return count;
}

/* Returns a stack that the caller holds. */
static uint32_t with_runnable_leaf(struct swi_sampler *sampler, uint32_t stack)
{
    struct swi_raw_frame *frames = sampler->collector->frames;
    const struct swi_stack_node *nodes = sampler->history.stacks.nodes;
    size_t count = 0;
    frames[count++] = (struct swi_raw_frame){.pc = SWI_MARK_RUNNABLE};
    for (; stack && count <= SWI_DEPTH_MAX; stack = nodes[stack].caller)
        frames[count++] = nodes[stack].frame;
    return stack ? SWI_MARK_RUNNABLE : swi_history_add_stack(&sampler->history, frames, count);
}

uint32_t swi_attribute_runnable(struct swi_sampler *sampler, struct swi_followed *thread,
                                uint32_t most)
{
    uint32_t count = SWI_MIN(swi_time_account_due(&thread->account, SWI_DUE_WAIT, 0), most);
    if (!count)
        return 0;
    uint32_t stack = with_runnable_leaf(sampler, thread->latest_stack);
    credit(sampler, thread, SWI_DUE_WAIT, count, (struct swi_seen_wait){stack, -1, 0},
           SWI_STATE_RUNNABLE);
    swi_stack_table_release(&sampler->history.stacks, stack);
    return count;
}

void swi_write_off_cpu(struct swi_sampler *sampler, struct swi_followed *thread, uint64_t slack_ns)
{
    uint32_t count = swi_time_account_due(&thread->account, SWI_DUE_CPU, slack_ns);
    if (!count)
        return;
    bool has_ring = thread->perf.ring.control != NULL;
    /* The timer's signal waits for the end of a system call. */
    bool in_long_call = thread->timer && !thread->wait.stack;
    if (has_ring && thread->ring_overflowed) {
        swi_attribute_cpu(sampler, thread, count, SWI_MARK_LOST, SWI_LOSS_RING_FULL);
    } else if (has_ring && (thread->throttled || !sampler->collector->kernel_denied)) {
        swi_attribute_cpu(sampler, thread, count, SWI_MARK_LOST, SWI_LOSS_THROTTLED);
    } else if (has_ring || in_long_call) {
        swi_attribute_cpu(sampler, thread, count, SWI_MARK_KERNEL, SWI_LOSS_KERNEL);
        if (has_ring)
            thread->window_kernel_ns += count * sampler->config.period_ns;
    } else {
        swi_attribute_cpu(sampler, thread, count, SWI_MARK_CPU, SWI_LOSS_NO_SOURCE);
        swi_set_latest_stack(sampler, thread, 0);
    }
    if (thread->timer)
        thread->written_off += count;
}
