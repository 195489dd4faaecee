/* Alternate signal stacks for threads. They are cut from slabs, because a process may have only so
 * many mappings. Slabs are never unmapped, so the list needs no lock and is whole after a fork. */
#include "monitor/crash/signal_stack.h"

#include "base/map.h"
#include "base/sys.h"
#include "process/proc.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>

enum {
    /* The program's own handlers run on it too. Only what they touch is resident. */
    STACK_BYTES = 256 << 10,
    GUARD_BYTES = 64 << 10,
    /* Room for our handlers, nested, with the largest signal frames. */
    SMALL_STACK_BYTES = 48 << 10,
    /* Under `ulimit -v`: the part of it for stacks of full size, and for all. */
    FULL_SIZE_SHARE = 128,
    ADDRESS_SPACE_SHARE = 32,
    /* The part of vm.max_map_count for guards that split a mapping. */
    MAPPINGS_SHARE = 256,
    SLOTS_MIN = 2,
    SLOTS_MAX = 64,
    ADVICE_GUARD_INSTALL = 102, /* Linux 6.13 */
};

/* It lies above its slots, out of an overflow's way. A slot is a guard, then a stack. */
struct slab {
    struct slab *next;
    char *slots;
    size_t guard_bytes;
    size_t stack_bytes;
    size_t count;
    uint64_t taken; /* a bit for each slot; acquire and release hand the slot over */
    uint64_t guarded;
};

static struct slab *slabs; /* published with release order */
static size_t mapped_bytes;
static int64_t guard_mappings;

static size_t slot_bytes(const struct slab *slab)
{
    return slab->guard_bytes + slab->stack_bytes;
}

/* The next slab's sizes. Slabs double, so that few threads take little. Count 0: no room. */
static struct slab plan_slab(size_t mapped, uint64_t limit, size_t page)
{
    struct slab plan = {.guard_bytes = GUARD_BYTES, .stack_bytes = STACK_BYTES};
    uint64_t room = swi_sub_saturating(limit / FULL_SIZE_SHARE, mapped);
    if (room < slot_bytes(&plan) && mapped) {
        plan.guard_bytes = page;
        plan.stack_bytes = (SMALL_STACK_BYTES + page - 1) / page * page;
        room = swi_sub_saturating(limit / ADDRESS_SPACE_SHARE, mapped);
    }
    size_t wanted = SWI_MIN(SWI_MAX(mapped / slot_bytes(&plan), SLOTS_MIN), SLOTS_MAX);
    size_t allowed = SWI_MAX(room / slot_bytes(&plan), (size_t)!mapped);
    plan.count = SWI_MIN(wanted, allowed);
    return plan;
}

/* Its first slot is the caller's. */
static struct slab *add_slab(void)
{
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
    swi_sys(SYS_prlimit64, 0, RLIMIT_AS, 0, &limit);
    size_t page = swi_page_size();
    struct slab plan;
    size_t bytes;
    /* Counted before it is mapped, so that threads that start together keep to the share too. */
    size_t mapped = __atomic_load_n(&mapped_bytes, __ATOMIC_RELAXED);
    do {
        plan = plan_slab(mapped, limit.rlim_cur, page);
        bytes = plan.count * slot_bytes(&plan);
        if (!bytes)
            return NULL;
    } while (!__atomic_compare_exchange_n(&mapped_bytes, &mapped, mapped + bytes + page, false,
                                          __ATOMIC_RELAXED, __ATOMIC_RELAXED));
    plan.slots = swi_map(bytes + page, NULL);
    if (!plan.slots) {
        __atomic_fetch_sub(&mapped_bytes, bytes + page, __ATOMIC_RELAXED);
        return NULL;
    }
    swi_sys(SYS_madvise, plan.slots, bytes + page, MADV_NOHUGEPAGE);
    struct slab *slab = (void *)(plan.slots + bytes);
    *slab = plan;
    slab->taken = 1;
    while (!__atomic_compare_exchange_n(&slabs, &slab->next, slab, false, __ATOMIC_RELEASE,
                                        __ATOMIC_RELAXED)) {
    }
    return slab;
}

