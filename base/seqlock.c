/* Records that are written and read without waiting. Each word is stored with release order and
 * loaded with acquire order, so a reader that sees a new word also sees that the version changed.
 */
#include "base/seqlock.h"

#include <string.h>

#define WRITING UINT64_MAX

bool swi_seqlock_write(uint64_t *slot, uint64_t version, const void *record, size_t size)
{
    if (__atomic_exchange_n(slot, WRITING, __ATOMIC_ACQUIRE) == WRITING)
        return false;
    for (size_t i = 0; i < size / sizeof *slot; i++) {
        uint64_t word;
        memcpy(&word, (const char *)record + i * sizeof word, sizeof word);
        __atomic_store_n(&slot[1 + i], word, __ATOMIC_RELEASE);
    }
    __atomic_store_n(slot, version, __ATOMIC_RELEASE);
    return true;
}

uint64_t swi_seqlock_read(const uint64_t *slot, void *record, size_t size)
{
    uint64_t version = __atomic_load_n(slot, __ATOMIC_ACQUIRE);
    if (!version || version == WRITING)
        return 0;
    for (size_t i = 0; i < size / sizeof *slot; i++) {
        uint64_t word = __atomic_load_n(&slot[1 + i], __ATOMIC_ACQUIRE);
        memcpy((char *)record + i * sizeof word, &word, sizeof word);
    }
    return __atomic_load_n(slot, __ATOMIC_RELAXED) == version ? version : 0;
}

void swi_seqlock_reset_after_fork(uint64_t *slot)
{
    if (*slot == WRITING)
        *slot = 0;
}

static uint64_t *slot_of(const struct swi_seqlock_ring *ring, uint64_t number)
{
    return ring->slots + number % ring->capacity * (1 + ring->size / sizeof(uint64_t));
}

void swi_seqlock_ring_add(const struct swi_seqlock_ring *ring, const void *record)
{
    /* A writer that has been lapped may still be in the slot; then the next one serves. */
    for (size_t tries = 0; tries < ring->capacity; tries++) {
        uint64_t number = __atomic_fetch_add(ring->count, 1, __ATOMIC_RELAXED);
        if (swi_seqlock_write(slot_of(ring, number), number + 1, record, ring->size))
            return;
    }
}

uint64_t swi_seqlock_ring_end(const struct swi_seqlock_ring *ring)
{
    return __atomic_load_n(ring->count, __ATOMIC_RELAXED);
}

uint64_t swi_seqlock_ring_start(const struct swi_seqlock_ring *ring)
{
    return swi_sub_saturating(swi_seqlock_ring_end(ring), ring->capacity);
}

bool swi_seqlock_ring_get(const struct swi_seqlock_ring *ring, uint64_t number, void *record)
{
    return swi_seqlock_read(slot_of(ring, number), record, ring->size) == number + 1;
}

void swi_seqlock_ring_reset_after_fork(const struct swi_seqlock_ring *ring)
{
    for (uint64_t number = swi_seqlock_ring_start(ring); number < *ring->count; number++)
        swi_seqlock_reset_after_fork(slot_of(ring, number));
}
