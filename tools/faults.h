/* The faults of a profile, as a reader counts them: a stall and its follow-ups are one. */
#ifndef SWI_TOOLS_FAULTS_H
#define SWI_TOOLS_FAULTS_H

#include "fault/analysis/analysis.h"

/* It points into the profile, to which no record may be added while it lasts. */
struct swi_fault {
    const struct swi_fault_record *first; /* what the log was written about */
    const struct swi_fault_record *last;  /* its latest follow-up, or `first` */
};

struct swi_fault_list {
    SWI_VEC(struct swi_fault) list; /* oldest first */
};

/* A record that the profile holds twice counts once. Returns 0 or -ENOMEM; deinit after either. */
int swi_fault_list_init(struct swi_fault_list *faults, const struct swi_profile *profile);
void swi_fault_list_deinit(struct swi_fault_list *faults);

/* Whether `record` is the fault's first record or one of its follow-ups. */
bool swi_fault_has(const struct swi_fault *fault, const struct swi_fault_record *record);

/* "hang", "deadlock", "crash" or "dump". A stall in a cycle is a deadlock, whichever of the
 * watchdog and the deadlock poll noticed it first. */
const char *swi_fault_kind_name(const struct swi_analysis *analysis);

#endif
