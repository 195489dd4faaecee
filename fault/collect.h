/* Collects a fault record: the one step that looks at the process. Signal-safe on the terms of
 * symbolize/symbols.h. */
#ifndef SWI_FAULT_COLLECT_H
#define SWI_FAULT_COLLECT_H

#include "fault/event.h"
#include "symbolize/symbols.h"
#include "table/profile.h"

/* Adds a record to `profile`, which holds whatever history there is, and names the frames unless
 * `symbolizer` is NULL. What cannot be had is left out. NULL if there is no memory at all. */
const struct swi_fault_record *swi_collect_fault(struct swi_profile *profile,
                                                 const struct swi_fault_event *fault,
                                                 struct swi_symbolizer *symbolizer);

/* The second half of that, for a record of any process whose event is filled in: its threads,
 * its subject if it has none, its shares and the names. `regs` may be NULL. */
void swi_complete_record(struct swi_profile *profile, struct swi_fault_record *record,
                         const struct swi_regs *regs, struct swi_symbolizer *symbolizer);

#endif
