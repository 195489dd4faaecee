/* Tells a stall that is none from its record. The program has marked neither of these kinds itself,
 * so they are checked before anything is logged. Pure. */
#ifndef SWI_FAULT_ANALYSIS_FALSE_ALARMS_H
#define SWI_FAULT_ANALYSIS_FALSE_ALARMS_H

#include "fault/analysis/analysis.h"

/* For an inferred event loop: whether its thread has waited for events by a call that the preload
 * library did not see. */
bool swi_idles_unseen(const struct swi_analysis *analysis);

/* For an inferred event loop whose thread is in a deeper wait: whether the function that made the
 * loop's waits has returned, and its caller has gone on to a second loop. */
bool swi_is_in_next_loop(const struct swi_analysis *analysis);

/* Whether it is how an idle server waits. */
bool swi_waits_for_clients(const struct swi_profile *profile, const struct swi_wait *wait);

/* For a long wait for a lock: whether the thread still waits, and not merely for its turn to wait
 * for the next client. */
bool swi_is_lock_hang(const struct swi_analysis *analysis);

#endif
