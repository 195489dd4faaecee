/* Draws the conclusions from a fault record. */
#include "fault/analysis/analysis.h"

#include "fault/analysis/signature.h"
#include "fault/analysis/verdict.h"
#include "table/script_frames.h"

static void tally_shares(struct swi_analysis *analysis)
{
    struct swi_rows shares = analysis->record->shares;
    if (!swi_vec_grow(&analysis->tallies, shares.count))
        return;
    analysis->tallies.count = 0;
    for (SWI_EACH_ROW(share, &analysis->profile->faults.shares, shares))
        if (share->stack)
            analysis->tallies.at[analysis->tallies.count++] =
                (struct swi_tally){.stack = share->stack,
                                   .syscall = share->syscall,
                                   .state = share->state,
                                   .count = share->count};
}

static void conclude(struct swi_analysis *analysis)
{
    const struct swi_fault_record *record = analysis->record;
    analysis->share = swi_find_main_share(analysis->profile, record);
    struct swi_writer out = swi_writer_to_buffer(analysis->verdict, sizeof analysis->verdict);
    if (record->stated_verdict)
        swi_print(&out, "%s", swi_analysis_string(analysis, record->stated_verdict));
    else
        swi_put_verdict(&out, analysis);
    out = swi_writer_to_buffer(analysis->signature, sizeof analysis->signature);
    if (record->stated_signature)
        swi_print(&out, "%s", swi_analysis_string(analysis, record->stated_signature));
    else
        swi_put_signature(&out, analysis);
}

void swi_analyse(struct swi_analysis *analysis, const struct swi_profile *profile,
                 const struct swi_fault_record *record)
{
    *analysis = (struct swi_analysis){.profile = profile, .record = record};
    swi_wait_graph_init(&analysis->graph, &profile->faults, record->threads);
    analysis->subject = swi_wait_graph_find(&analysis->graph, record->pid, record->tid);
    /* A late record's waits began after its stall. */
    analysis->cycle =
        record->late_ns ? NULL : swi_wait_graph_cycle(&analysis->graph, analysis->subject);
    analysis->chain = swi_wait_graph_chain(&analysis->graph, analysis->subject);
    tally_shares(analysis);
    /* The view ends here, since callers go on to add strings to the profile. */
    struct swi_profile_view view;
    analysis->profile = swi_fold_for_record(&view, profile, record);
    conclude(analysis);
    analysis->profile = profile;
    swi_profile_view_deinit(&view);
}

void swi_analysis_deinit(struct swi_analysis *analysis)
{
    swi_wait_graph_deinit(&analysis->graph);
    swi_vec_deinit(&analysis->tallies);
}

bool swi_is_still_waiting(const struct swi_analysis *analysis)
{
    const struct swi_thread_state *subject = analysis->subject;
    const struct swi_main_share *share = &analysis->share;
    return subject && swi_is_blocked(subject) && !analysis->record->late_ns &&
           (!share->total || analysis->cycle ||
            (!share->second.count &&
             swi_is_in_activity(analysis->profile, subject, &share->first)));
}
