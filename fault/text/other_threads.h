/* The sections of a fault log that show where threads stand. Pure. */
#ifndef SWI_FAULT_TEXT_OTHER_THREADS_H
#define SWI_FAULT_TEXT_OTHER_THREADS_H

#include "base/writer.h"
#include "fault/analysis/analysis.h"

/* The fault's thread, and each that it waits for, with their stacks. `shown` is a stack that stands
 * just above, or 0. */
void swi_write_involved(struct swi_writer *out, const struct swi_analysis *analysis, uint32_t shown,
                        unsigned flags);

/* All the others, grouped by equal stacks and waits. */
void swi_write_other_threads(struct swi_writer *out, const struct swi_analysis *analysis,
                             unsigned flags);

#endif
