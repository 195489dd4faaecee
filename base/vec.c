/* A growable array in mapped memory. */
#include "base/vec.h"

#include "base/map.h"

#include <string.h>

/* ASan is told which bytes no item has used yet. Those that `count` gives back stay readable. */
#if defined(SWI_SANITIZED)
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(start, size) ((void)0)
#define ASAN_UNPOISON_MEMORY_REGION(start, size) ((void)0)
#endif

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
        ASAN_UNPOISON_MEMORY_REGION(raw.at, raw.mapped);
        raw.at = swi_remap(raw.at, raw.mapped, size);
        if (!raw.at)
            return NULL;
        raw.mapped = size;
        ASAN_POISON_MEMORY_REGION(raw.at + needed, size - needed);
    }
    char *first = raw.at + raw.count * item_size;
    ASAN_UNPOISON_MEMORY_REGION(first, n * item_size);
    memset(first, 0, n * item_size);
    raw.count += n;
    memcpy(vec, &raw, sizeof raw);
    return first;
}

void swi_vec_deinit(void *vec)
{
    struct swi_bytes raw;
    memcpy(&raw, vec, sizeof raw);
    ASAN_UNPOISON_MEMORY_REGION(raw.at, raw.mapped);
    swi_unmap(raw.at, raw.mapped);
    memset(vec, 0, sizeof raw);
}
