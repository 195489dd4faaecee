/* Brings the untouched pages of a stack into memory, by reading them. */
#include "sampler/stack_pages.h"

#include "base/map.h"
#include "base/sys.h"
#include "process/seccomp_probe.h"

#include <sys/auxv.h>

enum { FILL_BYTES = 64 << 10 }; /* the largest copy */

/* Goes up or down a page at a time, and stops at the stack's end. False if the first read fails. */
static bool read_pages(const struct swi_memory *memory, uint64_t address, bool upwards)
{
    const size_t page = swi_page_size();
    size_t done = 0;
    char byte;
    while (done <= FILL_BYTES &&
           swi_memory_read(memory, upwards ? address + done : address - done, &byte, 1))
        done += page;
    return done > 0;
}

bool swi_fill_absent_pages(const struct swi_memory *memory, const struct swi_snapshot *snapshot,
                           size_t copy_bytes)
{
    /* The copy may end a few words short of the page. */
    const uint64_t mask = swi_page_size() - 1;
    uint64_t page = (snapshot->stack_start + snapshot->stack_size + mask) & ~mask;
    return snapshot->stack_size < copy_bytes && read_pages(memory, page, true);
}

/* The kernel puts AT_RANDOM's bytes above the first thread's frames. glibc puts any other thread's
 * descriptor above its frames, and has told the kernel where a list in it is. */
static uint64_t stack_top(int tid)
{
    uint64_t list = 0;
    size_t size;
    if (tid == swi_sys(SYS_getpid))
        return getauxval(AT_RANDOM);
    if (!swi_probe_found_filter())
        swi_sys(SYS_get_robust_list, tid, &list, &size);
    return list;
}

void swi_fill_stack_top(int tid)
{
    uint64_t top = stack_top(tid);
    if (top)
        read_pages(&swi_own_memory, top, false);
}
