/* The sections of a fault log that show where threads stand. */
#include "fault/text/other_threads.h"

#include "base/sort.h"
#include "fault/analysis/activity.h"
#include "fault/analysis/process_waits.h"
#include "report/text/text.h"
#include "report/tree.h"

#include <string.h>

enum { GROUPS_SHOWN = 64, NAMES_SHOWN = 8 };

static void put_stack(struct swi_writer *out, const struct swi_analysis *analysis,
                      const struct swi_thread_state *thread, unsigned flags)
{
    swi_put_string(out, thread->stack_is_sample ? "; its latest sample:\n" : ":\n");
    if (thread->stack)
        swi_put_folded_stack(out, analysis->profile, thread->stack, "  ", flags);
    else
        swi_put_string(out, "  (stack unknown)\n");
    if (!thread->origin)
        return;
    swi_print(out, "  The outermost of its %u frames:\n", thread->depth);
    swi_put_folded_stack(out, analysis->profile, thread->origin, "  ", flags);
}

static bool same_functions(const struct swi_profile *profile, uint32_t a, uint32_t b)
{
    struct swi_tree tree;
    bool ready = swi_tree_init(&tree, profile, SWI_TREE_BY_FUNCTION) == 0;
    uint32_t chain = ready ? swi_tree_chain(&tree, a) : 0;
    bool same = chain && chain == swi_tree_chain(&tree, b);
    swi_tree_deinit(&tree);
    return same;
}

/* Where in its functions a running thread happened to be is not worth a second stack. */
static bool is_shown(const struct swi_profile *profile, const struct swi_thread_state *thread,
                     uint32_t shown)
{
    return shown && (thread->stack == shown ||
                     (!swi_is_blocked(thread) && same_functions(profile, thread->stack, shown)));
}

void swi_write_involved(struct swi_writer *out, const struct swi_analysis *analysis, uint32_t shown,
                        unsigned flags)
{
    for (size_t i = 0; i < analysis->chain.count; i++) {
        const struct swi_thread_state *thread = analysis->chain.at[i];
        swi_put_string(out, "\nThread ");
        swi_put_thread(out, analysis, thread);
        if (i == 0 && analysis->record->kind == SWI_FAULT_CRASH) {
            swi_put_string(out, " crashed here");
        } else {
            swi_put_string(out, " is ");
            swi_put_activity(out, analysis, thread);
            swi_put_search(out, analysis, thread);
        }
        if (i == 0 && is_shown(analysis->profile, thread, shown))
            swi_put_string(out, ", with the stack above.\n");
        else
            put_stack(out, analysis, thread, flags);
    }
}

/* Within a process, threads that wait for locks come first, then those that run. */
static int by_likeness(const struct swi_thread_state *a, const struct swi_thread_state *b)
{
    int order = SWI_ORDER(a->pid, b->pid);
    if (!order)
        order = SWI_ORDER(b->wait.address, a->wait.address);
    if (!order)
        order = SWI_ORDER(swi_is_blocked(a), swi_is_blocked(b));
    return order ? order : SWI_ORDER(a->stack, b->stack);
}

static int by_likeness_then_tid(const void *left, const void *right, void *context)
{
    const struct swi_thread_state *a = *(const struct swi_thread_state *const *)left;
    const struct swi_thread_state *b = *(const struct swi_thread_state *const *)right;
    int pid = ((const struct swi_analysis *)context)->record->pid;
    int order = SWI_ORDER(a->pid != pid, b->pid != pid);
    if (!order)
        order = by_likeness(a, b);
    return order ? order : SWI_ORDER(a->tid, b->tid);
}

static bool same_call(const struct swi_faults *faults, const struct swi_wait *a,
                      const struct swi_wait *b)
{
    const struct swi_descriptor *rows = faults->descriptors.at;
    return a->syscall == b->syscall && a->channel == b->channel && a->name == b->name &&
           a->descriptors_left_out == b->descriptors_left_out &&
           a->descriptors.count == b->descriptors.count &&
           (!a->descriptors.count ||
            memcmp(rows + a->descriptors.first, rows + b->descriptors.first,
                   a->descriptors.count * sizeof *rows) == 0);
}

static void put_group(struct swi_writer *out, const struct swi_analysis *analysis,
                      const struct swi_thread_state *const *members, size_t count, unsigned flags)
{
    bool same_words = true;
    swi_put_char(out, '\n');
    if (count > 1)
        swi_print(out, "%zu threads: ", count);
    for (size_t i = 0; i < count; i++) {
        same_words &= same_call(&analysis->profile->faults, &members[i]->wait, &members[0]->wait);
        if (i >= NAMES_SHOWN)
            continue;
        swi_put_string(out, i ? ", " : "");
        swi_put_thread(out, analysis, members[i]);
    }
    if (count > NAMES_SHOWN)
        swi_print(out, " and %zu more", count - NAMES_SHOWN);
    swi_put_string(out, same_words ? ", " : "; the first is ");
    swi_put_activity(out, analysis, members[0]);
    if (swi_wait_graph_cycle(&analysis->graph, members[0]))
        swi_put_string(out, " (deadlocked)");
    put_stack(out, analysis, members[0], flags);
}

void swi_write_other_threads(struct swi_writer *out, const struct swi_analysis *analysis,
                             unsigned flags)
{
    SWI_VEC(const struct swi_thread_state *) others = {0};
    for (SWI_EACH_ROW(thread, &analysis->profile->faults.threads, analysis->record->threads))
        if (!swi_chain_has(&analysis->chain, thread) && swi_vec_push(&others))
            others.at[others.count - 1] = thread;
    swi_sort(others.at, others.count, sizeof *others.at, by_likeness_then_tid, (void *)analysis);
    if (others.count)
        swi_print(out, "\nOther threads (%zu):\n", others.count);
    size_t at = 0;
    for (size_t groups = 0; at < others.count && groups < GROUPS_SHOWN; groups++) {
        size_t end = at + 1;
        while (end < others.count && !by_likeness(others.at[at], others.at[end]))
            end++;
        put_group(out, analysis, others.at + at, end - at, flags);
        at = end;
    }
    if (at < others.count)
        swi_print(out, "\n%zu more threads are in the history below.\n", others.count - at);
    swi_vec_deinit(&others);
}
