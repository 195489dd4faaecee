/* What watches and scopes share: how a thread's marks of its work reach the watchdog. A mark is the
 * time at which work began. The watchdog polls the marks, and sleeps while no thread has work. A
 * thread that ends work late says so, since the watchdog may have been unable to run. Signal-safe.
 */
#ifndef SWI_MONITOR_MARKS_H
#define SWI_MONITOR_MARKS_H

#include "base/mailbox.h"
#include "base/seqlock.h"
#include "monitor/stall.h"

/* What is known of an event loop that the program did not mark itself; see sw_watch_infer(). */
struct swi_inferred_loop {
    int fd;         /* plus one; 0 for a loop that is not inferred, and -1 for one without any */
    uint32_t inode; /* the low half of that of the file which it was open on */
};

/* A piece of work, and whose it is. */
struct swi_marked_work {
    struct swi_stall *stall; /* the collector's state of that watch or thread */
    struct swi_work work;
    uint64_t ended_ns; /* 0 while it is under way */
    int tid;
    struct swi_inferred_loop loop;
    bool is_lock_wait; /* no mark, but a thread's wait for a lock */
    char name[SWI_LABEL_BYTES];
};

/* Hands `visit` the work, idle or not, of each watch or thread. The name is set only for work that
 * is past its deadline at `now_ns`. */
struct swi_work_visitor {
    void (*visit)(void *context, const struct swi_marked_work *work);
    void *context;
    uint64_t now_ns;
};

static inline bool swi_is_overdue(struct swi_work work, uint64_t now_ns)
{
    return work.began_ns && work.began_ns + work.deadline_ns < now_ns;
}

/* The watchdog polls often enough for deadlines from this length on. It is SWI_NEVER while the
 * watchdog sleeps, and 0 while there is none. */
extern uint64_t swi_polled_deadline_ns;

void swi_ask_for_polls(uint64_t deadline_ns);

/* Call it after storing the mark. A watchdog that stops polling looks once more, a poll later, so
 * only the compiler needs to keep the order. */
static inline void swi_work_has_begun(uint64_t deadline_ns)
{
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    if (deadline_ns < __atomic_load_n(&swi_polled_deadline_ns, __ATOMIC_RELAXED))
        swi_ask_for_polls(deadline_ns);
}

/* The latest struct swi_marked_work that ended past their deadlines. */
extern const struct swi_seqlock_ring swi_overruns;

/* Call it before changing the mark. Sets work->ended_ns. */
void swi_add_overrun(struct swi_marked_work *work);

/* When that work ended, if it is among the latest overruns; else 0. */
uint64_t swi_overrun_end(const struct swi_stall *stall, struct swi_work work);

/* Says which mailbox wakes the watchdog; NULL for none. */
void swi_marks_set_listener(struct swi_mailbox *box);

void swi_marks_reset_after_fork(void);

#endif
