/* Says in plain words what happened. Pure. */
#ifndef SWI_FAULT_ANALYSIS_VERDICT_H
#define SWI_FAULT_ANALYSIS_VERDICT_H

#include "base/writer.h"
#include "fault/analysis/analysis.h"

/* One sentence, with no newline. */
void swi_put_verdict(struct swi_writer *out, const struct swi_analysis *analysis);

#endif
