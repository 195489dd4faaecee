/* Logs of one process repeat each other's history, and that of its capture. */
#ifndef SWI_TOOLS_OVERLAP_H
#define SWI_TOOLS_OVERLAP_H

#include "tools/input.h"

/* Takes samples out of the inputs, so that each moment of each thread is in only one of them. An
 * input with no clock or no pid stays whole, since nothing shows where it came from.
 * Returns 0 or -ENOMEM. */
int swi_remove_overlaps(struct swi_input *inputs, size_t count);

#endif
