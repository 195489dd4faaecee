/* Finds threads that have waited too long for a lock that is held. */
#include "monitor/lock_waits.h"

#include "base/sys.h"
#include "base/writer.h"
#include "fault/waits/locks.h"
#include "sampler/poll_thread.h"
#include "sampler/thread_list.h"

/* The thread's present wait, as work that must end in time; zeroed if it cannot be for a lock. */
static struct swi_work wait_of(const struct swi_lock_waits *waits,
                               const struct swi_followed *thread)
{
    bool may_be = thread && thread->wait.stack && thread->wait.syscall == SYS_futex &&
                  swi_may_wait_for_lock(&thread->call);
    return may_be ? (struct swi_work){thread->wait_began_ns, waits->after_ns}
                  : (struct swi_work){0};
}

static uint64_t due_of(const struct swi_lock_waits *waits, struct swi_work wait, uint64_t now_ns)
{
    return swi_stall_due(&(struct swi_stall){0}, &waits->watchdog->clock, wait, now_ns);
}

/* A hint only, which the reporter checks: the futex may be the program's own. A join is no lock. */
static bool match_held_lock(const struct swi_followed *thread, struct swi_lock_wait *lock)
{
    *lock = swi_match_lock(&thread->call, &swi_own_memory);
    if (lock->kind == SWI_WAIT_OTHER)
        *lock = swi_match_musl_mutex(&thread->call, &swi_own_memory);
    return lock->kind != SWI_WAIT_JOIN && (lock->owner || lock->readers);
}

/* Whether a holder down the chain is overdue at a lock itself, and so is nearer to the cause. The
 * first may not be: threads are looked at in turn, so their waits can seem to begin out of order.
 */
static bool is_held_up(const struct swi_lock_waits *waits, const struct swi_followed *waiter,
                       struct swi_lock_wait lock, uint64_t now_ns)
{
    enum { LINKS_MAX = 256 };
    for (size_t links = 0; links < LINKS_MAX; links++) {
        const struct swi_followed *holder =
            swi_thread_list_find(waits->watchdog->sampler, lock.owner);
        struct swi_work wait = wait_of(waits, holder);
        if (!wait.deadline_ns || (links && holder == waiter) || !match_held_lock(holder, &lock))
            return false;
        if (due_of(waits, wait, now_ns) <= now_ns)
            return true;
    }
    return false;
}

/* NULL if the wait belongs to a stall that is known, or if there is no room. */
static struct swi_lock_stall *entry_for(struct swi_lock_waits *waits,
                                        const struct swi_lock_wait *lock)
{
    struct swi_lock_stall *unused = NULL;
    for (struct swi_lock_stall *entry = waits->stalls;
         entry < waits->stalls + SWI_COUNT_OF(waits->stalls); entry++)
        if (!entry->stall.reports)
            unused = entry;
        else if (entry->address == lock->address || (lock->owner && entry->holder == lock->owner))
            return NULL;
    return unused;
}

static void judge(struct swi_lock_waits *waits, struct swi_stall *stall, uint64_t now_ns)
{
    const struct swi_watchdog *watchdog = waits->watchdog;
    const struct swi_marked_work marked = {
        stall, wait_of(waits, swi_thread_list_find(watchdog->sampler, stall->tid)),
        .is_lock_wait = true};
    watchdog->tell(swi_stall_judge(stall, &watchdog->clock, marked.work, now_ns), &marked);
}

static void look_into(struct swi_lock_waits *waits, struct swi_followed *thread, uint64_t now_ns)
{
    struct swi_lock_wait lock;
    struct swi_lock_stall *entry = match_held_lock(thread, &lock) ? entry_for(waits, &lock) : NULL;
    if (!entry || is_held_up(waits, thread, lock, now_ns))
        return;
    /* The last look may be old. If the wait has ended since, the entry stays free. */
    swi_poll_thread(waits->watchdog->sampler, thread, SWI_POLL_IF_STILL);
    *entry = (struct swi_lock_stall){{.tid = thread->task.tid}, lock.owner, lock.address};
    swi_format(entry->stall.name, sizeof entry->stall.name, "%s",
               swi_record_of(waits->watchdog->sampler, thread)->name);
    judge(waits, &entry->stall, now_ns);
}

/* Each wait is looked into once, so threads that idle on a futex for months cost nothing. */
static void scan(struct swi_lock_waits *waits, uint64_t now_ns)
{
    const struct swi_sampler *sampler = waits->watchdog->sampler;
    if (waits->rescan_ns && now_ns >= waits->rescan_ns)
        waits->scanned_ns = waits->rescan_ns = 0;
    waits->next_due_ns = waits->rescan_ns ? waits->rescan_ns : SWI_NEVER;
    for (struct swi_followed *thread = sampler->threads.at;
         thread < sampler->threads.at + sampler->threads.count; thread++) {
        uint64_t due = due_of(waits, wait_of(waits, thread), now_ns);
        if (due > now_ns)
            waits->next_due_ns = SWI_MIN(waits->next_due_ns, due);
        else if (SWI_MAX(due, thread->moved_ns) > waits->scanned_ns)
            look_into(waits, thread, now_ns);
    }
    waits->scanned_ns = now_ns;
}

uint64_t swi_lock_waits_poll(struct swi_lock_waits *waits, uint64_t now_ns)
{
    if (now_ns >= waits->next_scan_ns) {
        waits->next_scan_ns = now_ns + SWI_MAX(waits->after_ns / 8, 10 * SWI_MS);
        for (struct swi_lock_stall *entry = waits->stalls;
             entry < waits->stalls + SWI_COUNT_OF(waits->stalls); entry++) {
            if (!entry->stall.reports)
                continue;
            judge(waits, &entry->stall, now_ns);
            /* The others may wait on, behind a new holder. That one gets the whole time too. */
            if (!entry->stall.reports)
                waits->rescan_ns = now_ns + waits->after_ns;
        }
        scan(waits, now_ns);
    }
    return SWI_MAX(waits->next_due_ns, waits->next_scan_ns);
}
