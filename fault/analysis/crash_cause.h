/* What a fatal signal means. Pure. */
#ifndef SWI_FAULT_ANALYSIS_CRASH_CAUSE_H
#define SWI_FAULT_ANALYSIS_CRASH_CAUSE_H

#include "table/fault_record.h"

const char *swi_signal_name(int number);

/* Whether it is one of those that are logged as crashes. */
bool swi_signal_is_fatal(int number);

/* "SEGV_MAPERR", or NULL. */
const char *swi_signal_code_name(const struct swi_signal *signal);

/* Whether signal->address means something. */
bool swi_signal_has_address(const struct swi_signal *signal);

/* Whether a SIGSEGV at this address means that the stack has run out. */
bool swi_is_overflow(uint64_t address, uint64_t sp);

/* The cause in a few words, without any figure: "stack overflow". */
const char *swi_crash_cause(const struct swi_fault_record *record);

#endif
