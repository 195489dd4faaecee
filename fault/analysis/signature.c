/* A line that is equal for faults of one cause. */
#include "fault/analysis/signature.h"

#include "base/sort.h"
#include "fault/analysis/activity.h"
#include "fault/analysis/crash_cause.h"
#include "fault/analysis/crash_verdict.h"
#include "fault/analysis/reason.h"
#include "fault/analysis/signature_frames.h"
#include "report/text/short_name.h"

#include <string.h>

enum { PART_BYTES = 256 };

static int by_text(const void *a, const void *b, void *context)
{
    (void)context;
    return strcmp(a, b);
}

/* A wait for another process goes by its call, whether or not that process was found. A thread
 * may wait for the GIL anywhere, so its frames say nothing. */
static void put_wait(struct swi_writer *out, const struct swi_profile *profile,
                     const struct swi_thread_state *thread)
{
    const struct swi_wait *wait = &thread->wait;
    swi_print(out, "%s",
              swi_wait_is_on_process(wait) && wait->syscall
                  ? swi_profile_string(profile, wait->syscall)
                  : swi_wait_name(profile, wait));
    if (wait->kind != SWI_WAIT_GIL)
        swi_put_signature_frames(out, profile, thread->stack);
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

/* Two are sorted, because either may be the larger the next time. */
static void put_shares(struct swi_writer *out, const struct swi_profile *profile,
                       const struct swi_main_share *share)
{
    const struct swi_activity *activities[] = {&share->first, &share->second};
    char parts[SWI_COUNT_OF(activities)][SWI_SIGNATURE_BYTES / 2];
    size_t count = share->second.count ? 2 : 1;
    for (size_t i = 0; i < count; i++) {
        struct swi_writer part = swi_writer_to_buffer(parts[i], sizeof parts[i]);
        const struct swi_wait wait = swi_wait_of_activity(profile, activities[i]);
        swi_print(&part, "%s", activities[i]->is_wait ? swi_wait_name(profile, &wait) : "cpu");
        swi_put_signature_frames(&part, profile, activities[i]->stack);
    }
    swi_sort(parts, count, sizeof *parts, by_text, NULL);
    swi_put_string(out, parts[0]);
    if (count > 1 && strcmp(parts[0], parts[1]) != 0)
        swi_print(out, "; %s", parts[1]);
}

/* A message's text is left out, since it holds the values and line numbers of the day. */
static void put_crash(struct swi_writer *out, const struct swi_analysis *analysis)
{
    const struct swi_fault_record *record = analysis->record;
    const struct swi_reason reason = swi_reason_of(analysis->profile, record);
    const char *cause = swi_crash_summary(analysis->profile, record);
    char type[SWI_SHORT_NAME_BYTES];
    swi_print(out, "crash: %s %s", swi_signal_name(record->signal.number), cause);
    if (reason.type)
        swi_print(out, " %s", swi_short_name(swi_analysis_string(analysis, reason.type), type));
    if (analysis->subject)
        swi_put_crash_frames(out, analysis->profile, analysis->subject->stack,
                             record->signal.number, strcmp(cause, "stack overflow") == 0);
}

const char *swi_fault_prefix(enum swi_fault_kind kind)
{
    return kind == SWI_FAULT_CRASH ? "crash" : kind == SWI_FAULT_DUMP ? "dump" : "hang";
}

void swi_put_signature(struct swi_writer *out, const struct swi_analysis *analysis)
{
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
        if (analysis->subject->wait.kind == SWI_WAIT_GIL && analysis->chain.count > 1)
            swi_put_signature_frames(out, analysis->profile, analysis->chain.at[1]->stack);
        return;
    }
    put_shares(out, analysis->profile, &analysis->share);
}
