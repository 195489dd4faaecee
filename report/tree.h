/* Call trees. One swi_tree builds any number of them, each at a cost in its own size rather than
 * the profile's, so a writer can make one for each of a thousand threads. Signal-safe.
 *
 *     for (size_t at = 0, n; at < tallies.list.count; at += n) {
 *         n = swi_tallies_of_thread(&tallies, at);
 *         swi_tree_build(&tree, tallies.list.at + at, n);
 *         ... tree.nodes.at[1] to tree.nodes.at[tree.nodes.count - 1] ...
 *     }
 */
#ifndef SWI_REPORT_TREE_H
#define SWI_REPORT_TREE_H

#include "report/tally.h"

/* What makes two frames under one parent the same node. */
enum swi_tree_kind {
    SWI_TREE_BY_FUNCTION, /* the label and the module's path */
    SWI_TREE_BY_LABEL,    /* the label alone, with ':' for ';' */
    /* The pc and the module. Inlined frames are left out. Among callers, an interrupted
     * instruction stays apart from an equal return address. */
    SWI_TREE_BY_PC,
};

struct swi_tree_node {
    uint64_t total; /* samples through this node */
    uint64_t self;  /* samples that end at it */
    uint32_t parent;
    uint32_t size;      /* nodes in its subtree, itself included: the step to its next sibling */
    uint32_t level;     /* 0 for a root of the stacks */
    uint32_t frame;     /* of the frames merged here, the one on the heaviest path */
    uint32_t own_stack; /* the most sampled stack that ends here, or 0 */
    uint32_t key;       /* equal for nodes of one function, label or pc */
    uint32_t chain;     /* equal in all trees of one swi_tree for equal paths from the root */
};

struct swi_tree_draft;

struct swi_tree {
    /* In preorder, heaviest sibling first. Node 0 has no frame, and stands above the roots. */
    SWI_VEC(struct swi_tree_node) nodes;

    /* The rest is private. */
    const struct swi_profile *profile;
    enum swi_tree_kind kind;
    struct swi_profile chains; /* its strings are keys, its stacks paths of keys */
    struct swi_bytes key;
    SWI_VEC(uint32_t) key_of_frame;
    SWI_VEC(uint32_t) chain_of_stack;
    SWI_VEC(uint64_t) count_of_stack;
    SWI_VEC(uint32_t) node_of_chain;
    SWI_VEC(uint32_t) work;
    SWI_VEC(struct swi_tree_draft) drafts;
    bool out_of_memory;
};

/* `profile` must not change until deinit. Returns 0 or -ENOMEM; deinit after either. */
int swi_tree_init(struct swi_tree *tree, const struct swi_profile *profile,
                  enum swi_tree_kind kind);
void swi_tree_deinit(struct swi_tree *tree);

/* Replaces `nodes` by the tree of these tallies. Returns 0 or -ENOMEM. */
int swi_tree_build(struct swi_tree *tree, const struct swi_tally *tallies, size_t count);

/* The chain that a sample with this stack ends at; 0 if memory ran out. */
uint32_t swi_tree_chain(struct swi_tree *tree, uint32_t stack);

/* The node of the present tree that a sample with this stack ends at, or 0. */
uint32_t swi_tree_find(struct swi_tree *tree, uint32_t stack);

/* The text that the node was merged by. In a tree by label, that is the label. */
const char *swi_tree_key(const struct swi_tree *tree, const struct swi_tree_node *node);

/* The node that most samples end at, or 0. A real stack wins over a lone mark. */
uint32_t swi_tree_heaviest(const struct swi_tree *tree);

/* The stack without the calls inlined at its leaf. */
static inline uint32_t swi_real_stack(const struct swi_profile *profile, uint32_t stack)
{
    const struct swi_stack *stacks = profile->stacks.at;
    while (stacks[stack].caller && profile->frames.at[stacks[stack].frame].inline_depth)
        stack = stacks[stack].caller;
    return stack;
}

/* Whether the stack is only a mark, such as [kernel, stack unknown]. */
bool swi_stack_is_mark(const struct swi_profile *profile, uint32_t stack);

#endif
