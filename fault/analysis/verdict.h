/* Says in plain words what happened. Pure. */
#ifndef SWI_FAULT_ANALYSIS_VERDICT_H
#define SWI_FAULT_ANALYSIS_VERDICT_H

#include "base/writer.h"
#include "fault/analysis/analysis.h"

/* One sentence, with no newline. */
void swi_put_verdict(struct swi_writer *out, const struct swi_analysis *analysis);

/* "SIGSEGV (SEGV_MAPERR): null pointer dereference at 0x8". `refused_call` may be NULL or "". */
void swi_put_signal(struct swi_writer *out, const struct swi_fault_record *record,
                    const char *refused_call);

#endif
