/* Builds call trees, without recursion: a stack may be deeper than ours. */
#include "report/tree.h"

#include "base/sort.h"
#include "report/text/frames.h"

#include <errno.h>
#include <string.h>

/* A node before it has its place. Parents come before their children. */
struct swi_tree_draft {
    struct swi_tree_node node;
    uint64_t best; /* the samples behind `stack` */
    uint32_t stack;
    uint32_t place;
    uint32_t next_place; /* for its next child */
};

int swi_tree_init(struct swi_tree *tree, const struct swi_profile *profile, enum swi_tree_kind kind)
{
    *tree = (struct swi_tree){.profile = profile, .kind = kind};
    tree->out_of_memory = swi_profile_init(&tree->chains) < 0 ||
                          !swi_vec_grow(&tree->key_of_frame, 2 * profile->frames.count) ||
                          !swi_vec_grow(&tree->chain_of_stack, profile->stacks.count) ||
                          !swi_vec_grow(&tree->count_of_stack, profile->stacks.count) ||
                          !swi_vec_push(&tree->node_of_chain);
    return tree->out_of_memory ? -ENOMEM : 0;
}

void swi_tree_deinit(struct swi_tree *tree)
{
    void *lists[] = {&tree->nodes,          &tree->key,           &tree->key_of_frame,
                     &tree->chain_of_stack, &tree->node_of_chain, &tree->count_of_stack,
                     &tree->work,           &tree->drafts};
    for (size_t i = 0; i < SWI_COUNT_OF(lists); i++)
        swi_vec_deinit(lists[i]);
    swi_profile_deinit(&tree->chains);
}

static void put_key(struct swi_tree *tree, struct swi_writer *out, uint32_t id, bool is_leaf)
{
    const struct swi_frame *frame = &tree->profile->frames.at[id];
    if (tree->kind == SWI_TREE_BY_PC) {
        bool as_return = is_leaf || swi_pc_is_mark(frame->pc);
        swi_print(out, "%016lx %x %x", frame->pc, frame->module,
                  frame->flags | (as_return ? SWI_FRAME_RETURN : 0U));
        return;
    }
    if (tree->kind == SWI_TREE_BY_FUNCTION && frame->flags & SWI_FRAME_SCRIPT) {
        /* Its label would tell the lines of one function apart. */
        swi_print(out, "%s\n%s", swi_profile_string(tree->profile, frame->name),
                  swi_profile_string(tree->profile, frame->file));
        return;
    }
    swi_put_frame_label(out, tree->profile, id);
    if (tree->kind == SWI_TREE_BY_FUNCTION)
        swi_print(out, "\n%x", tree->profile->modules.at[frame->module].path);
    else
        swi_replace_semicolons(&tree->key);
}

static uint32_t key_of(struct swi_tree *tree, uint32_t frame, bool is_leaf)
{
    uint32_t *key = &tree->key_of_frame.at[2 * (size_t)frame + is_leaf];
    if (!*key) {
        tree->key.count = 0;
        struct swi_writer out = swi_writer_to_bytes(&tree->key);
        put_key(tree, &out, frame, is_leaf);
        tree->out_of_memory |= out.error != 0;
        *key = swi_profile_add_text(&tree->chains, tree->key.at, tree->key.count);
    }
    return *key;
}

static bool push_work(struct swi_tree *tree, uint32_t id)
{
    bool pushed = swi_vec_add(&tree->work, id);
    tree->out_of_memory |= !pushed;
    return pushed;
}

/* The stack whose leaf gets a node. */
static uint32_t shown(const struct swi_tree *tree, uint32_t stack)
{
    return tree->kind == SWI_TREE_BY_PC ? swi_real_stack(tree->profile, stack) : stack;
}

