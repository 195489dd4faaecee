/* Puts records in time order, through a heap of bounded size. */
#include "tools/perfdata/order.h"

#include <stdlib.h>

/* Past this, stacks are left in the file and read again when their turn comes. */
enum { STACK_COPY_BYTES = 4 << 20 };

struct swi_held {
    struct swi_timed_record timed;
    size_t size;
    uint8_t bytes[];
};

static bool precedes(const struct swi_waiting *a, const struct swi_waiting *b)
{
    return a->time != b->time ? a->time < b->time : a->arrival < b->arrival;
}

/* The heap's last place is free. */
static void push(struct swi_order *order, struct swi_waiting waiting)
{
    struct swi_waiting *heap = order->heap.at;
    size_t at = order->heap.count - 1;
    for (; at && precedes(&waiting, &heap[(at - 1) / 2]); at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = waiting;
}

static struct swi_held *pop(struct swi_order *order)
{
    struct swi_waiting *heap = order->heap.at;
    struct swi_held *oldest = heap[0].held;
    size_t count = --order->heap.count;
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && precedes(&heap[child + 1], &heap[child]);
        if (!precedes(&heap[child], &heap[count]))
            break;
        heap[at] = heap[child];
    }
    heap[at] = heap[count];
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it loses track of which places are in use */
    return oldest;
}

static void deliver_oldest(struct swi_order *order)
{
    struct swi_held *held = pop(order);
    struct swi_perf_sample *sample = &held->timed.sample;
    if (sample->stack_size && !sample->stack) {
        sample->stack = order->stack;
        if (!swi_bytes_read_at(order->input, held->timed.stack_position, order->stack,
                               sample->stack_size))
            sample->stack_size = 0;
    }
    if (!order->input->recording->status)
        order->deliver(order->context, &held->timed);
    order->bytes -= sizeof *held + held->size;
    free(held);
}

static const void *keep(struct swi_held *held, const void *bytes, size_t size)
{
    if (!bytes || !size)
        return NULL;
    held->size += size;
    return memcpy(held->bytes + held->size - size, bytes, size);
}

/* A sample keeps its decoded parts. Any other record has none of those, and keeps its body. */
static struct swi_held *hold(const struct swi_order *order, const struct swi_timed_record *timed)
{
    const struct swi_cursor *record = &timed->record.body;
    size_t body = timed->record.type == PERF_RECORD_SAMPLE ? 0 : record->size;
    const struct swi_perf_sample *from = &timed->sample;
    uint64_t mask = order->input->recording->events.attrs.at[timed->event].sample_regs_user;
    size_t chain = from->callchain_count * sizeof(uint64_t);
    size_t branches = from->branch_count * sizeof(struct perf_branch_entry);
    size_t regs = from->regs ? (size_t)__builtin_popcountll(mask) * sizeof(uint64_t) : 0;
    size_t stack = timed->stack_position && order->bytes > STACK_COPY_BYTES ? 0 : from->stack_size;
    struct swi_held *held =
        malloc(sizeof *held + body + chain + branches + regs + stack + from->rest.size);
    if (!held)
        return NULL;
    *held = (struct swi_held){.timed = *timed};
    held->timed.record.body = swi_cursor(keep(held, record->start, body), body);
    struct swi_perf_sample *to = &held->timed.sample;
    to->callchain = keep(held, from->callchain, chain);
    to->branches = keep(held, from->branches, branches);
    to->regs = keep(held, from->regs, regs);
    to->stack = keep(held, from->stack, stack);
    to->rest.start = keep(held, from->rest.start, from->rest.size);
    to->raw = NULL;
    to->raw_size = 0;
    return held;
}

void swi_order_add(struct swi_order *order, const struct swi_timed_record *timed)
{
    struct swi_held *held = hold(order, timed);
    if (!held || !swi_vec_push(&order->heap)) {
        swi_recording_got(order->input->recording, false);
        free(held);
        return;
    }
    order->bytes += sizeof *held + held->size;
    order->newest = SWI_MAX(order->newest, timed->time);
    order->late += timed->record.type != PERF_RECORD_SAMPLE && timed->time < order->forced_time;
    push(order, (struct swi_waiting){timed->time, order->arrivals++, held});
    while (order->bytes > SWI_ORDER_MAX_BYTES) {
        order->forced_time = SWI_MAX(order->forced_time, order->heap.at->time);
        deliver_oldest(order);
    }
}

void swi_order_end_round(struct swi_order *order)
{
    while (order->heap.count && order->heap.at->time <= order->newest_of_last_round)
        deliver_oldest(order);
    order->newest_of_last_round = order->newest;
}

void swi_order_finish(struct swi_order *order)
{
    while (order->heap.count)
        deliver_oldest(order);
    swi_vec_deinit(&order->heap);
}
