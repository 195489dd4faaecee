/* Tells the kind of a wait from the names of its frames, where its memory does not tell. Pure. */
#ifndef SWI_FAULT_ANALYSIS_WAIT_KINDS_H
#define SWI_FAULT_ANALYSIS_WAIT_KINDS_H

#include "table/profile.h"

/* Improves on a wait that has this stack; the thread may also be running. A wait with a holder
 * stays as it is. */
void swi_classify_wait(const struct swi_profile *profile, uint32_t stack, struct swi_wait *wait);

/* The same for every thread of every record. Call it whenever frames have got names. */
void swi_classify_waits(struct swi_profile *profile);

static inline bool swi_wait_is_spin(const struct swi_wait *wait)
{
    return wait->kind == SWI_WAIT_SPIN_LOCK || wait->kind == SWI_WAIT_SPIN_LOOP;
}

#endif
