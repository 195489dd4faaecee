/* A line that is equal for faults of one cause. */
#include "fault/analysis/signature.h"

#include "base/sort.h"
#include "fault/analysis/activity.h"
#include "fault/analysis/crash_cause.h"
#include "fault/analysis/program_frames.h"
#include "report/text/text.h"

#include <string.h>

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
                     const struct swi_thread_state *thread)
{
    swi_print(out, "%s", swi_wait_name(profile, &thread->wait));
    put_functions(out, profile, thread->stack, false);
}

/* Sorted, because any thread of a cycle may be the one to be noticed. */
static void put_cycle(struct swi_writer *out, const struct swi_analysis *analysis)
{
    char parts[SWI_CHAIN_MAX][PART_BYTES];
    struct swi_chain members = swi_wait_graph_chain(&analysis->graph, analysis->cycle);
    for (size_t i = 0; i < members.count; i++) {
        struct swi_writer part = swi_writer_to_buffer(parts[i], PART_BYTES);
        put_wait(&part, analysis->profile, members.at[i]);
    }
    swi_sort(parts, members.count, PART_BYTES, by_text, NULL);
    for (size_t i = 0; i < members.count; i++)
        swi_print(out, "%s%s", i ? "; " : "deadlock: ", parts[i]);
}

static void put_crash(struct swi_writer *out, const struct swi_analysis *analysis)
{
    const char *cause = swi_crash_cause(analysis->record);
    swi_print(out, "crash: %s %s", swi_signal_name(analysis->record->signal.number), cause);
    /* Which function of a recursion takes the last byte of the stack is chance. */
    if (analysis->subject)
        put_functions(out, analysis->profile, analysis->subject->stack,
                      strcmp(cause, "stack overflow") == 0);
}

const char *swi_fault_prefix(enum swi_fault_kind kind)
{
    return kind == SWI_FAULT_CRASH ? "crash" : kind == SWI_FAULT_DUMP ? "dump" : "hang";
}

void swi_put_signature(struct swi_writer *out, const struct swi_analysis *analysis)
{
    const struct swi_main_share *share = &analysis->share;
    if (analysis->record->kind == SWI_FAULT_CRASH) {
        put_crash(out, analysis);
        return;
    }
    if (analysis->cycle) {
        put_cycle(out, analysis);
        return;
    }
    swi_print(out, "%s: ", swi_fault_prefix(analysis->record->kind));
    if (swi_is_still_waiting(analysis)) {
        put_wait(out, analysis->profile, analysis->subject);
        return;
    }
    swi_print(out, "%s",
              share->syscall                      ? swi_analysis_string(analysis, share->syscall)
              : share->state == SWI_STATE_BLOCKED ? "blocked"
                                                  : "cpu");
    put_functions(out, analysis->profile, share->stack, false);
}
