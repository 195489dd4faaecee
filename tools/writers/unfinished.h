/* What a text report opens with when a capture's writer did not finish it. */
#ifndef SWI_TOOLS_WRITERS_UNFINISHED_H
#define SWI_TOOLS_WRITERS_UNFINISHED_H

#include "base/writer.h"
#include "table/profile.h"

/* For each such process: that it was killed, and what its threads had been doing, for how long.
 * Writes nothing if there is none. */
void swi_write_unfinished(struct swi_writer *out, const struct swi_profile *profile);

#endif
