/* Sorting in place. glibc's qsort calls malloc, which the fault path must not. Signal-safe. */
#ifndef SWI_BASE_SORT_H
#define SWI_BASE_SORT_H

#include <stddef.h>

/* Three-way comparison of two numbers, for use in a swi_compare. */
#define SWI_ORDER(a, b) (((a) > (b)) - ((a) < (b)))

typedef int swi_compare(const void *a, const void *b, void *context);

/* Not stable. Input that is in order already takes one pass. */
void swi_sort(void *items, size_t count, size_t item_size, swi_compare *compare, void *context);

#endif
