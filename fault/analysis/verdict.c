/* Says in plain words what happened. */
#include "fault/analysis/verdict.h"

#include "base/arch/syscalls.h"
#include "base/sys.h"
#include "process/own_threads.h"
#include "report/text/text.h"
#include "report/text/words.h"
#include "report/tree.h"

void swi_put_actor(struct swi_writer *out, const struct swi_actor *actor)
{
    swi_print(out, "%s (tid %d)", actor->name, actor->tid);
}

static void put_place(struct swi_writer *out, const struct swi_profile *profile, const char *lead,
                      uint32_t stack)
{
    if (!stack || swi_stack_is_mark(profile, stack))
        return;
    swi_put_string(out, lead);
    swi_put_frame_label(out, profile, profile->stacks.at[swi_programs_part(profile, stack)].frame);
}

/* Why a lock's owner is not in the scene. Signal 0 only asks whether there is such a thread. */
static const char *absence(const struct swi_lock_wait *lock)
{
    if (swi_thread_is_ours(lock->owner))
        return "runs the program's stackwatch callback";
    if (lock->shared)
        return "is in another process or has exited";
    if (swi_sys(SYS_tgkill, swi_getpid(), lock->owner, 0) == -ESRCH &&
        swi_sys(SYS_kill, lock->owner, 0) == 0)
        return "is in another process: the lock was held at a fork";
    return "has exited";
}

static void put_owner(struct swi_writer *out, const struct swi_evidence *evidence,
                      const struct swi_actor *actor)
{
    const struct swi_actor *owner = swi_scene_find(&evidence->scene, actor->lock.owner);
    if (owner == actor)
        swi_put_string(out, "itself");
    else if (owner)
        swi_put_actor(out, owner);
    else
        swi_print(out, "thread %d, which %s", actor->lock.owner, absence(&actor->lock));
}

void swi_put_activity(struct swi_writer *out, const struct swi_evidence *evidence,
                      const struct swi_actor *actor)
{
    const struct swi_profile *profile = &evidence->profile;
    const struct swi_lock_wait *lock = &actor->lock;
    if (!actor->blocked) {
        swi_put_string(out, "running");
        put_place(out, profile, " in ", actor->stack);
    } else if (!lock->kind) {
        swi_print(out, "%s", swi_profile_string(profile, actor->doing));
    } else if (lock->kind == SWI_LOCK_JOIN) {
        swi_put_string(out, "waiting to join ");
        put_owner(out, evidence, actor);
    } else {
        swi_print(out, "waiting for %s 0x%lx", lock->kind == SWI_LOCK_MUTEX ? "mutex" : "rwlock",
                  (unsigned long)lock->address);
        if (actor->lock_name)
            swi_print(out, " (%s)", swi_profile_string(profile, actor->lock_name));
        swi_put_string(out, ", held by ");
        if (lock->owner)
            put_owner(out, evidence, actor);
        else
            swi_print(out, "%u reader%s", lock->readers, swi_plural(lock->readers));
    }
}

/* The activity of a thread, then of each that it waits for. */
static void put_chain(struct swi_writer *out, const struct swi_evidence *evidence, int tid)
{
    struct swi_actor *chain[SWI_CHAIN_MAX];
    size_t count = swi_scene_chain(&evidence->scene, tid, chain);
    for (size_t i = 0; i < count; i++) {
        swi_put_string(out, i ? ", which is " : "");
        swi_put_activity(out, evidence, chain[i]);
    }
    if (count && chain[count - 1]->blocked && !chain[count - 1]->lock.kind)
        put_place(out, &evidence->profile, ", called from ", chain[count - 1]->stack);
}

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

