/* Finds what took most of a stall. */
#include "fault/analysis/main_share.h"

#include "report/tree.h"

/* The deepest stack that three quarters of the samples go through. */
static uint32_t agreed_stack(const struct swi_profile *profile, const struct swi_tally *tallies,
                             size_t count)
{
    struct swi_tree tree;
    uint32_t stack = 0;
    if (swi_tree_init(&tree, profile, SWI_TREE_BY_FUNCTION) == 0 &&
        swi_tree_build(&tree, tallies, count) == 0 && tree.nodes.count > 1) {
        /* In preorder with the heaviest first, the heaviest path is nodes 1, 2, 3 ... */
        const struct swi_tree_node *nodes = tree.nodes.at;
        uint32_t last = 1;
        while (nodes[last].size > 1 && nodes[last + 1].total * 4 >= nodes[1].total * 3)
            last++;
        uint32_t leaf = last;
        while (!nodes[leaf].own_stack && nodes[leaf].size > 1)
            leaf++;
        for (stack = nodes[leaf].own_stack; leaf > last; leaf--)
            stack = profile->stacks.at[stack].caller;
    }
    swi_tree_deinit(&tree);
    return stack;
}

static void find_main_activity(struct swi_main_share *share, const struct swi_tally *tallies,
                               size_t count)
{
    struct swi_main_share kinds[32];
    size_t kind_count = 0;
    for (const struct swi_tally *tally = tallies; tally < tallies + count; tally++) {
        size_t i = 0;
        while (i < kind_count &&
               (kinds[i].state != tally->state || kinds[i].syscall != tally->syscall))
            i++;
        if (i == SWI_COUNT_OF(kinds) || tally->state == SWI_STATE_STOPPED)
            continue;
        if (i == kind_count)
            kinds[kind_count++] = (struct swi_main_share){tally->state, .syscall = tally->syscall};
        kinds[i].count += tally->count;
        share->total += tally->count;
        if (kinds[i].count > share->count)
            *share = (struct swi_main_share){kinds[i].state, kinds[i].syscall, 0, kinds[i].count,
                                             share->total};
    }
}

struct swi_main_share swi_find_main_share(const struct swi_profile *profile,
                                          const struct swi_tally *tallies, size_t count)
{
    struct swi_main_share share = {0};
    find_main_activity(&share, tallies, count);
    /* A thread that waits for a CPU is described by what it does when it has one. */
    enum swi_state state = share.state == SWI_STATE_RUNNABLE ? SWI_STATE_CPU : share.state;
    SWI_VEC(struct swi_tally) chosen = {0};
    for (size_t i = 0; i < count; i++) {
        bool counts = tallies[i].state == state && tallies[i].syscall == share.syscall &&
                      !swi_stack_is_mark(profile, tallies[i].stack);
        struct swi_tally *copy = counts ? swi_vec_push(&chosen) : NULL;
        if (copy)
            *copy = tallies[i];
    }
    share.stack = chosen.count ? agreed_stack(profile, chosen.at, chosen.count) : 0;
    swi_vec_deinit(&chosen);
    return share;
}
