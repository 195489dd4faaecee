/* A line that is equal for faults of one cause, across processes and builds. Pure. */
#ifndef SWI_FAULT_ANALYSIS_SIGNATURE_H
#define SWI_FAULT_ANALYSIS_SIGNATURE_H

#include "base/writer.h"
#include "fault/analysis/analysis.h"

/* "crash: SIGSEGV stack overflow in parse < load < main". It holds no address, tid or time. A
 * function without a name is its offset, which lasts only as long as the build. */
void swi_put_signature(struct swi_writer *out, const struct swi_analysis *analysis);

/* The word that a fault's signature and file name start with: "hang" (for a deadlock too), "crash"
 * or "dump". */
const char *swi_fault_prefix(enum swi_fault_kind kind);

#endif
