/* Sums each thread's time by state, and groups the threads that are alike. */
#include "report/text/summary.h"

#include "base/sort.h"

#include <errno.h>
#include <string.h>

enum {
    SMALLEST_GROUP = 3,
    /* With more threads than this, sharing a heaviest stack is enough to be grouped. With fewer,
     * a thread must also have spent nearly all its time there. */
    FEW_THREADS = 32,
};

static struct swi_split split_of(struct swi_summary *summary, const struct swi_tally *tallies,
                                 size_t count)
{
    struct swi_split split = {0};
    uint64_t *sums = summary->count_of_string.at;
    for (const struct swi_tally *tally = tallies; tally < tallies + count; tally++) {
        split.total += tally->count;
        split.samples += tally->samples;
        split.by_state[tally->state] += tally->count;
        if (tally->state != SWI_STATE_BLOCKED || !tally->syscall)
            continue;
        sums[tally->syscall] += tally->count;
        if (sums[tally->syscall] > split.in_syscall) {
            split.in_syscall = sums[tally->syscall];
            split.syscall = tally->syscall;
        }
    }
    for (size_t i = 0; i < count; i++)
        sums[tallies[i].syscall] = 0;
    return split;
}

static bool is_main(const struct swi_profile *profile, uint32_t thread)
{
    return profile->threads.at[thread].tid == profile->threads.at[thread].pid;
}

static int find_likeness(struct swi_thread_summary *thread, struct swi_tree *tree, bool among_many)
{
    if (swi_tree_build(tree, thread->tallies, thread->tally_count) < 0)
        return -ENOMEM;
    const struct swi_tree_node *heaviest = &tree->nodes.at[swi_tree_heaviest(tree)];
    bool is_steady = heaviest->self >= thread->split.total - thread->split.total / 10;
    bool is_alone = is_main(tree->profile, thread->thread);
    if ((is_steady || among_many) && (!is_alone || among_many))
        thread->likeness = (uint64_t)heaviest->chain << 2 | (uint64_t)is_alone << 1 | is_steady;
    return 0;
}

static int compare_likeness(const void *left, const void *right, void *context)
{
    const struct swi_thread *threads = context;
    const struct swi_thread_summary *a = left;
    const struct swi_thread_summary *b = right;
    if (a->likeness != b->likeness)
        return SWI_ORDER(a->likeness, b->likeness);
    int order = SWI_ORDER(threads[a->thread].tid, threads[b->thread].tid);
    return order ? order : SWI_ORDER(a->thread, b->thread);
}

static int compare_groups(const void *left, const void *right, void *context)
{
    const struct swi_thread *threads = context;
    const struct swi_thread_group *a = left;
    const struct swi_thread_group *b = right;
    if (a->has_main_thread != b->has_main_thread)
        return SWI_ORDER(b->has_main_thread, a->has_main_thread);
    int order = SWI_ORDER(b->split.by_state[SWI_STATE_CPU], a->split.by_state[SWI_STATE_CPU]);
    if (!order)
        order = SWI_ORDER(a->count, b->count);
    if (!order)
        order = SWI_ORDER(threads[a->members->thread].tid, threads[b->members->thread].tid);
    return order ? order : SWI_ORDER(a->members->thread, b->members->thread);
}

int swi_summary_gather(struct swi_summary *summary, const struct swi_thread_group *group)
{
    summary->gathered.count = 0;
    for (size_t i = 0; i < group->count; i++) {
        const struct swi_thread_summary *member = &group->members[i];
        if (!swi_vec_copy_in(&summary->gathered, sizeof *member->tallies, member->tallies,
                             member->tally_count))
            return -ENOMEM;
    }
    return 0;
}

static int make_groups(struct swi_summary *summary, const struct swi_profile *profile)
{
    struct swi_thread_summary *threads = summary->threads.at;
    size_t total = summary->threads.count;
    bool is_one_process = true;
    for (size_t i = 1; i < total; i++)
        is_one_process &= profile->threads.at[threads[i].thread].pid ==
                          profile->threads.at[threads[0].thread].pid;
    swi_sort(threads, total, sizeof *threads, compare_likeness, profile->threads.at);
    for (size_t at = 0, count; at < total; at += count) {
        uint64_t likeness = threads[at].likeness;
        for (count = 1; likeness && at + count < total && threads[at + count].likeness == likeness;)
            count++;
        count = count < SMALLEST_GROUP ? 1 : count;
        struct swi_thread_group *group = swi_vec_push(&summary->groups);
        if (!group)
            return -ENOMEM;
        *group = (struct swi_thread_group){.members = threads + at, .count = count};
        group->has_main_thread = is_one_process && is_main(profile, threads[at].thread);
        if (swi_summary_gather(summary, group) < 0)
            return -ENOMEM;
        group->split = split_of(summary, summary->gathered.at, summary->gathered.count);
    }
    swi_sort(summary->groups.at, summary->groups.count, sizeof *summary->groups.at, compare_groups,
             profile->threads.at);
    return 0;
}

int swi_summarize(struct swi_summary *summary, struct swi_tree *tree,
                  const struct swi_tallies *tallies, size_t *next)
{
    summary->threads.count = summary->groups.count = 0;
    if (!summary->count_of_string.count &&
        !swi_vec_grow(&summary->count_of_string, tree->profile->strings.count))
        return -ENOMEM;
    const struct swi_tally *list = tallies->list.at;
    for (uint32_t event = list[*next].event;
         *next < tallies->list.count && list[*next].event == event;) {
        struct swi_thread_summary *thread = swi_vec_push(&summary->threads);
        if (!thread)
            return -ENOMEM;
        thread->tallies = list + *next;
        thread->tally_count = swi_tallies_of_thread(tallies, *next);
        thread->thread = thread->tallies->thread;
        thread->split = split_of(summary, thread->tallies, thread->tally_count);
        *next += thread->tally_count;
    }
    for (size_t i = 0; i < summary->threads.count; i++)
        if (find_likeness(&summary->threads.at[i], tree, summary->threads.count > FEW_THREADS) < 0)
            return -ENOMEM;
    return make_groups(summary, tree->profile);
}

void swi_summary_deinit(struct swi_summary *summary)
{
    swi_vec_deinit(&summary->threads);
    swi_vec_deinit(&summary->groups);
    swi_vec_deinit(&summary->gathered);
    swi_vec_deinit(&summary->count_of_string);
}
