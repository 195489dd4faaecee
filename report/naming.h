/* Gives a profile's frames their names. Signal-safe on the terms of symbolize/symbols.h. */
#ifndef SWI_REPORT_NAMING_H
#define SWI_REPORT_NAMING_H

#include "symbolize/symbols.h"
#include "table/profile.h"

/* Names the frames from id `first_frame` on that have no name yet, and notes on each module why it
 * has none. `memory` is the process that the profile came from if it still runs, else NULL.
 * Returns 0 or -ENOMEM. */
int swi_name_frames(struct swi_profile *profile, uint32_t first_frame,
                    struct swi_symbolizer *symbolizer, const struct swi_memory *memory);

#endif