static uint32_t inner_chain(struct swi_tree *tree, uint32_t stack)
{
    const struct swi_stack *stacks = tree->profile->stacks.at;
    tree->work.count = 0;
    for (; stack && !tree->chain_of_stack.at[stack]; stack = stacks[stack].caller)
        if (!push_work(tree, stack))
            return 0;
    uint32_t chain = tree->chain_of_stack.at[stack];
    while (tree->work.count) {
        stack = tree->work.at[--tree->work.count];
        bool is_inlined =
            stacks[stack].caller && tree->profile->frames.at[stacks[stack].frame].inline_depth;
        if (!is_inlined || tree->kind != SWI_TREE_BY_PC)
            chain = swi_profile_add_stack(&tree->chains, chain,
                                          key_of(tree, stacks[stack].frame, false));
        tree->chain_of_stack.at[stack] = chain;
    }
    return chain;
}

uint32_t swi_tree_chain(struct swi_tree *tree, uint32_t stack)
{
    if (tree->out_of_memory || !stack)
        return 0;
    uint32_t chain;
    if (tree->kind == SWI_TREE_BY_PC) {
        const struct swi_stack *leaf = &tree->profile->stacks.at[shown(tree, stack)];
        chain = inner_chain(tree, leaf->caller);
        chain = swi_profile_add_stack(&tree->chains, chain, key_of(tree, leaf->frame, true));
    } else {
        chain = inner_chain(tree, stack);
    }
    size_t missing = tree->chains.stacks.count - tree->node_of_chain.count;
    tree->out_of_memory |=
        tree->chains.out_of_memory || (missing && !swi_vec_grow(&tree->node_of_chain, missing));
    return tree->out_of_memory ? 0 : chain;
}

uint32_t swi_tree_find(struct swi_tree *tree, uint32_t stack)
{
    uint32_t chain = swi_tree_chain(tree, stack);
    return chain ? tree->node_of_chain.at[chain] : 0;
}

/* Finds or makes the chain's draft, and those of its callers. */
static uint32_t draft_of(struct swi_tree *tree, uint32_t chain)
{
    const struct swi_stack *chains = tree->chains.stacks.at;
    tree->work.count = 0;
    for (; chain && !tree->node_of_chain.at[chain]; chain = chains[chain].caller)
        if (!push_work(tree, chain))
            return 0;
    uint32_t id = tree->node_of_chain.at[chain];
    while (tree->work.count) {
        chain = tree->work.at[--tree->work.count];
        struct swi_tree_draft *draft = swi_vec_push(&tree->drafts);
        if (!draft) {
            tree->out_of_memory = true;
            return 0;
        }
        draft->node = (struct swi_tree_node){.parent = id,
                                             .level = chains[chain].depth - 1,
                                             .key = chains[chain].frame,
                                             .chain = chain};
        id = tree->node_of_chain.at[chain] = (uint32_t)tree->drafts.count - 1;
    }
    return id;
}

static void add_stack(struct swi_tree *tree, uint32_t stack, uint64_t count)
{
    uint32_t id = draft_of(tree, swi_tree_chain(tree, stack));
    struct swi_tree_draft *draft = &tree->drafts.at[id];
    draft->node.self += count;
    if (count > draft->best) {
        draft->best = count;
        draft->node.own_stack = stack;
        draft->stack = shown(tree, stack);
    }
}

static void sum_toward_root(struct swi_tree *tree)
{
    const struct swi_stack *stacks = tree->profile->stacks.at;
    for (size_t id = tree->drafts.count; id-- > 0;) {
        struct swi_tree_draft *draft = &tree->drafts.at[id];
        struct swi_tree_draft *parent = &tree->drafts.at[draft->node.parent];
        draft->node.total += draft->node.self;
        draft->node.size++;
        draft->node.frame = stacks[draft->stack].frame;
        if (!id)
            break;
        parent->node.total += draft->node.total;
        parent->node.size += draft->node.size;
        /* By pc, a node with children stands for the caller's frame, whatever else ends at it. */
        if (draft->node.total > parent->best || tree->kind == SWI_TREE_BY_PC) {
            parent->best = draft->node.total;
            parent->stack = shown(tree, stacks[draft->stack].caller);
        }
    }
}

