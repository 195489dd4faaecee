/* Address ranges in a sorted array, as in an address space. Each item starts with its start and its
 * end, as two uint64_t, and no two overlap. Signal-safe. */
#ifndef SWI_BASE_RANGES_H
#define SWI_BASE_RANGES_H

#include "base/util.h"

/* The index of the first item that ends after `address`; `count` if there is none. */
size_t swi_range_after(const void *items, size_t count, size_t item_size, uint64_t address);

/* Adds `item` as mmap would, cutting away what it covers; with `is_hole` it only cuts. An item's
 * third uint64_t is its file offset, which follows its start. The array needs room for two more
 * items. Returns whether anything was cut. */
bool swi_range_map(void *items, size_t *count, size_t item_size, const void *item, bool is_hole);

#endif
