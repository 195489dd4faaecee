/* The sections of a fault log that show where threads stand. */
#include "fault/text/other_threads.h"

#include "base/sort.h"
#include "fault/analysis/verdict.h"
#include "report/text/text.h"
#include "report/tree.h"

enum { GROUPS_SHOWN = 64, NAMES_SHOWN = 8 };

static void put_stack(struct swi_writer *out, const struct swi_evidence *evidence,
                      const struct swi_actor *actor)
{
    swi_put_string(out, actor->stack_is_sample ? "; its latest sample:\n" : ":\n");
    if (actor->stack)
        swi_put_folded_stack(out, &evidence->profile, actor->stack, "  ");
    else
        swi_put_string(out, "  (stack unknown)\n");
    if (!actor->origin)
        return;
    swi_print(out, "  The outermost of its %zu frames:\n", actor->depth);
    swi_put_folded_stack(out, &evidence->profile, actor->origin, "  ");
}

static size_t involved(const struct swi_evidence *evidence, struct swi_actor *chain[SWI_CHAIN_MAX])
{
    return evidence->subject ? swi_scene_chain(&evidence->scene, evidence->subject->tid, chain) : 0;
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
static bool is_shown(const struct swi_profile *profile, const struct swi_actor *actor,
                     uint32_t shown)
{
    return shown && (actor->stack == shown ||
                     (!actor->blocked && same_functions(profile, actor->stack, shown)));
}

void swi_write_involved(struct swi_writer *out, const struct swi_evidence *evidence, uint32_t shown)
{
    struct swi_actor *chain[SWI_CHAIN_MAX];
    size_t count = involved(evidence, chain);
    for (size_t i = 0; i < count; i++) {
        swi_put_string(out, "\nThread ");
        swi_put_actor(out, chain[i]);
        if (i == 0 && evidence->fault->kind == SWI_FAULT_CRASH) {
            swi_put_string(out, " crashed here");
        } else {
            swi_put_string(out, " is ");
            swi_put_activity(out, evidence, chain[i]);
        }
        if (i == 0 && is_shown(&evidence->profile, chain[i], shown))
            swi_put_string(out, ", with the stack above.\n");
        else
            put_stack(out, evidence, chain[i]);
    }
}

/* Threads that wait for locks come first, then those that run. */
static int by_likeness(const struct swi_actor *a, const struct swi_actor *b)
{
    int order = SWI_ORDER(b->lock.address, a->lock.address);
    if (!order)
        order = SWI_ORDER(a->blocked, b->blocked);
    return order ? order : SWI_ORDER(a->stack, b->stack);
}

static int by_likeness_then_tid(const void *left, const void *right, void *context)
{
    const struct swi_actor *actors = context;
    const struct swi_actor *a = &actors[*(const size_t *)left];
    const struct swi_actor *b = &actors[*(const size_t *)right];
    int order = by_likeness(a, b);
    return order ? order : SWI_ORDER(a->tid, b->tid);
}

static void put_group(struct swi_writer *out, const struct swi_evidence *evidence,
                      const size_t *members, size_t count)
{
    const struct swi_actor *actors = evidence->scene.actors.at;
    const struct swi_actor *first = &actors[members[0]];
    bool same_words = true;
    swi_put_char(out, '\n');
    if (count > 1)
        swi_print(out, "%zu threads: ", count);
    for (size_t i = 0; i < count; i++) {
        same_words &= actors[members[i]].doing == first->doing;
        if (i >= NAMES_SHOWN)
            continue;
        swi_put_string(out, i ? ", " : "");
        swi_put_actor(out, &actors[members[i]]);
    }
    if (count > NAMES_SHOWN)
        swi_print(out, " and %zu more", count - NAMES_SHOWN);
    swi_put_string(out, same_words ? ", " : "; the first is ");
    swi_put_activity(out, evidence, first);
    if (swi_scene_cycle(&evidence->scene, first->tid))
        swi_put_string(out, " (deadlocked)");
    put_stack(out, evidence, first);
}

void swi_write_other_threads(struct swi_writer *out, const struct swi_evidence *evidence)
{
    struct swi_actor *actors = evidence->scene.actors.at;
    struct swi_actor *chain[SWI_CHAIN_MAX];
    size_t chain_count = involved(evidence, chain);
    SWI_VEC(size_t) others = {0};
    for (size_t i = 0; i < evidence->scene.actors.count; i++) {
        size_t link = 0;
        while (link < chain_count && chain[link] != &actors[i])
            link++;
        size_t *other = link == chain_count ? swi_vec_push(&others) : NULL;
        if (other)
            *other = i;
    }
    swi_sort(others.at, others.count, sizeof *others.at, by_likeness_then_tid, actors);
    if (others.count)
        swi_print(out, "\nOther threads (%zu):\n", others.count);
    size_t at = 0;
    for (size_t groups = 0; at < others.count && groups < GROUPS_SHOWN; groups++) {
        size_t end = at + 1;
        while (end < others.count && !by_likeness(&actors[others.at[at]], &actors[others.at[end]]))
            end++;
        put_group(out, evidence, others.at + at, end - at);
        at = end;
    }
    if (at < others.count)
        swi_print(out, "\n%zu more threads are in the history below.\n", others.count - at);
    swi_vec_deinit(&others);
}