struct swi_main_share swi_find_main_share(const struct swi_evidence *evidence)
{
    const struct swi_profile *profile = &evidence->profile;
    struct swi_main_share share = {0};
    struct swi_tallies tallies;
    if (swi_tallies_init(&tallies, profile, &evidence->window) == 0 && tallies.list.count) {
        struct swi_tally *list = tallies.list.at;
        find_main_activity(&share, list, tallies.list.count);
        /* A thread that waits for a CPU is told by what it does when it has one. */
        enum swi_state state = share.state == SWI_STATE_RUNNABLE ? SWI_STATE_CPU : share.state;
        size_t kept = 0;
        for (size_t i = 0; i < tallies.list.count; i++)
            if (list[i].state == state && list[i].syscall == share.syscall &&
                !swi_stack_is_mark(profile, list[i].stack))
                list[kept++] = list[i];
        share.stack = agreed_stack(profile, list, kept);
    }
    swi_tallies_deinit(&tallies);
    return share;
}

bool swi_is_still_waiting(const struct swi_evidence *evidence, const struct swi_main_share *share)
{
    const struct swi_actor *subject = evidence->subject;
    if (!subject || !subject->blocked)
        return false;
    const char *now = swi_syscall_name(subject->call.number);
    return !share->total || evidence->cycle ||
           (share->state == SWI_STATE_BLOCKED &&
            strcmp(now ? now : "", swi_profile_string(&evidence->profile, share->syscall)) == 0);
}

static void put_stall(struct swi_writer *out, const struct swi_evidence *evidence)
{
    const struct swi_profile *profile = &evidence->profile;
    struct swi_main_share share = swi_find_main_share(evidence);
    struct swi_words words;
    swi_print(out, "%s stalled %s: ", evidence->fault->label,
              swi_duration_words(&words, (double)evidence->fault->length_ns));
    if (evidence->cycle)
        swi_put_string(out, "deadlock: ");
    else if (share.total)
        swi_print(out, "%s ", swi_share_words(&words, share.count, share.total));
    if (swi_is_still_waiting(evidence, &share)) {
        put_chain(out, evidence, evidence->subject->tid);
        return;
    }
    swi_put_string(out, share.total ? swi_state_words(share.state) : "running, with no samples");
    if (share.syscall)
        swi_print(out, " in %s()", swi_profile_string(profile, share.syscall));
    put_place(out, profile, share.syscall ? ", called from " : ", in ", share.stack);
    if (evidence->subject && evidence->subject->lock.kind) {
        swi_put_string(out, "; now ");
        put_chain(out, evidence, evidence->subject->tid);
    }
}

void swi_put_signal(struct swi_writer *out, const struct swi_fault_event *fault)
{
    const char *code = swi_signal_code_name(fault->signal.number, fault->signal.code);
    swi_put_string(out, swi_signal_name(fault->signal.number));
    if (code)
        swi_print(out, " (%s)", code);
    swi_print(out, ": %s", swi_crash_cause(fault));
    if (swi_forbidden_call(fault))
        swi_print(out, " %s()", swi_forbidden_call(fault));
    if (swi_fault_has_address(fault))
        swi_print(out, " at 0x%lx", (unsigned long)fault->signal.address);
}

void swi_put_verdict(struct swi_writer *out, const struct swi_evidence *evidence)
{
    const struct swi_fault_event *fault = evidence->fault;
    const struct swi_actor *subject = evidence->subject;
    if (fault->kind == SWI_FAULT_HANG) {
        put_stall(out, evidence);
        return;
    }
    if (fault->kind == SWI_FAULT_DUMP)
        swi_print(out, "%s: ", fault->label);
    if (evidence->cycle && fault->kind != SWI_FAULT_CRASH)
        swi_put_string(out, "deadlock: ");
    if (subject)
        swi_put_actor(out, subject);
    else
        swi_print(out, "thread %d", fault->tid);
    if (fault->kind == SWI_FAULT_CRASH) {
        swi_put_string(out, " crashed with ");
        swi_put_signal(out, fault);
        put_place(out, &evidence->profile, ", in ", subject ? subject->stack : 0);
    } else if (subject) {
        swi_put_string(out, " is ");
        put_chain(out, evidence, subject->tid);
    } else {
        swi_put_string(out, " was not found");
    }
}
