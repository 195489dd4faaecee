/* Finds the function in which a thread ran, or waited for a CPU, during a stall. */
#include "fault/analysis/main_work.h"

#include "fault/analysis/program_frames.h"
#include "report/tree.h"

uint64_t swi_function_key(const struct swi_profile *profile, uint32_t id)
{
    const struct swi_frame *frame = &profile->frames.at[id];
    return frame->name ? swi_hash_mix(1, frame->name)
                       : swi_hash_mix(2, frame->function ? frame->function : frame->pc);
}

static bool is_running(const struct swi_share *share)
{
    return share->stack && (share->state == SWI_STATE_CPU || share->state == SWI_STATE_RUNNABLE);
}

static bool build_tree(struct swi_tree *tree, const struct swi_profile *profile,
                       struct swi_rows shares)
{
    SWI_VEC(struct swi_tally) tallies = {0};
    bool ok = swi_tree_init(tree, profile, SWI_TREE_BY_FUNCTION) == 0;
    for (SWI_EACH_ROW(share, &profile->faults.shares, shares)) {
        if (!ok || !is_running(share) || swi_stack_is_mark(profile, share->stack))
            continue;
        struct swi_tally *tally = swi_vec_push(&tallies);
        if (tally)
            *tally = (struct swi_tally){.stack = share->stack, .count = share->count};
        ok = tally != NULL;
    }
    ok = ok && swi_tree_build(tree, tallies.at, tallies.count) == 0 && tree->nodes.count > 1;
    swi_vec_deinit(&tallies);
    return ok;
}

/* The deepest node that three quarters of the heaviest root's samples go through. In preorder with
 * the heaviest first, the heaviest path is nodes 1, 2, 3 ... */
static uint32_t agreed_node(const struct swi_tree_node *nodes)
{
    uint32_t last = 1;
    while (nodes[last].size > 1 && nodes[last + 1].total * 4 >= nodes[1].total * 3)
        last++;
    return last;
}

/* Of a node on the heaviest path. */
static uint32_t stack_of(const struct swi_tree *tree, uint32_t node)
{
    const struct swi_tree_node *nodes = tree->nodes.at;
    uint32_t leaf = node;
    while (!nodes[leaf].own_stack && nodes[leaf].size > 1)
        leaf++;
    uint32_t stack = nodes[leaf].own_stack;
    for (; leaf > node; leaf--)
        stack = tree->profile->stacks.at[stack].caller;
    return stack;
}

static void find_callees(struct swi_activity *work, const struct swi_tree *tree, uint32_t node,
                         uint64_t total)
{
    const struct swi_tree_node *nodes = tree->nodes.at;
    struct swi_callee found[SWI_COUNT_OF(work->callees)];
    size_t count = 0;
    for (uint32_t child = node + 1; child < node + nodes[node].size && count < SWI_COUNT_OF(found);
         child += nodes[child].size)
        if (nodes[child].total * 5 >= total &&
            swi_is_programs_frame(tree->profile, nodes[child].frame))
            found[count++] = (struct swi_callee){nodes[child].frame, nodes[child].total};
    for (size_t i = 0; count == SWI_COUNT_OF(found) && i < count; i++)
        work->callees[i] = found[i];
}

static bool goes_through(const struct swi_profile *profile, uint32_t stack, uint64_t function)
{
    while (stack && swi_function_key(profile, profile->stacks.at[stack].frame) != function)
        stack = profile->stacks.at[stack].caller;
    return stack != 0;
}

static void add(struct swi_activity *work, const struct swi_share *share)
{
    work->count += share->count;
    work->runnable += share->state == SWI_STATE_RUNNABLE ? share->count : 0;
}

/* Counts the samples in the function that the verdict will name. Where so many have no stack that
 * they would decide the verdict, they count too, and the function is only where it was seen. */
static void count_samples(struct swi_activity *work, const struct swi_profile *profile,
                          struct swi_rows shares, uint64_t total)
{
    uint32_t part = work->stack ? swi_programs_part(profile, work->stack) : 0;
    uint64_t function = part ? swi_function_key(profile, profile->stacks.at[part].frame) : 0;
    struct swi_activity unseen = {0};
    for (SWI_EACH_ROW(share, &profile->faults.shares, shares)) {
        if (is_running(share) && (!part || swi_stack_is_mark(profile, share->stack)))
            add(&unseen, share);
        else if (is_running(share) && goes_through(profile, share->stack, function))
            add(work, share);
    }
    work->partly_seen = work->count * 2 <= total && unseen.count * 3 >= work->count;
    if (work->partly_seen) {
        work->count += unseen.count;
        work->runnable += unseen.runnable;
    }
}

struct swi_activity swi_find_main_work(const struct swi_profile *profile, struct swi_rows shares,
                                       uint64_t total)
{
    struct swi_activity work = {0};
    struct swi_tree tree;
    if (build_tree(&tree, profile, shares)) {
        uint32_t node = agreed_node(tree.nodes.at);
        work.stack = stack_of(&tree, node);
        find_callees(&work, &tree, node, total);
    }
    swi_tree_deinit(&tree);
    count_samples(&work, profile, shares, total);
    return work;
}
