/* Part of a profile as a profile of its own. Signal-safe. */
#ifndef SWI_REPORT_EXCERPT_H
#define SWI_REPORT_EXCERPT_H

#include "report/filter.h"

/* Initializes `to` with the chosen samples, just what they refer to, and the notes, losses and
 * faults.
 * Returns 0 or -ENOMEM; deinit after either. */
int swi_profile_excerpt(struct swi_profile *to, const struct swi_profile *from,
                        const struct swi_filter *filter);

#endif
