/* Searches and changes a sorted array of address ranges. */
#include "base/ranges.h"

#include "base/search.h"

#include <string.h>

enum { START, END, OFFSET };

static uint64_t *item_at(const void *items, size_t item_size, size_t index)
{
    return (uint64_t *)((const char *)items + index * item_size);
}

static bool ends_by(const void *item, const void *key)
{
    return ((const uint64_t *)item)[END] <= *(const uint64_t *)key;
}

size_t swi_range_after(const void *items, size_t count, size_t item_size, uint64_t address)
{
    return swi_partition_point(items, count, item_size, ends_by, &address);
}

bool swi_range_map(void *items, size_t *count, size_t item_size, const void *item, bool is_hole)
{
    const uint64_t *mapped = item;
    size_t first = swi_range_after(items, *count, item_size, mapped[START]);
    size_t rest = swi_range_after(items, *count, item_size, mapped[END]);
    bool has_head = first < *count && item_at(items, item_size, first)[START] < mapped[START];
    bool has_tail = rest < *count && item_at(items, item_size, rest)[START] < mapped[END];
    size_t place = first + has_head;
    uint64_t *tail = item_at(items, item_size, place + !is_hole);
    memmove(tail, item_at(items, item_size, rest), (*count - rest) * item_size);
    *count = place + !is_hole + *count - rest;
    if (has_tail) {
        tail[OFFSET] += mapped[END] - tail[START];
        tail[START] = mapped[END];
    }
    if (has_head)
        item_at(items, item_size, first)[END] = mapped[START];
    if (!is_hole)
        memcpy(item_at(items, item_size, place), item, item_size);
    return first < rest || has_tail;
}
