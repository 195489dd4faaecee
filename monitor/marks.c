/* How a thread's marks of its work reach the watchdog. The mailbox's ring orders what is stored
 * before it, so relaxed order is enough here. */
#include "monitor/marks.h"

#include "base/clock.h"

enum { OVERRUNS_KEPT = 64 };

uint64_t swi_polled_deadline_ns;

static struct {
    struct swi_mailbox *listener;
    uint64_t overrun_count;
    uint64_t overruns[OVERRUNS_KEPT * SWI_SEQLOCK_WORDS(struct swi_marked_work)];
} marks;

const struct swi_seqlock_ring swi_overruns = {&marks.overrun_count, marks.overruns, OVERRUNS_KEPT,
                                              sizeof(struct swi_marked_work)};

static void wake_watchdog(void)
{
    struct swi_mailbox *box = __atomic_load_n(&marks.listener, __ATOMIC_RELAXED);
    if (box)
        swi_mailbox_ring(box);
}

void swi_ask_for_polls(uint64_t deadline_ns)
{
    for (uint64_t polled = SWI_NEVER; deadline_ns < polled;)
        if (__atomic_compare_exchange_n(&swi_polled_deadline_ns, &polled, deadline_ns, false,
                                        __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
            wake_watchdog();
            return;
        }
}

void swi_add_overrun(struct swi_marked_work *work)
{
    work->ended_ns = swi_now();
    swi_seqlock_ring_add(&swi_overruns, work);
    wake_watchdog();
}

uint64_t swi_overrun_end(const struct swi_stall *stall, struct swi_work work)
{
    struct swi_marked_work overrun;
    uint64_t end = swi_seqlock_ring_end(&swi_overruns);
    for (uint64_t number = swi_seqlock_ring_start(&swi_overruns); number < end; number++)
        if (swi_seqlock_ring_get(&swi_overruns, number, &overrun) && overrun.stall == stall &&
            overrun.work.began_ns == work.began_ns && overrun.work.deadline_ns == work.deadline_ns)
            return overrun.ended_ns;
    return 0;
}

void swi_marks_set_listener(struct swi_mailbox *box)
{
    __atomic_store_n(&marks.listener, box, __ATOMIC_RELAXED);
    __atomic_store_n(&swi_polled_deadline_ns, box ? SWI_NEVER : 0, __ATOMIC_RELAXED);
}

void swi_marks_reset_after_fork(void)
{
    swi_marks_set_listener(NULL);
    swi_seqlock_ring_reset_after_fork(&swi_overruns);
}
