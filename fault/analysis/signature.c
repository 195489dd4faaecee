/* A line that is equal for faults of one cause. */
#include "fault/analysis/signature.h"

#include "base/arch/syscalls.h"
#include "base/sort.h"
#include "fault/analysis/verdict.h"
#include "report/text/text.h"

enum { FUNCTIONS = 3, PART_BYTES = 256 };

/* Without what the optimizer adds to its copies of a function: .isra.0, .cold, [clone ...]. */
static size_t stable_length(const char *name)
{
    const char *clone = strstr(name, " [clone");
    return clone                   ? (size_t)(clone - name)
           : strpbrk(name, "(: /") ? strlen(name)
                                   : strcspn(name, ".");
}

static int by_text(const void *a, const void *b, void *context)
{
    (void)context;
    return strcmp(a, b);
}

/* Lists the innermost distinct functions of the program's own; without `unnamed`, only those with
 * a name. Returns how many. */
static size_t list_functions(const struct swi_profile *profile, uint32_t stack, bool unnamed,
                             char functions[FUNCTIONS][PART_BYTES])
{
    size_t count = 0;
    for (; stack && count < FUNCTIONS; stack = profile->stacks.at[stack].caller) {
        uint32_t frame = profile->stacks.at[stack].frame;
        const char *name = swi_profile_string(profile, profile->frames.at[frame].name);
        if (!swi_is_programs_frame(profile, frame) || (!*name && !unnamed) ||
            strcmp(name, "_start") == 0)
            continue;
        struct swi_writer out = swi_writer_to_buffer(functions[count], PART_BYTES);
        if (*name)
            swi_put_text(&out, name, stable_length(name));
        else
            swi_put_frame_label(&out, profile, frame);
        size_t i = 0;
        while (strcmp(functions[i], functions[count]) != 0)
            i++;
        count += i == count;
    }
    return count;
}

static void put_functions(struct swi_writer *out, const struct swi_profile *profile, uint32_t stack,
                          bool in_any_order)
{
    char functions[FUNCTIONS][PART_BYTES];
    size_t count = list_functions(profile, stack, false, functions);
    /* A stripped program that exports only main would give every fault one signature. */
    uint32_t innermost = profile->stacks.at[swi_programs_part(profile, stack)].frame;
    if (count <= 1 && !profile->frames.at[innermost].name)
        count = list_functions(profile, stack, true, functions);
    if (in_any_order)
        swi_sort(functions, count, PART_BYTES, by_text, NULL);
    for (size_t i = 0; i < count; i++)
        swi_print(out, "%s%s", i ? " < " : " in ", functions[i]);
}

static void put_wait(struct swi_writer *out, const struct swi_profile *profile,
                     const struct swi_actor *actor)
{
    static const char *const locks[] = {
        [SWI_LOCK_MUTEX] = "mutex", [SWI_LOCK_RWLOCK] = "rwlock", [SWI_LOCK_JOIN] = "join"};
    const char *call = swi_syscall_name(actor->call.number);
    swi_put_string(out, actor->lock.kind ? locks[actor->lock.kind] : call ? call : "blocked");
    put_functions(out, profile, actor->stack, false);
}

/* Sorted, because any thread of a cycle may be the one to be noticed. */
static void put_cycle(struct swi_writer *out, const struct swi_evidence *evidence)
{
    struct swi_actor *chain[SWI_CHAIN_MAX];
    char parts[SWI_CHAIN_MAX][PART_BYTES];
    size_t count = swi_scene_chain(&evidence->scene, evidence->cycle, chain);
    for (size_t i = 0; i < count; i++) {
        struct swi_writer part = swi_writer_to_buffer(parts[i], PART_BYTES);
        put_wait(&part, &evidence->profile, chain[i]);
    }
    swi_sort(parts, count, PART_BYTES, by_text, NULL);
    for (size_t i = 0; i < count; i++)
        swi_print(out, "%s%s", i ? "; " : "deadlock: ", parts[i]);
}

static void put_crash(struct swi_writer *out, const struct swi_evidence *evidence)
{
    const char *cause = swi_crash_cause(evidence->fault);
    swi_print(out, "crash: %s %s", swi_signal_name(evidence->fault->signal.number), cause);
    /* Which function of a recursion takes the last byte of the stack is chance. */
    if (evidence->subject)
        put_functions(out, &evidence->profile, evidence->subject->stack,
                      strcmp(cause, "stack overflow") == 0);
}

void swi_put_signature(struct swi_writer *out, const struct swi_evidence *evidence)
{
    const struct swi_profile *profile = &evidence->profile;
    if (evidence->fault->kind == SWI_FAULT_CRASH) {
        put_crash(out, evidence);
        return;
    }
    if (evidence->cycle) {
        put_cycle(out, evidence);
        return;
    }
    struct swi_main_share share = swi_find_main_share(evidence);
    swi_print(out, "%s: ", swi_fault_prefix(evidence->fault->kind));
    if (swi_is_still_waiting(evidence, &share)) {
        put_wait(out, profile, evidence->subject);
        return;
    }
    swi_print(out, "%s",
              share.syscall                      ? swi_profile_string(profile, share.syscall)
              : share.state == SWI_STATE_BLOCKED ? "blocked"
                                                 : "cpu");
    put_functions(out, profile, share.stack, false);
}
