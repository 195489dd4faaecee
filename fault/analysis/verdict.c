/* Says in plain words what happened. */
#include "fault/analysis/verdict.h"

#include "fault/analysis/activity.h"
#include "fault/analysis/crash_verdict.h"
#include "fault/analysis/process_waits.h"
#include "fault/analysis/python.h"
#include "fault/analysis/share_words.h"
#include "report/text/words.h"

/* The activity of the subject, then of each thread that it waits for. */
static void put_chain(struct swi_writer *out, const struct swi_analysis *analysis)
{
    const struct swi_chain *chain = &analysis->chain;
    for (size_t i = 0; i < chain->count; i++) {
        const struct swi_thread_state *thread = chain->at[i];
        if (i)
            swi_put_link(out, analysis, chain->at[i - 1], thread);
        swi_put_script_waiter(out, analysis->profile, thread);
        swi_put_activity(out, analysis, thread);
        const struct swi_wait *wait = &thread->wait;
        if (wait->holders.count || wait->readers || (!swi_is_blocked(thread) && !wait->kind))
            continue;
        swi_put_fellow_waiters(out, analysis, thread);
        swi_put_place(out, analysis->profile, swi_is_blocked(thread) ? ", called from " : ", in ",
                      thread->stack);
    }
    swi_put_chain_end(out, analysis);
    swi_put_python_lock_waiters(out, analysis);
}

/* A later wait is left out where another one is to blame, lest it be taken for the cause. */
static bool is_wait_worth_naming(const struct swi_analysis *analysis)
{
    const struct swi_main_share *share = &analysis->share;
    return analysis->subject && analysis->subject->wait.kind &&
           (!share->first.is_wait || share->first.many_objects || share->second.count);
}

/* What took the subject's time in the record's window. */
static void put_time_spent(struct swi_writer *out, const struct swi_analysis *analysis)
{
    const struct swi_main_share *share = &analysis->share;
    struct swi_words words;
    swi_put_string(out, analysis->cycle ? "deadlock: " : "");
    if (swi_is_still_waiting(analysis)) {
        if (share->total && !analysis->cycle)
            swi_print(out, "%s ", swi_share_words(&words, share->first.count, share->total));
        put_chain(out, analysis);
        return;
    }
    if (share->total)
        swi_put_main_share(out, analysis->profile, share);
    else
        swi_put_string(out, "running, with no samples");
    if (analysis->record->late_ns) {
        swi_put_string(out, "; logged late, after it had ended");
    } else if (is_wait_worth_naming(analysis)) {
        swi_put_string(out, "; now ");
        put_chain(out, analysis);
    }
}

static void put_stall(struct swi_writer *out, const struct swi_analysis *analysis)
{
    struct swi_words words;
    swi_print(out, "%s stalled %s: ", swi_analysis_string(analysis, analysis->record->label),
              swi_duration_words(&words, (double)analysis->record->length_ns));
    put_time_spent(out, analysis);
}

/* How often a thread woke tells one that is stuck in a wait from one that keeps returning to it. */
static void put_inspection(struct swi_writer *out, const struct swi_analysis *analysis)
{
    const struct swi_thread_state *subject = analysis->subject;
    struct swi_words words;
    swi_print(
        out, "inspected for %s: ", swi_duration_words(&words, (double)analysis->record->length_ns));
    swi_put_thread(out, analysis, subject);
    if (subject->wakeups)
        swi_print(out, " woke %u time%s: ", subject->wakeups, swi_plural(subject->wakeups));
    else
        swi_put_string(out, subject->state == SWI_STATE_CPU ? " never slept: " : " never woke: ");
    put_time_spent(out, analysis);
}

static void put_finding(struct swi_writer *out, const struct swi_analysis *analysis)
{
    const struct swi_fault_record *record = analysis->record;
    const struct swi_thread_state *subject = analysis->subject;
    if (record->kind == SWI_FAULT_HANG) {
        put_stall(out, analysis);
        return;
    }
    if (record->kind == SWI_FAULT_DUMP && record->length_ns && analysis->share.total && subject &&
        subject->state != SWI_STATE_STOPPED) {
        put_inspection(out, analysis);
        return;
    }
    if (record->kind == SWI_FAULT_DUMP)
        swi_print(out, "%s: ", swi_analysis_string(analysis, record->label));
    if (analysis->cycle && record->kind != SWI_FAULT_CRASH)
        swi_put_string(out, "deadlock: ");
    if (subject)
        swi_put_thread(out, analysis, subject);
    else
        swi_print(out, "thread %d", record->tid);
    if (record->kind == SWI_FAULT_CRASH) {
        swi_put_string(out, " crashed with ");
        swi_put_crash(out, analysis->profile, record);
    } else {
        swi_put_string(out, subject ? " is " : " was not found");
        put_chain(out, analysis);
    }
}

void swi_put_verdict(struct swi_writer *out, const struct swi_analysis *analysis)
{
    put_finding(out, analysis);
    swi_put_gil_waiters(out, analysis);
}
