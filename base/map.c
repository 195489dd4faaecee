/* Memory that we map ourselves. */
#include "base/map.h"

#include "base/reserve.h"
#include "base/sys.h"

#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>

enum { PRCTL_SET_VMA = 0x53564d41, MAP_FLAGS = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE };

#if defined(__has_feature)
#if __has_feature(thread_sanitizer)
#define THROUGH_LIBC 1
#endif
#elif defined(__SANITIZE_THREAD__)
#define THROUGH_LIBC 1
#endif

/* ThreadSanitizer must see mappings come and go, or it takes a reused address for a race. */
#ifndef THROUGH_LIBC
#define THROUGH_LIBC 0
#endif

static void *pointer_or_null(long result)
{
    return result < 0 ? NULL : (void *)result;
}

static void *map_from_kernel(size_t size, const char *name)
{
    const int access = PROT_READ | PROT_WRITE;
    void *memory =
        pointer_or_null(THROUGH_LIBC ? (long)mmap(NULL, size, access, MAP_FLAGS, -1, 0)
                                     : swi_sys(SYS_mmap, 0, size, access, MAP_FLAGS, -1));
    if (memory && name)
        swi_sys(SYS_prctl, PRCTL_SET_VMA, 0, memory, size, name);
    return memory;
}

void *swi_map(size_t size, const char *name)
{
    void *memory = map_from_kernel(size, name);
    return memory ? memory : swi_reserve_take(size);
}

void *swi_map_unforked(size_t size, const char *name)
{
    void *memory = map_from_kernel(size, name);
    if (memory) {
        swi_sys(SYS_madvise, memory, size, MADV_DONTFORK);
        /* A huge page would make all of it resident at the first touch. */
        swi_sys(SYS_madvise, memory, size, MADV_NOHUGEPAGE);
    }
    return memory;
}

void swi_unmap(void *memory, size_t size)
{
    if (!memory)
        return;
    if (swi_reserve_holds(memory))
        swi_reserve_give_back(memory, size);
    else if (THROUGH_LIBC)
        munmap(memory, size);
    else
        swi_sys(SYS_munmap, memory, size);
}

static void *grow_without_copy(void *memory, size_t old_size, size_t new_size)
{
    if (swi_reserve_holds(memory))
        return swi_reserve_grow_in_place(memory, old_size, new_size) ? memory : NULL;
    if (THROUGH_LIBC)
        return NULL;
    return pointer_or_null(swi_sys(SYS_mremap, memory, old_size, new_size, MREMAP_MAYMOVE));
}

void *swi_remap(void *memory, size_t old_size, size_t new_size)
{
    if (!memory)
        return swi_map(new_size, NULL);
    void *larger = grow_without_copy(memory, old_size, new_size);
    if (larger)
        return larger;
    larger = swi_map(new_size, NULL);
    if (larger) {
        memcpy(larger, memory, old_size);
        swi_unmap(memory, old_size);
    }
    return larger;
}

size_t swi_page_size(void)
{
    return getauxval(AT_PAGESZ);
}
