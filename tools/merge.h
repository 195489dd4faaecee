/* Joins profiles into one. */
#ifndef SWI_TOOLS_MERGE_H
#define SWI_TOOLS_MERGE_H

#include "tools/input.h"

/* Moves the inputs into `merged`, which is zeroed, and leaves their profiles empty. The result has
 * one clock, and events of one name become one. Wall-clock counts of different periods are
 * converted to the shortest, so that equal time weighs the same. Time that
 * several inputs cover counts once. Returns 0 or -ENOMEM. */
int swi_merge_inputs(struct swi_profile *merged, struct swi_input *inputs, size_t count);

/* Adds a "warning" note, and prints it. */
void swi_warn_in_profile(struct swi_profile *profile, const char *text);

#endif
