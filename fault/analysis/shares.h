/* Sums the samples of a record's own thread into its shares, which last when the history is cut
 * short. Pure. */
#ifndef SWI_FAULT_ANALYSIS_SHARES_H
#define SWI_FAULT_ANALYSIS_SHARES_H

#include "report/filter.h"

/* Chooses the samples of the record's own thread, in its window. */
struct swi_filter swi_window_of(const struct swi_profile *profile,
                                const struct swi_fault_record *record);

/* The shares come heaviest first. */
void swi_add_shares(struct swi_profile *profile, struct swi_fault_record *record);

/* Whether the object of a share in this call is an address, and not a descriptor. */
bool swi_is_futex(const struct swi_profile *profile, uint32_t syscall);

#endif
