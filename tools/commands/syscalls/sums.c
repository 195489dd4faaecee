/* Adds up system calls by name, and keeps the slowest. */
#include "tools/commands/syscalls/sums.h"

#include "base/sort.h"

enum { STEP_BITS = 6 };

void swi_sums_deinit(struct swi_syscall_sums *sums)
{
    swi_vec_deinit(&sums->rows);
    swi_index_deinit(&sums->row_index);
    swi_profile_deinit(&sums->profile);
}

struct swi_syscall_row *swi_sums_row(struct swi_syscall_sums *sums, const char *name)
{
    size_t length = strnlen(name, SWI_SYSCALL_NAME_BYTES - 1);
    uint64_t hash = swi_hash_bytes(name, length);
    struct swi_index_probe probe = swi_index_probe(&sums->row_index, hash);
    for (uint32_t id; (id = swi_index_next(&sums->row_index, &probe));)
        if (strncmp(sums->rows.at[id - 1].name, name, SWI_SYSCALL_NAME_BYTES - 1) == 0)
            return &sums->rows.at[id - 1];
    struct swi_syscall_row *row =
        sums->rows.count < SWI_SUMS_MAX_ROWS ? swi_vec_push(&sums->rows) : NULL;
    if (row) {
        memcpy(row->name, name, length);
        swi_index_add(&sums->row_index, hash, (uint32_t)sums->rows.count);
    }
    return row;
}

static size_t bucket_of(uint64_t ns)
{
    if (ns < SWI_DURATION_STEPS)
        return ns;
    unsigned shift = 63U - (unsigned)__builtin_clzll(ns) - STEP_BITS;
    return (size_t)shift * SWI_DURATION_STEPS + (ns >> shift);
}

static uint64_t bucket_top(size_t bucket)
{
    size_t shift = swi_sub_saturating(bucket / SWI_DURATION_STEPS, 1);
    return ((uint64_t)(bucket - shift * SWI_DURATION_STEPS + 1) << shift) - 1;
}

void swi_row_add(struct swi_syscall_row *row, uint64_t duration_ns, bool failed)
{
    row->calls++;
    row->errors += failed;
    row->total_ns += duration_ns;
    row->longest_ns = SWI_MAX(row->longest_ns, duration_ns);
    row->buckets[bucket_of(duration_ns)]++;
}

uint64_t swi_row_percentile(const struct swi_syscall_row *row, unsigned percent)
{
    uint64_t seen = 0;
    for (size_t bucket = 0; bucket < SWI_DURATION_BUCKETS; bucket++) {
        seen += row->buckets[bucket];
        if (seen * 100 >= row->calls * percent)
            return SWI_MIN(bucket_top(bucket), row->longest_ns);
    }
    return row->longest_ns;
}

struct swi_slow_call *swi_sums_rank(struct swi_syscall_sums *sums, uint64_t duration_ns)
{
    size_t place = sums->slow_count;
    while (place && sums->slowest[place - 1].duration_ns < duration_ns)
        place--;
    if (place >= sums->slow_wanted)
        return NULL;
    sums->slow_count = SWI_MIN(sums->slow_count + 1, sums->slow_wanted);
    struct swi_slow_call *call = &sums->slowest[place];
    memmove(call + 1, call, (sums->slow_count - place - 1) * sizeof *call);
    *call = (struct swi_slow_call){.duration_ns = duration_ns};
    return call;
}

static int compare_rows(const void *left, const void *right, void *rows)
{
    const struct swi_syscall_row *a = (struct swi_syscall_row *)rows + *(const uint32_t *)left;
    const struct swi_syscall_row *b = (struct swi_syscall_row *)rows + *(const uint32_t *)right;
    return a->total_ns != b->total_ns ? SWI_ORDER(b->total_ns, a->total_ns)
                                      : strcmp(a->name, b->name);
}

void swi_sums_order(const struct swi_syscall_sums *sums, uint32_t order[SWI_SUMS_MAX_ROWS])
{
    for (uint32_t i = 0; i < sums->rows.count; i++)
        order[i] = i;
    swi_sort(order, sums->rows.count, sizeof *order, compare_rows, sums->rows.at);
}
