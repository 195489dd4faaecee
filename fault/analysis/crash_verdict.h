/* Says in plain words how a thread crashed. Pure. */
#ifndef SWI_FAULT_ANALYSIS_CRASH_VERDICT_H
#define SWI_FAULT_ANALYSIS_CRASH_VERDICT_H

#include "base/writer.h"
#include "table/profile.h"

/* The reason in a few words where it is the whole story, else the signal's cause. */
const char *swi_crash_summary(const struct swi_profile *profile,
                              const struct swi_fault_record *record);

/* What follows "crashed with" in a verdict: 'SIGABRT (SI_TKILL): uncaught exception
 * std::out_of_range "negative port", in parse_port'. */
void swi_put_crash(struct swi_writer *out, const struct swi_profile *profile,
                   const struct swi_fault_record *record);

/* The same from the signal and registers alone: "SIGSEGV (SEGV_MAPERR): null pointer dereference at
 * 0x8". `refused_call` may be NULL or "". */
void swi_put_signal(struct swi_writer *out, const struct swi_fault_record *record,
                    const char *refused_call);

#endif
