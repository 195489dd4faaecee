/* Finds the threads that wait in a loop of the program's own making. Signal-safe. */
#ifndef SWI_FAULT_WAITS_SPIN_LOOPS_H
#define SWI_FAULT_WAITS_SPIN_LOOPS_H

#include "process/memory.h"
#include "table/profile.h"

/* Marks the running threads of the record's process whose latest samples all lie in one spin loop.
 * `memory` is that process's. */
void swi_find_spin_loops(struct swi_profile *profile, const struct swi_fault_record *record,
                         const struct swi_memory *memory);

#endif
