/* Stands in for base/map.c, so that ASan sees overruns, stale pointers and leaks. */
#include "base/map.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void *swi_map(size_t size, const char *name)
{
    (void)name;
    return size ? calloc(size, 1) : NULL;
}

void *swi_map_unforked(size_t size, const char *name)
{
    return swi_map(size, name);
}

void swi_unmap(void *memory, size_t size)
{
    (void)size;
    free(memory);
}

void *swi_remap(void *memory, size_t old_size, size_t new_size)
{
    void *larger = swi_map(new_size, NULL);
    if (larger && memory) {
        memcpy(larger, memory, old_size);
        free(memory);
    }
    return larger;
}

size_t swi_page_size(void)
{
    return (size_t)sysconf(_SC_PAGESIZE);
}
