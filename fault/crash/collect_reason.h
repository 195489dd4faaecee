/* Finds why the program crashed, and puts that in its record. Signal-safe on the terms of
 * symbolize/symbols.h. */
#ifndef SWI_FAULT_CRASH_COLLECT_REASON_H
#define SWI_FAULT_CRASH_COLLECT_REASON_H

#include "fault/crash/site.h"
#include "table/profile.h"

/* The record must have its threads and their names. */
void swi_collect_reason(struct swi_profile *profile, struct swi_fault_record *record,
                        const struct swi_crash_site *site);

#endif
