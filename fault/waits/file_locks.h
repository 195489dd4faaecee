/* File locks as /proc lists them. Pure. */
#ifndef SWI_FAULT_WAITS_FILE_LOCKS_H
#define SWI_FAULT_WAITS_FILE_LOCKS_H

#include "base/cursor.h"
#include "table/fault_record.h"

struct swi_file_lock {
    enum swi_file_lock_type type;
    bool is_exclusive;
    bool is_awaited; /* /proc/locks lists requests below the lock that they wait for */
    int pid;         /* of the process that took it; 0 for an OFD lock */
    uint64_t inode;
    uint64_t first, last; /* bytes */
};

/* Parses a line of /proc/locks, or what follows "lock:" in fdinfo. False for a lease. */
bool swi_parse_file_lock(struct swi_cursor line, struct swi_file_lock *lock);

/* Whether one keeps out the other, given that their owners differ. */
bool swi_file_locks_conflict(const struct swi_file_lock *a, const struct swi_file_lock *b);

#endif
