/* Why the program crashed, beyond its signal. Pure. */
#ifndef SWI_FAULT_ANALYSIS_REASON_H
#define SWI_FAULT_ANALYSIS_REASON_H

#include "table/profile.h"

/* The stack of the record's own thread, or 0. */
uint32_t swi_crashed_stack(const struct swi_profile *profile,
                           const struct swi_fault_record *record);

/* The record's reason. Where it has none, the names on the crashed thread's stack may still tell
 * the kind, so writers call this and do not read record->reason. */
struct swi_reason swi_reason_of(const struct swi_profile *profile,
                                const struct swi_fault_record *record);

/* As exports spell it: "assertion", "heap_corruption"; "none" for no reason. */
const char *swi_reason_name(enum swi_reason_kind kind);

/* As verdicts and signatures spell it: "failed assertion"; "" for no reason. */
const char *swi_reason_words(enum swi_reason_kind kind);

#endif
