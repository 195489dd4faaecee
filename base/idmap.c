/* A map from 64-bit keys to nonzero 32-bit values. */
#include "base/idmap.h"

static uint64_t hash_key(uint64_t key)
{
    return swi_hash_mix(swi_hash_mix(1, key), 0);
}

static struct swi_idmap_entry *find(const struct swi_idmap *map, uint64_t key)
{
    struct swi_index_probe probe = swi_index_probe(&map->index, hash_key(key));
    for (uint32_t id; (id = swi_index_next(&map->index, &probe));)
        if (map->entries.at[id - 1].key == key)
            return &map->entries.at[id - 1];
    return NULL;
}

uint32_t swi_idmap_get(const struct swi_idmap *map, uint64_t key)
{
    const struct swi_idmap_entry *entry = find(map, key);
    return entry ? entry->value : 0;
}

bool swi_idmap_set(struct swi_idmap *map, uint64_t key, uint32_t value)
{
    struct swi_idmap_entry *entry = find(map, key);
    if (!entry) {
        entry = map->entries.count < UINT32_MAX ? swi_vec_push(&map->entries) : NULL;
        if (!entry || !swi_index_add(&map->index, hash_key(key), (uint32_t)map->entries.count))
            return false;
    }
    *entry = (struct swi_idmap_entry){key, value};
    return true;
}

void swi_idmap_deinit(struct swi_idmap *map)
{
    swi_vec_deinit(&map->entries);
    swi_index_deinit(&map->index);
}
