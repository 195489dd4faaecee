/* A hash index from keys to nonzero ids, in mapped memory. The caller keeps the keys and compares
 * them. A zeroed one is empty. Signal-safe.
 *
 *     struct swi_index_probe probe = swi_index_probe(&index, hash);
 *     for (uint32_t id; (id = swi_index_next(&index, &probe));)
 *         if (equal(items[id], key))
 *             return id;
 *     swi_index_add(&index, hash, new_id);
 */
#ifndef SWI_BASE_INDEX_H
#define SWI_BASE_INDEX_H

#include "base/util.h"

struct swi_index_slot {
    uint32_t hash;
    uint32_t id;
};

struct swi_index {
    struct swi_index_slot *slots;
    size_t capacity;
    size_t count;
};

struct swi_index_probe {
    uint32_t hash;
    size_t position;
};

static inline uint64_t swi_hash_mix(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 32;
}

uint64_t swi_hash_bytes(const void *bytes, size_t size);

static inline struct swi_index_probe swi_index_probe(const struct swi_index *index, uint64_t hash)
{
    return (struct swi_index_probe){(uint32_t)hash, (uint32_t)hash & (index->capacity - 1)};
}

/* The next id whose key may be the one sought, or 0 when there is no more. */
static inline uint32_t swi_index_next(const struct swi_index *index, struct swi_index_probe *probe)
{
    while (index->capacity) {
        struct swi_index_slot slot = index->slots[probe->position];
        probe->position = (probe->position + 1) & (index->capacity - 1);
        if (!slot.id || slot.hash == probe->hash)
            return slot.id;
    }
    return 0;
}

/* False when memory runs out. */
bool swi_index_add(struct swi_index *index, uint64_t hash, uint32_t id);

void swi_index_deinit(struct swi_index *index);

#endif