static bool take_slot(struct slab *slab, size_t *slot)
{
    for (uint64_t taken = __atomic_load_n(&slab->taken, __ATOMIC_RELAXED); ~taken;) {
        *slot = (size_t)__builtin_ctzll(~taken);
        if (*slot >= slab->count)
            break;
        if (__atomic_compare_exchange_n(&slab->taken, &taken, taken | UINT64_C(1) << *slot, false,
                                        __ATOMIC_ACQUIRE, __ATOMIC_RELAXED))
            return true;
    }
    return false;
}

/* Oldest first: those have the larger stacks, and the guards where not all can have one. */
static struct slab *take_any_slot(size_t *slot)
{
    for (;;) {
        struct slab *oldest = NULL;
        for (struct slab *slab = __atomic_load_n(&slabs, __ATOMIC_ACQUIRE); slab; slab = slab->next)
            if (__atomic_load_n(&slab->taken, __ATOMIC_RELAXED) != UINT64_MAX >> (64 - slab->count))
                oldest = slab;
        *slot = 0;
        if (!oldest)
            return add_slab();
        if (take_slot(oldest, slot))
            return oldest;
    }
}

static bool may_split_a_mapping(void)
{
    static int64_t known_limit;
    int64_t limit = __atomic_load_n(&known_limit, __ATOMIC_RELAXED);
    const int64_t usual_limit = 65530;
    /* Few processes get as far as needing the true limit. */
    int64_t used = __atomic_add_fetch(&guard_mappings, 2, __ATOMIC_RELAXED);
    if (used <= usual_limit / MAPPINGS_SHARE)
        return true;
    if (!limit && !swi_read_number("/proc/sys/vm/max_map_count", &limit))
        limit = usual_limit;
    __atomic_store_n(&known_limit, limit, __ATOMIC_RELAXED);
    return used <= limit / MAPPINGS_SHARE;
}

/* A guard region takes no mapping, but /proc shows it as writable memory, and a program that goes
 * through all such memory, as redis does after a crash, faults on it. So it is the second choice.
 * A guard that cannot be made to fault is still a gap that no stack uses. */
static void guard_slot(struct slab *slab, size_t slot)
{
    uint64_t bit = UINT64_C(1) << slot;
    char *guard = slab->slots + slot * slot_bytes(slab);
    if (__atomic_fetch_or(&slab->guarded, bit, __ATOMIC_RELAXED) & bit)
        return;
    if (!may_split_a_mapping() || swi_sys(SYS_mprotect, guard, slab->guard_bytes, PROT_NONE) < 0)
        swi_sys(SYS_madvise, guard, slab->guard_bytes, ADVICE_GUARD_INSTALL);
}

static void release(char *stack)
{
    for (struct slab *slab = __atomic_load_n(&slabs, __ATOMIC_ACQUIRE); slab; slab = slab->next) {
        size_t slot = ((uintptr_t)stack - (uintptr_t)slab->slots) / slot_bytes(slab);
        if (slot >= slab->count)
            continue;
        swi_sys(SYS_madvise, stack, slab->stack_bytes, MADV_DONTNEED);
        __atomic_fetch_and(&slab->taken, ~(UINT64_C(1) << slot), __ATOMIC_RELEASE);
        return;
    }
}

int swi_signal_stack_create(void **stack)
{
    *stack = NULL;
    stack_t current = {0};
    long result = swi_sys(SYS_sigaltstack, 0, &current);
    if (result < 0 || !(current.ss_flags & SS_DISABLE))
        return (int)result;
    size_t slot;
    struct slab *slab = take_any_slot(&slot);
    if (!slab)
        return -ENOMEM;
    guard_slot(slab, slot);
    const stack_t ours = {.ss_sp = slab->slots + slot * slot_bytes(slab) + slab->guard_bytes,
                          .ss_size = slab->stack_bytes};
    result = swi_sys(SYS_sigaltstack, &ours, 0);
    if (result < 0)
        release(ours.ss_sp);
    else
        *stack = ours.ss_sp;
    return (int)result;
}

void swi_signal_stack_destroy(void *stack)
{
    stack_t current = {0};
    const stack_t none = {.ss_flags = SS_DISABLE};
    swi_sys(SYS_sigaltstack, 0, &current);
    /* It cannot be given up by a thread that is running on it. */
    if (current.ss_sp != stack || swi_sys(SYS_sigaltstack, &none, 0) == 0)
        release(stack);
}
