/* The mappings of one address space, as a sorted array. */
#include "tools/perfdata/space.h"

#include "base/ranges.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

uint32_t swi_space_next(const struct swi_space *space, uint64_t address)
{
    return (uint32_t)swi_range_after(space->at, space->count, sizeof *space->at, address);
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
    size_t count = space->count;
    bool cut = swi_range_map(space->at, &count, sizeof *mapping, mapping, !mapping->binary);
    space->count = (uint32_t)count;
    return cut;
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
