/* The table of traced threads, and the rules that pair their entries and exits. */
#include "trace/pairer.h"

#include "base/map.h"

#include <errno.h>

static size_t table_bytes(const struct swi_pairer *pairer)
{
    return ((size_t)pairer->capacity + 1) * sizeof *pairer->threads;
}

int swi_pairer_init(struct swi_pairer *pairer, uint32_t max_threads)
{
    pairer->capacity = max_threads;
    pairer->threads = swi_map(table_bytes(pairer), "stackwatch trace");
    return pairer->threads ? 0 : -ENOMEM;
}

void swi_pairer_deinit(struct swi_pairer *pairer)
{
    swi_unmap(pairer->threads, table_bytes(pairer));
    pairer->threads = NULL;
}

/* The link that leads to the thread, or the 0 at the end of its chain. */
static uint32_t *link_to(struct swi_pairer *pairer, int tid)
{
    uint32_t *link = &pairer->buckets[(uint32_t)tid % SWI_PAIRER_BUCKETS];
    while (*link && pairer->threads[*link].tid != tid)
        link = &pairer->threads[*link].next;
    return link;
}

struct swi_traced_thread *swi_pairer_find(struct swi_pairer *pairer, int tid)
{
    uint32_t slot = *link_to(pairer, tid);
    return slot ? &pairer->threads[slot] : NULL;
}

struct swi_traced_thread *swi_pairer_find_process(struct swi_pairer *pairer, int pid)
{
    for (uint32_t slot = 1; slot <= pairer->used; slot++)
        if (pairer->threads[slot].tid && pairer->threads[slot].pid == pid)
            return &pairer->threads[slot];
    return NULL;
}

static void abandon_call(struct swi_traced_thread *thread, uint64_t *counter)
{
    *counter += thread->in_call && !thread->call.ignored && !thread->ours;
    thread->in_call = false;
}

void swi_pairer_remove(struct swi_pairer *pairer, struct swi_traced_thread *thread)
{
    abandon_call(thread,
                 swi_pair_is_sound(pairer, thread) ? &pairer->unfinished : &pairer->dropped);
    *link_to(pairer, thread->tid) = thread->next;
    *thread = (struct swi_traced_thread){.slot = thread->slot, .next = pairer->first_free};
    pairer->first_free = thread->slot;
}

static void remove_threads(struct swi_pairer *pairer, bool busy_too)
{
    for (uint32_t slot = 1; slot <= pairer->used; slot++) {
        struct swi_traced_thread *thread = &pairer->threads[slot];
        if (thread->tid && (busy_too || !swi_pair_is_sound(pairer, thread)))
            swi_pairer_remove(pairer, thread);
    }
}

void swi_pairer_remove_all(struct swi_pairer *pairer)
{
    remove_threads(pairer, true);
}

static uint32_t take_slot(struct swi_pairer *pairer)
{
    if (!pairer->first_free && pairer->used < pairer->capacity)
        return ++pairer->used;
    if (!pairer->first_free)
        remove_threads(pairer, false);
    uint32_t slot = pairer->first_free;
    pairer->first_free = pairer->threads[slot].next;
    return slot;
}

struct swi_traced_thread *swi_pairer_add(struct swi_pairer *pairer, int pid, int tid)
{
    uint32_t old = *link_to(pairer, tid);
    if (old)
        swi_pairer_remove(pairer, &pairer->threads[old]);
    uint32_t slot = take_slot(pairer);
    if (!slot)
        return NULL;
    *link_to(pairer, tid) = slot;
    pairer->threads[slot] = (struct swi_traced_thread){
        .pid = pid, .tid = tid, .slot = slot, .serial = ++pairer->serial};
    return &pairer->threads[slot];
}

void swi_pair_gap(struct swi_pairer *pairer, uint64_t until_ns)
{
    pairer->unsafe_until_ns = SWI_MAX(pairer->unsafe_until_ns, until_ns);
}

void swi_pair_enter(struct swi_pairer *pairer, struct swi_traced_thread *thread,
                    const struct swi_traced_call *entry)
{
    pairer->entries++;
    if (!thread) {
        pairer->dropped += !entry->ignored;
        return;
    }
    /* A thread born while the events were being opened has them twice: inherited, and its own. */
    if (swi_pair_is_sound(pairer, thread) && thread->call.number == entry->number)
        return;
    abandon_call(thread, &pairer->dropped);
    thread->call = *entry;
    thread->in_call = true;
    thread->has_execed = false;
}

const struct swi_traced_call *swi_pair_exit(struct swi_pairer *pairer,
                                            struct swi_traced_thread *thread, uint64_t time_ns,
                                            int32_t number, int64_t result)
{
    struct swi_traced_call *call = &thread->call;
    call->stack = thread->stack_ns > pairer->unsafe_until_ns ? thread->stack : 0;
    thread->stack = 0;
    /* rt_sigreturn leaves as -1, and an exec as the new program's execve. */
    bool same_call = number == call->number || number == -1 || thread->has_execed;
    if (!swi_pair_is_sound(pairer, thread) || !same_call || call->ignored || thread->ours) {
        abandon_call(thread, &pairer->dropped);
        return NULL;
    }
    thread->in_call = false;
    call->duration_ns = swi_sub_saturating(time_ns, call->start_ns);
    call->result = result;
    call->pid = thread->pid;
    call->tid = thread->tid;
    memcpy(call->comm, thread->comm, sizeof call->comm);
    return call;
}

void swi_pair_exec(struct swi_pairer *pairer, int pid)
{
    /* Every other thread has ended by now, the old main thread too. */
    uint32_t slot = *link_to(pairer, pid);
    struct swi_traced_thread *thread =
        slot ? &pairer->threads[slot] : swi_pairer_find_process(pairer, pid);
    if (thread && !slot) {
        *link_to(pairer, thread->tid) = thread->next;
        thread->next = 0;
        thread->tid = pid;
        *link_to(pairer, pid) = thread->slot;
    }
    if (thread)
        thread->has_execed = true;
}
