/* Chooses the thread that a dump is about: the one that looks most stuck. Pure. */
#ifndef SWI_FAULT_ANALYSIS_SUBJECT_H
#define SWI_FAULT_ANALYSIS_SUBJECT_H

#include "report/last_runs.h"

/* How much a wait says that something is wrong. */
enum swi_suspicion {
    SWI_LOOKS_IDLE,      /* for a client, a timer, a signal or a pool's next job */
    SWI_LOOKS_UNCLEAR,   /* for input, which an idle thread may wait for too */
    SWI_LOOKS_EXPECTANT, /* for a thread, a child or a future to finish */
    SWI_LOOKS_BUSY,
    SWI_LOOKS_BLOCKED, /* idle threads do not wait like this, but no holder is known */
    SWI_LOOKS_HELD_UP,
    SWI_LOOKS_DEADLOCKED,
};

/* For one thread, apart from those that it waits for. */
enum swi_suspicion swi_suspect(const struct swi_profile *profile, bool is_blocked,
                               const struct swi_wait *wait);

/* Whether the thread had only just come into its last state, which then says nothing. */
bool swi_was_in_passing(const struct swi_last_run *run);

/* Returns a tid of the record's process, or 0 if it has no threads. Where no thread looks more
 * stuck than the main thread, it is that one. The waits must have been classified. */
int swi_choose_subject(const struct swi_profile *profile, const struct swi_fault_record *record);

#endif
