/* What a fault record comes to. Pure, so the process and the command reach the same result from the
 * same record, and the command a better one where it has more names. */
#ifndef SWI_FAULT_ANALYSIS_ANALYSIS_H
#define SWI_FAULT_ANALYSIS_ANALYSIS_H

#include "fault/analysis/main_share.h"
#include "fault/analysis/shares.h"
#include "fault/waits/graph.h"
#include "report/tally.h"

enum { SWI_VERDICT_BYTES = 1536, SWI_SIGNATURE_BYTES = 1024 };

/* It points into the profile, to which no fault may be added while it lasts. */
struct swi_analysis {
    const struct swi_profile *profile;
    const struct swi_fault_record *record;
    struct swi_wait_graph graph;
    const struct swi_thread_state *subject; /* the record's own thread, or NULL */
    const struct swi_thread_state *cycle;   /* the deadlock that it is in or waits for, or NULL */
    struct swi_chain chain;                 /* the subject, and whom it waits for */
    SWI_VEC(struct swi_tally) tallies;      /* the record's shares */
    struct swi_main_share share;
    char verdict[SWI_VERDICT_BYTES];
    char signature[SWI_SIGNATURE_BYTES];
};

/* Short of memory, it says less. */
void swi_analyse(struct swi_analysis *analysis, const struct swi_profile *profile,
                 const struct swi_fault_record *record);

/* Safe on a zeroed one too. */
void swi_analysis_deinit(struct swi_analysis *analysis);

/* Whether the subject is still in the wait that took most of the window. */
bool swi_is_still_waiting(const struct swi_analysis *analysis);

static inline const char *swi_analysis_string(const struct swi_analysis *analysis, uint32_t id)
{
    return swi_profile_string(analysis->profile, id);
}

static inline bool swi_is_blocked(const struct swi_thread_state *thread)
{
    return thread->state == SWI_STATE_BLOCKED;
}

#endif
