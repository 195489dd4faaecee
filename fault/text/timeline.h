/* The short timeline of a fault log. Pure. */
#ifndef SWI_FAULT_TEXT_TIMELINE_H
#define SWI_FAULT_TEXT_TIMELINE_H

#include "base/writer.h"
#include "fault/analysis/analysis.h"

/* What the fault's thread mostly did in each slice of the last seconds, a line for each change. */
void swi_write_timeline(struct swi_writer *out, const struct swi_analysis *analysis);

#endif
