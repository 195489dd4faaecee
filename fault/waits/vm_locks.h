/* Waits for an interpreter's locks: the GIL, and those of its threading library. Signal-safe. */
#ifndef SWI_FAULT_WAITS_VM_LOCKS_H
#define SWI_FAULT_WAITS_VM_LOCKS_H

#include "fault/process_snapshot.h"

/* Call it once all threads of the process have been looked at. The GIL changes hands, and its
 * waiters wake, every 5 ms, so single looks need not agree. This finds the waiters that were awake
 * at their look, and keeps only the holders that the record bears out. */
void swi_settle_gil_waits(struct swi_process_set *set, const struct swi_process_entry *process);

#endif
