/* Chooses the thread that a dump is about: the one that looks most stuck. Pure. */
#ifndef SWI_FAULT_ANALYSIS_SUBJECT_H
#define SWI_FAULT_ANALYSIS_SUBJECT_H

#include "table/profile.h"

/* Returns a tid of the record's process, or 0 if it has no threads. Where no thread looks more
 * stuck than the main thread, it is that one. The waits must have been classified. */
int swi_choose_subject(const struct swi_profile *profile, const struct swi_fault_record *record);

#endif
