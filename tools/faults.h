/* The faults of a profile, as a reader counts them: a stall and its follow-ups are one. */
#ifndef SWI_TOOLS_FAULTS_H
#define SWI_TOOLS_FAULTS_H

#include "fault/analysis/analysis.h"

/* It points into the profile, to which no record may be added while it lasts. */
struct swi_fault {
    const struct swi_fault_record *first; /* what the log was written about */
    const struct swi_fault_record *last;  /* its latest follow-up, or `first` */
};

typedef SWI_VEC(struct swi_fault) swi_fault_list; /* oldest first */

/* A record that the profile holds twice counts once. Returns 0 or -ENOMEM. The caller releases
 * the list. */
int swi_fault_list_init(swi_fault_list *faults, const struct swi_profile *profile);

/* Whether the input shows the end of a stall. */
static inline bool swi_fault_has_ended(const struct swi_fault *fault)
{
    return fault->last->stage == SWI_STAGE_ENDED || fault->first->late_ns;
}

/* Whether `record` is the fault's first record or one of its follow-ups. */
bool swi_fault_has(const struct swi_fault *fault, const struct swi_fault_record *record);

/* Whether the verdict of a stall is about its samples, and not the wait that its thread is in. */
bool swi_fault_has_moved_on(const struct swi_analysis *analysis);

/* The stack of the fault's own thread that the verdict is about: for a stall that has moved on,
 * where most of its time went. 0 if it is unknown. */
uint32_t swi_fault_stack(const struct swi_analysis *analysis);

/* The value of one of the program's notes, or NULL. */
const char *swi_fault_note(const struct swi_profile *profile, const struct swi_fault_record *record,
                           const char *key);

/* "hang", "deadlock", "crash" or "dump". A stall in a cycle is a deadlock, whichever of the
 * watchdog and the deadlock poll noticed it first. */
const char *swi_fault_kind_name(const struct swi_analysis *analysis);

#endif
