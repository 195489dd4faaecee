/* A hash index with linear probing. */
#include "base/index.h"

#include "base/map.h"

#include <string.h>

enum { FIRST_CAPACITY = 512 };

uint64_t swi_hash_bytes(const void *bytes, size_t size)
{
    uint64_t hash = swi_hash_mix(1, size);
    for (size_t done = 0; done < size; done += sizeof(uint64_t)) {
        uint64_t word = 0;
        memcpy(&word, (const char *)bytes + done, SWI_MIN(size - done, sizeof word));
        hash = swi_hash_mix(hash, word);
    }
    return swi_hash_mix(hash, 0);
}

static void place(struct swi_index *index, struct swi_index_slot slot)
{
    size_t position = slot.hash & (index->capacity - 1);
    while (index->slots[position].id)
        position = (position + 1) & (index->capacity - 1);
    index->slots[position] = slot;
    index->count++;
}

static bool grow(struct swi_index *index)
{
    struct swi_index larger = {.capacity = index->capacity ? index->capacity * 2 : FIRST_CAPACITY};
    larger.slots = swi_map(larger.capacity * sizeof *larger.slots, NULL);
    if (!larger.slots)
        return false;
    for (size_t i = 0; i < index->capacity; i++)
        if (index->slots[i].id)
            place(&larger, index->slots[i]);
    swi_index_deinit(index);
    *index = larger;
    return true;
}

bool swi_index_add(struct swi_index *index, uint64_t hash, uint32_t id)
{
    if (index->count * 3 >= index->capacity * 2 && !grow(index))
        return false;
    place(index, (struct swi_index_slot){(uint32_t)hash, id});
    return true;
}

void swi_index_deinit(struct swi_index *index)
{
    swi_unmap(index->slots, index->capacity * sizeof *index->slots);
    *index = (struct swi_index){0};
}
