/* Heapsort: no recursion, no scratch memory and no bad input. */
#include "base/sort.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

struct heap {
    char *items;
    size_t item_size;
    swi_compare *compare;
    void *context;
};

static bool less(const struct heap *heap, size_t a, size_t b)
{
    return heap->compare(heap->items + a * heap->item_size, heap->items + b * heap->item_size,
                         heap->context) < 0;
}

static void swap(const struct heap *heap, size_t a, size_t b)
{
    char *x = heap->items + a * heap->item_size;
    char *y = heap->items + b * heap->item_size;
    size_t done = 0;
    for (uint64_t word; done + sizeof word <= heap->item_size; done += sizeof word) {
        memcpy(&word, x + done, sizeof word);
        memcpy(x + done, y + done, sizeof word);
        memcpy(y + done, &word, sizeof word);
    }
    for (; done < heap->item_size; done++) {
        char byte = x[done];
        x[done] = y[done];
        y[done] = byte;
    }
}

static void sift_down(const struct heap *heap, size_t root, size_t count)
{
    for (size_t child; (child = 2 * root + 1) < count; root = child) {
        if (child + 1 < count && less(heap, child, child + 1))
            child++;
        if (!less(heap, root, child))
            return;
        swap(heap, root, child);
    }
}

void swi_sort(void *items, size_t count, size_t item_size, swi_compare *compare, void *context)
{
    const struct heap heap = {items, item_size, compare, context};
    size_t in_order = 1;
    while (in_order < count && !less(&heap, in_order, in_order - 1))
        in_order++;
    if (in_order >= count)
        return;
    for (size_t root = count / 2; root-- > 0;)
        sift_down(&heap, root, count);
    while (count-- > 1) {
        swap(&heap, 0, count);
        sift_down(&heap, 0, count);
    }
}
