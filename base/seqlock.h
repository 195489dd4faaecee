/* Small records that are written and read without waiting, so also by a signal handler that has
 * interrupted a writer. A reader gets a whole record or none. All signal-safe. */
#ifndef SWI_BASE_SEQLOCK_H
#define SWI_BASE_SEQLOCK_H

#include "base/util.h"

/* A slot is a version, then the record, whose size is a multiple of 8. Zeroed, it is empty. */
#define SWI_SEQLOCK_WORDS(type) (1 + sizeof(type) / sizeof(uint64_t))

/* `version` is above 0 and new to the slot. False if another writer is in the slot. */
bool swi_seqlock_write(uint64_t *slot, uint64_t version, const void *record, size_t size);

/* Returns the record's version, or 0 if there is no whole one. */
uint64_t swi_seqlock_read(const uint64_t *slot, void *record, size_t size);

/* For a forked child: empties the slot if the fork caught a writer in it. */
void swi_seqlock_reset_after_fork(uint64_t *slot);

/* The latest records of any number of writers. They are numbered from 0. */
struct swi_seqlock_ring {
    uint64_t *count;
    uint64_t *slots;
    size_t capacity;
    size_t size; /* of a record */
};

void swi_seqlock_ring_add(const struct swi_seqlock_ring *ring, const void *record);

/* The number of the next record, and that of the oldest which may still be there. */
uint64_t swi_seqlock_ring_end(const struct swi_seqlock_ring *ring);
uint64_t swi_seqlock_ring_start(const struct swi_seqlock_ring *ring);

/* False if it has been overwritten, or is still being written. */
bool swi_seqlock_ring_get(const struct swi_seqlock_ring *ring, uint64_t number, void *record);

void swi_seqlock_ring_reset_after_fork(const struct swi_seqlock_ring *ring);

#endif