const char *swi_tree_key(const struct swi_tree *tree, const struct swi_tree_node *node)
{
    return swi_profile_string(&tree->chains, node->key);
}

/* Ties go by key, so that the order does not depend on that of the samples. */
static int compare_siblings(const void *left, const void *right, void *context)
{
    const struct swi_tree *tree = context;
    const struct swi_tree_node *a = &tree->drafts.at[*(const uint32_t *)left].node;
    const struct swi_tree_node *b = &tree->drafts.at[*(const uint32_t *)right].node;
    if (a->parent != b->parent)
        return SWI_ORDER(a->parent, b->parent);
    if (a->total != b->total)
        return SWI_ORDER(b->total, a->total);
    return strcmp(swi_tree_key(tree, a), swi_tree_key(tree, b));
}

static bool place_in_preorder(struct swi_tree *tree)
{
    size_t count = tree->drafts.count;
    tree->work.count = 0;
    if (!swi_vec_grow(&tree->work, count) || !swi_vec_grow(&tree->nodes, count))
        return false;
    for (size_t id = 0; id < count; id++)
        tree->work.at[id] = (uint32_t)id;
    swi_sort(tree->work.at + 1, count - 1, sizeof(uint32_t), compare_siblings, tree);
    tree->nodes.at[0] = tree->drafts.at[0].node;
    tree->drafts.at[0].next_place = 1;
    for (size_t i = 1; i < count; i++) {
        struct swi_tree_draft *draft = &tree->drafts.at[tree->work.at[i]];
        struct swi_tree_draft *parent = &tree->drafts.at[draft->node.parent];
        draft->place = parent->next_place;
        draft->next_place = draft->place + 1;
        parent->next_place += draft->node.size;
        tree->nodes.at[draft->place] = draft->node;
        tree->nodes.at[draft->place].parent = parent->place;
        tree->node_of_chain.at[draft->node.chain] = draft->place;
    }
    return true;
}

int swi_tree_build(struct swi_tree *tree, const struct swi_tally *tallies, size_t count)
{
    for (size_t id = 0; id < tree->drafts.count; id++)
        tree->node_of_chain.at[tree->drafts.at[id].node.chain] = 0;
    tree->nodes.count = tree->drafts.count = 0;
    if (tree->out_of_memory || !swi_vec_push(&tree->drafts))
        return -ENOMEM;
    for (size_t i = 0; i < count; i++)
        tree->count_of_stack.at[tallies[i].stack] += tallies[i].count;
    for (size_t i = 0; i < count; i++) {
        uint64_t *sum = &tree->count_of_stack.at[tallies[i].stack];
        if (*sum)
            add_stack(tree, tallies[i].stack, *sum);
        *sum = 0;
    }
    if (tree->out_of_memory)
        return -ENOMEM;
    sum_toward_root(tree);
    return place_in_preorder(tree) ? 0 : -ENOMEM;
}

bool swi_stack_is_mark(const struct swi_profile *profile, uint32_t stack)
{
    const struct swi_stack *leaf = &profile->stacks.at[stack];
    return !leaf->caller && swi_frame_is_mark(&profile->frames.at[leaf->frame]);
}

uint32_t swi_tree_heaviest(const struct swi_tree *tree)
{
    uint32_t best = 0;
    bool best_is_real = false;
    for (uint32_t id = 1; id < tree->nodes.count; id++) {
        const struct swi_tree_node *node = &tree->nodes.at[id];
        bool is_real = !swi_stack_is_mark(tree->profile, node->own_stack);
        if (!node->self || is_real < best_is_real)
            continue;
        if (!best || is_real > best_is_real || node->self > tree->nodes.at[best].self) {
            best = id;
            best_is_real = is_real;
        }
    }
    return best;
}
