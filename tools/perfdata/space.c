/* The mappings of one address space, as a sorted array. */
#include "tools/perfdata/space.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

uint32_t swi_space_next(const struct swi_space *space, uint64_t address)
{
    uint32_t low = 0;
    for (uint32_t high = space->count; low < high;) {
        uint32_t middle = low + (high - low) / 2;
        if (space->at[middle].end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool holds(const struct swi_space *space, uint32_t index, uint64_t address)
{
    return index < space->count && space->at[index].start <= address &&
           address < space->at[index].end;
}

struct swi_recorded_mapping *swi_space_find(struct swi_space *space, uint64_t address)
{
    if (!holds(space, space->last_found, address))
        space->last_found = swi_space_next(space, address);
    return holds(space, space->last_found, address) ? &space->at[space->last_found] : NULL;
}

static bool reserve(struct swi_space *space, uint32_t count)
{
    if (space->at && count <= space->capacity)
        return true;
    uint32_t capacity = count + count / 2 + 1;
    struct swi_recorded_mapping *moved = realloc(space->at, capacity * sizeof *moved);
    if (!moved)
        return false;
    memset(moved + space->count, 0, (capacity - space->count) * sizeof *moved);
    space->at = moved;
    space->capacity = capacity;
    return true;
}

int swi_space_map(struct swi_space *space, const struct swi_recorded_mapping *mapping)
{
    if (!reserve(space, space->count + 2))
        return -ENOMEM;
    uint32_t first = swi_space_next(space, mapping->start);
    uint32_t end = first;
    while (end < space->count && space->at[end].start < mapping->end)
        end++;

    struct swi_recorded_mapping pieces[3];
    uint32_t count = 0;
    if (first < end && space->at[first].start < mapping->start) {
        pieces[count] = space->at[first];
        pieces[count++].end = mapping->start;
    }
    if (mapping->binary)
        pieces[count++] = *mapping;
    if (first < end && space->at[end - 1].end > mapping->end) {
        pieces[count] = space->at[end - 1];
        pieces[count].file_offset += mapping->end - pieces[count].start;
        pieces[count++].start = mapping->end;
    }
    memmove(space->at + first + count, space->at + end, (space->count - end) * sizeof *pieces);
    memcpy(space->at + first, pieces, count * sizeof *pieces);
    space->count += count - (end - first);
    return first < end;
}

bool swi_space_copy(struct swi_space *to, const struct swi_space *from)
{
    if (!reserve(to, from->count))
        return false;
    for (to->count = 0; to->count < from->count; to->count++) {
        to->at[to->count] = from->at[to->count];
        to->at[to->count].module = 0; /* a module belongs to one process */
    }
    return true;
}

void swi_space_deinit(struct swi_space *space)
{
    free(space->at);
    *space = (struct swi_space){0};
}
