/* Sums the samples of a record's own thread into its shares. */
#include "fault/analysis/shares.h"

#include "base/sort.h"

#include <string.h>

struct swi_filter swi_window_of(const struct swi_profile *profile,
                                const struct swi_fault_record *record)
{
    struct swi_filter window = {.tid = record->tid,
                                .from_ns = swi_sub_saturating(record->at_ns, record->window_ns),
                                .to_ns = record->at_ns};
    for (SWI_EACH_ROW(thread, &profile->faults.threads, record->threads))
        if (thread->pid == record->pid && thread->tid == record->tid)
            window.thread = thread->thread;
    return window;
}

bool swi_is_futex(const struct swi_profile *profile, uint32_t syscall)
{
    return strcmp(swi_profile_string(profile, syscall), "futex") == 0;
}

static int by_key(const void *left, const void *right, void *context)
{
    (void)context;
    const struct swi_share *a = left;
    const struct swi_share *b = right;
    return a->stack != b->stack       ? SWI_ORDER(a->stack, b->stack)
           : a->syscall != b->syscall ? SWI_ORDER(a->syscall, b->syscall)
           : a->state != b->state     ? SWI_ORDER(a->state, b->state)
                                      : SWI_ORDER(a->object, b->object);
}

static int heaviest_first(const void *left, const void *right, void *context)
{
    const struct swi_share *a = left;
    const struct swi_share *b = right;
    return a->count != b->count ? SWI_ORDER(b->count, a->count) : by_key(a, b, context);
}

/* Returns how many are left. */
static uint32_t merge(struct swi_share *shares, uint32_t count)
{
    uint32_t kept = 0;
    swi_sort(shares, count, sizeof *shares, by_key, NULL);
    for (uint32_t i = 0; i < count; i++) {
        if (kept && by_key(&shares[kept - 1], &shares[i], NULL) == 0)
            shares[kept - 1].count += shares[i].count;
        else
            shares[kept++] = shares[i];
    }
    swi_sort(shares, kept, sizeof *shares, heaviest_first, NULL);
    return kept;
}

void swi_add_shares(struct swi_profile *profile, struct swi_fault_record *record)
{
    const struct swi_filter window = swi_window_of(profile, record);
    const size_t before = profile->faults.shares.count;
    struct swi_rows *rows = &record->shares;
    for (size_t i = 0; i < profile->samples.count; i++) {
        struct swi_sample sample;
        /* A sample counts if its middle lies in the window. By its start, the first of a short
         * stall's few samples would be lost, and the shares of early work would read low. */
        struct swi_filter by_middle = window;
        by_middle.from_ns = swi_sub_saturating(
            window.from_ns, profile->events.at[profile->samples.at[i].event].period_ns / 2);
        if (!swi_filter_sample(profile, &by_middle, i, &sample))
            continue;
        struct swi_share *row = swi_rows_push(&profile->faults.shares, rows);
        if (!row) {
            rows->count = 0; /* percentages of a part would be false */
            break;
        }
        *row = (struct swi_share){sample.stack, sample.syscall, sample.state, sample.count,
                                  .object = sample.wait_object};
    }
    if (rows->count)
        rows->count = merge(profile->faults.shares.at + before, rows->count);
    profile->faults.shares.count = before + rows->count;
}
