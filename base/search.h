/* Binary search. It is inlined, with its predicate, because the unwinder makes one for each sample.
 * Signal-safe. */
#ifndef SWI_BASE_SEARCH_H
#define SWI_BASE_SEARCH_H

#include "base/util.h"

typedef bool swi_is_before(const void *item, const void *key);

/* How many items come before `key`, in an array that has all of those first. */
static inline __attribute__((always_inline)) size_t
swi_partition_point(const void *items, size_t count, size_t item_size, swi_is_before *is_before,
                    const void *key)
{
    size_t low = 0;
    for (size_t high = count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (is_before((const char *)items + middle * item_size, key))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

#endif
