/* A map from 64-bit keys to nonzero 32-bit values. A zeroed one is empty. Signal-safe. */
#ifndef SWI_BASE_IDMAP_H
#define SWI_BASE_IDMAP_H

#include "base/index.h"
#include "base/vec.h"

struct swi_idmap_entry {
    uint64_t key;
    uint32_t value;
};

struct swi_idmap {
    SWI_VEC(struct swi_idmap_entry) entries;
    struct swi_index index;
};

static inline uint64_t swi_idmap_pair(uint32_t high, uint32_t low)
{
    return (uint64_t)high << 32 | low;
}

/* 0 if the key is not there. */
uint32_t swi_idmap_get(const struct swi_idmap *map, uint64_t key);

/* Adds or replaces; a value of 0 makes the key read as absent. False when memory runs out. */
bool swi_idmap_set(struct swi_idmap *map, uint64_t key, uint32_t value);

void swi_idmap_deinit(struct swi_idmap *map);

#endif
