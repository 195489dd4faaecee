/* A first-fit allocator over one mapping. It has no lock, because its user may crash or be stuck.
 */
#include "base/reserve.h"

#include "base/sys.h"

#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>

enum {
    UNIT = 4096,
    UNITS = SWI_RESERVE_BYTES / UNIT,
    HELPER_UNITS = SWI_RESERVE_HELPER_BYTES / UNIT,
    OPENERS_MAX = 16,
};

/* Every access is sequentially consistent: none is hot. */
static struct {
    char *start;
    int helper;
    int openers[OPENERS_MAX];
    bool taken[UNITS];
} reserve;

#define LOAD(field) __atomic_load_n(&reserve.field, __ATOMIC_SEQ_CST)
#define STORE(field, value) __atomic_store_n(&reserve.field, value, __ATOMIC_SEQ_CST)

void swi_reserve_create(void)
{
    if (LOAD(start))
        return;
    long start = swi_sys(SYS_mmap, 0, SWI_RESERVE_BYTES, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1);
    if (start < 0)
        return;
    /* A neighbour's huge page would make a part of it resident. */
    swi_sys(SYS_madvise, start, SWI_RESERVE_BYTES, MADV_NOHUGEPAGE);
    STORE(start, (char *)start);
}

int swi_reserve_open(void)
{
    int tid = swi_gettid();
    for (int ticket = 0; ticket < OPENERS_MAX; ticket++) {
        int nobody = 0;
        if (__atomic_compare_exchange_n(&reserve.openers[ticket], &nobody, tid, false,
                                        __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST))
            return ticket;
    }
    return -1;
}

void swi_reserve_close(int ticket)
{
    if (ticket >= 0)
        STORE(openers[ticket], 0);
}

void swi_reserve_set_helper(int tid)
{
    STORE(helper, tid);
}

/* How many units, from the first on, the calling thread may use. */
static size_t units_allowed(void)
{
    int tid = swi_gettid();
    bool helps = tid == LOAD(helper);
    for (size_t i = 0; i < OPENERS_MAX && LOAD(start); i++) {
        int opener = LOAD(openers[i]);
        if (opener && (helps || opener == tid))
            return helps ? HELPER_UNITS : UNITS;
    }
    return 0;
}

static size_t units_for(size_t size)
{
    return size / UNIT + (size % UNIT != 0);
}

static size_t unit_of(const void *block)
{
    return (size_t)((const char *)block - LOAD(start)) / UNIT;
}

static void release(size_t first, size_t end)
{
    for (size_t unit = first; unit < end; unit++)
        STORE(taken[unit], false);
}

/* Takes all of the units or none. Returns `end`, or the unit that was in the way. */
static size_t claim(size_t first, size_t end)
{
    size_t unit = first;
    while (unit < end && !__atomic_exchange_n(&reserve.taken[unit], true, __ATOMIC_SEQ_CST))
        unit++;
    if (unit < end)
        release(first, unit);
    return unit;
}

static void *first_fit(size_t first, size_t limit, size_t count)
{
    while (first + count <= limit) {
        size_t reached = claim(first, first + count);
        if (reached == first + count)
            return LOAD(start) + first * UNIT;
        first = reached + 1;
    }
    return NULL;
}

void *swi_reserve_take(size_t size)
{
    size_t limit = units_allowed();
    if (!size)
        return NULL;
    /* The helper's share is the last to be used by others. */
    void *block = first_fit(HELPER_UNITS, limit, units_for(size));
    return block ? block : first_fit(0, limit, units_for(size));
}

bool swi_reserve_grow_in_place(void *block, size_t old_size, size_t new_size)
{
    size_t old_end = unit_of(block) + units_for(old_size);
    size_t new_end = unit_of(block) + units_for(new_size);
    return new_end <= units_allowed() && claim(old_end, new_end) == new_end;
}

void swi_reserve_give_back(void *block, size_t size)
{
    size_t count = units_for(size);
    /* A larger page may hold other blocks, and the kernel does not drop a locked one. */
    if (getauxval(AT_PAGESZ) != UNIT || swi_sys(SYS_madvise, block, size, MADV_DONTNEED) < 0)
        memset(block, 0, count * UNIT);
    release(unit_of(block), unit_of(block) + count);
}

bool swi_reserve_holds(const void *memory)
{
    const char *start = LOAD(start);
    return start && (uintptr_t)memory - (uintptr_t)start < SWI_RESERVE_BYTES;
}

void swi_reserve_reset_after_fork(void)
{
    reserve.helper = 0;
    memset(reserve.openers, 0, sizeof reserve.openers);
    for (size_t unit = 0; unit < UNITS; unit++)
        if (reserve.taken[unit])
            swi_reserve_give_back(reserve.start + unit * UNIT, UNIT);
}
