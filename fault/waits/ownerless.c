/* Tells glibc's condition variables, semaphores and barriers apart by their memory. A stripped libc
 * names no frame of a semaphore's wait, and only the layout gives a condition variable's address.
 */
#include "fault/waits/locks.h"
#include "fault/waits/probes.h"

enum { WAITERS_LIMIT = 1 << 22, LIBC_SHARED = 128 };

/* What all releases have. Before 2.41, two counts of references lie between `start` and `sizes`. */
struct condition {
    uint64_t sequence; /* twice the number of waits so far, plus a group's index */
    uint64_t start;    /* where the older group of waiters begins */
    uint32_t sizes[2], first_size;
    uint32_t references; /* eight times the waiters, plus flags */
    uint32_t signals[2];
};

struct older_condition {
    uint64_t sequence, start;
    uint32_t group_references[2]; /* twice the sleepers of each group, plus a flag */
    uint32_t sizes[2], first_size, references, signals[2];
};

static bool has_waiters(uint32_t references, const struct swi_futex_wait *wait)
{
    const uint32_t shared = 1;
    return references >> 3 && references >> 3 < WAITERS_LIMIT &&
           (references & shared) == wait->shared;
}

/* Waits that gave up stay counted until the next signal, so the distance can be large. */
static bool is_in_order(uint64_t start, uint64_t sequence)
{
    return start < sequence && sequence - start < UINT32_MAX;
}

static uint64_t match_older_condition(const struct swi_futex_wait *wait, size_t group,
                                      const struct swi_memory *memory)
{
    struct older_condition is;
    uint64_t address = wait->address - offsetof(struct older_condition, signals) - 4 * group;
    bool fits = !wait->value && swi_memory_read(memory, address, &is, sizeof is) &&
                !is.signals[group] && has_waiters(is.references, wait) &&
                is_in_order(is.start >> 1, is.sequence >> 1) && is.group_references[group] >> 1 &&
                (is.group_references[0] >> 1) + (is.group_references[1] >> 1) <= is.references >> 3;
    return fits ? address : 0;
}

static uint64_t match_newer_condition(const struct swi_futex_wait *wait, size_t group,
                                      const struct swi_memory *memory)
{
    struct condition is;
    uint64_t address = wait->address - offsetof(struct condition, signals) - 4 * group;
    bool fits = swi_memory_read(memory, address, &is, sizeof is) &&
                is.signals[group] == wait->value && has_waiters(is.references, wait) &&
                is_in_order(is.start, is.sequence >> 1);
    return fits ? address : 0;
}

/* Distributions have taken the newer layout into older releases, so both are tried. */
static uint64_t match_condition(const struct swi_futex_wait *wait, const struct swi_memory *memory)
{
    size_t group = wait->address % 8 / 4;
    uint64_t older = match_older_condition(wait, group, memory);
    return older ? older : match_newer_condition(wait, group, memory);
}

static uint64_t match_semaphore(const struct swi_futex_wait *wait, const struct swi_memory *memory)
{
    struct {
        uint32_t value, waiters, shared;
    } is;
    bool fits = !wait->value && wait->address % 8 == 0 &&
                swi_memory_read(memory, wait->address, &is, sizeof is) && !is.value && is.waiters &&
                is.waiters < WAITERS_LIMIT && is.shared == (wait->shared ? LIBC_SHARED : 0);
    return fits ? wait->address : 0;
}

static uint64_t match_barrier(const struct swi_futex_wait *wait, const struct swi_memory *memory)
{
    struct {
        uint32_t entered, round_start, count, shared, left;
    } is;
    uint64_t address = wait->address - sizeof is.entered;
    bool fits = !wait->timed && address % 8 == 0 &&
                swi_memory_read(memory, address, &is, sizeof is) && is.round_start == wait->value &&
                is.entered > is.round_start && is.entered - is.round_start < is.count &&
                is.count < WAITERS_LIMIT && is.round_start % is.count == 0 &&
                is.left <= is.round_start && is.shared == (wait->shared ? LIBC_SHARED : 0);
    return fits ? address : 0;
}

/* Every field of the object must agree with the call. */
bool swi_probe_ownerless(const struct swi_wait_query *query, struct swi_wait *wait)
{
    static const struct {
        enum swi_wait_kind kind;
        uint64_t (*match)(const struct swi_futex_wait *, const struct swi_memory *);
    } objects[] = {{SWI_WAIT_CONDITION, match_condition},
                   {SWI_WAIT_SEMAPHORE, match_semaphore},
                   {SWI_WAIT_BARRIER, match_barrier}};
    struct swi_futex_wait futex;
    if (!swi_as_futex_wait(query->call, &futex) || futex.inherits)
        return false;
    struct swi_lock_wait lock = {.timed = futex.timed, .shared = futex.shared};
    for (size_t i = 0; !lock.address && i < SWI_COUNT_OF(objects); i++) {
        lock.kind = objects[i].kind;
        lock.address = objects[i].match(&futex, swi_query_memory(query));
    }
    return lock.address && swi_is_called_by_glibc(query) && swi_take_lock_wait(query, &lock, wait);
}
