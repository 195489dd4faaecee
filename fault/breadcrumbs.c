/* The latest things that the program has said it did. */
#include "fault/breadcrumbs.h"

#include "base/clock.h"
#include "base/seqlock.h"
#include "process/thread_slots.h"

#include <string.h>

struct breadcrumb {
    uint64_t at_ns;
    int32_t tid;
    char text[SWI_BREADCRUMB_MAX + 1];
};

static struct {
    uint64_t count;
    uint64_t slots[SWI_BREADCRUMBS_KEPT * SWI_SEQLOCK_WORDS(struct breadcrumb)];
} kept;

static const struct swi_seqlock_ring ring = {&kept.count, kept.slots, SWI_BREADCRUMBS_KEPT,
                                             sizeof(struct breadcrumb)};

void swi_breadcrumb_add(const char *text)
{
    struct breadcrumb crumb = {swi_now(), swi_cached_tid(), ""};
    size_t length = strnlen(text, SWI_BREADCRUMB_MAX);
    /* Not in the middle of a UTF-8 character. */
    while (length > SWI_BREADCRUMB_MAX - 3 && (text[length] & 0xc0) == 0x80)
        length--;
    memcpy(crumb.text, text, length);
    swi_seqlock_ring_add(&ring, &crumb);
}

void swi_breadcrumbs_export(struct swi_profile *profile, struct swi_fault_record *record)
{
    /* Busy threads may lap the ring meanwhile, so copy the slots before the slower work. */
    uint64_t end = swi_seqlock_ring_end(&ring);
    struct breadcrumb crumbs[SWI_BREADCRUMBS_KEPT];
    size_t count = 0;
    for (uint64_t number = swi_sub_saturating(end, SWI_BREADCRUMBS_KEPT); number < end; number++)
        count += swi_seqlock_ring_get(&ring, number, &crumbs[count]);
    for (const struct breadcrumb *crumb = crumbs; crumb < crumbs + count; crumb++) {
        struct swi_breadcrumb *row =
            swi_rows_push(&profile->faults.breadcrumbs, &record->breadcrumbs);
        if (row)
            *row = (struct swi_breadcrumb){(int64_t)(crumb->at_ns - record->at_ns), crumb->tid,
                                           swi_profile_add_string(profile, crumb->text)};
    }
}

void swi_breadcrumbs_reset_after_fork(void)
{
    swi_seqlock_ring_reset_after_fork(&ring);
}
