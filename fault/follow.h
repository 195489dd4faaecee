/* Follows waits into other processes. It stops and wakes none of them. Signal-safe. */
#ifndef SWI_FAULT_FOLLOW_H
#define SWI_FAULT_FOLLOW_H

#include "fault/process_snapshot.h"

/* `set` holds the record's own process. Finds the holders of what its subject waits for, adds their
 * processes, and goes on from those, until the cache's deadline. A record with no subject yet
 * starts from every thread; that of a crash or of a stall's end adds no process. */
void swi_follow_waits(struct swi_process_set *set);

#endif
