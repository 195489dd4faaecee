/* A growable array in mapped memory. */
#include "base/vec.h"

#include "base/map.h"

#include <string.h>

enum { FIRST_BYTES = 4096 };

/* Every SWI_VEC has the layout of swi_bytes; going through memcpy keeps aliasing rules. */
void *swi_vec_append(void *vec, size_t item_size, size_t n)
{
    struct swi_bytes raw;
    memcpy(&raw, vec, sizeof raw);
    size_t needed;
    if (__builtin_add_overflow(raw.count, n, &needed) ||
        __builtin_mul_overflow(needed, item_size, &needed) || needed > SIZE_MAX / 4)
        return NULL;
    if (needed > raw.mapped || !raw.at) {
        size_t size = SWI_MAX(raw.mapped, (size_t)FIRST_BYTES);
        while (size < needed)
            size *= 2;
        raw.at = swi_remap(raw.at, raw.mapped, size);
        if (!raw.at)
            return NULL;
        raw.mapped = size;
    }
    char *first = raw.at + raw.count * item_size;
    memset(first, 0, n * item_size);
    raw.count += n;
    memcpy(vec, &raw, sizeof raw);
    return first;
}

void swi_vec_deinit(void *vec)
{
    struct swi_bytes raw;
    memcpy(&raw, vec, sizeof raw);
    swi_unmap(raw.at, raw.mapped);
    memset(vec, 0, sizeof raw);
}
