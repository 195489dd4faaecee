/* What every thread is doing at this moment, and what it waits for. The snapshot has an unwinder
 * and a module list of its own, so it works while the collector is stuck or absent. Signal-safe on
 * the terms of symbolize/symbols.h. */
#ifndef SWI_FAULT_PROCESS_SNAPSHOT_H
#define SWI_FAULT_PROCESS_SNAPSHOT_H

#include "base/arch/arch.h"
#include "symbolize/symbols.h"
#include "table/profile.h"

/* Fills record->threads, with their stacks unnamed. `regs`, if any are known, are those of the
 * record's own thread. What cannot be had is left out. */
void swi_snapshot_process(struct swi_profile *profile, struct swi_fault_record *record,
                          const struct swi_regs *regs, struct swi_symbolizer *symbolizer);

#endif
