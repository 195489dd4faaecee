/* The collector's poll of the watches and scopes. */
#include "monitor/watchdog.h"

#include "base/clock.h"
#include "base/sys.h"
#include "monitor/focus.h"
#include "monitor/scopes.h"
#include "monitor/watches.h"

/* After this long the watchdog stops polling, until a thread that begins work wakes it. */
#define POLLING_SPAN SWI_SECOND

/* This also bounds how much of a stop can go unnoticed, inside one sleep. */
static uint64_t poll_interval(uint64_t deadline_ns)
{
    return SWI_MAX(deadline_ns / 5, 2 * SWI_MS);
}

/* A thread that has ended, or that a debugger holds, is not hanging. */
static bool can_run(const struct swi_tasks *tasks, int tid)
{
    struct swi_proc_stat stat;
    if (swi_sys(SYS_tgkill, swi_getpid(), tid, 0) == -ESRCH)
        return false;
    if (tasks->foreign_namespace || swi_task_stat(tasks, tid, &stat) < 0)
        return true;
    return stat.state != 't' && stat.state != 'T' && stat.state != 'Z';
}

static void tell(struct swi_watchdog *watchdog, enum swi_stall_news news,
                 const struct swi_marked_work *marked)
{
    if (news == SWI_STALL_BEGAN || news == SWI_STALL_MISSED) {
        marked->stall->tid = marked->tid;
        memcpy(marked->stall->name, marked->name, sizeof marked->name);
    }
    if (news != SWI_STALL_NONE)
        watchdog->tell(news, marked);
}

static void judge(void *context, const struct swi_marked_work *marked)
{
    struct swi_watchdog *watchdog = context;
    uint64_t now = watchdog->now_ns;
    enum swi_stall_news news = swi_stall_judge(marked->stall, &watchdog->clock, marked->work, now);
    if (news == SWI_STALL_BEGAN && !can_run(&watchdog->collector->tasks, marked->tid))
        swi_stall_excuse(marked->stall, now);
    else
        tell(watchdog, news, marked);
    if (!marked->work.began_ns)
        return;
    uint64_t due = swi_stall_due(marked->stall, &watchdog->clock, marked->work, now);
    due = SWI_MIN(due, now + poll_interval(marked->work.deadline_ns));
    uint64_t focus = swi_focus_on(watchdog->sampler, marked->tid, marked->work.began_ns,
                                  marked->work.deadline_ns, now);
    watchdog->next_ns = SWI_MIN(watchdog->next_ns, SWI_MIN(due, focus));
}

bool swi_watchdog_is_behind(const struct swi_watchdog *watchdog)
{
    return __atomic_load_n(&watchdog->overruns_read, __ATOMIC_RELAXED) !=
           swi_seqlock_ring_end(&swi_overruns);
}

static void judge_overruns(struct swi_watchdog *watchdog)
{
    uint64_t end = swi_seqlock_ring_end(&swi_overruns);
    uint64_t start = swi_seqlock_ring_start(&swi_overruns);
    uint64_t number = SWI_MAX(watchdog->overruns_read, start);
    for (struct swi_marked_work marked; number < end; number++) {
        bool whole = swi_seqlock_ring_get(&swi_overruns, number, &marked);
        /* Its thread has yet to wake us, and the next poll gets all of it and the stops before it.
         */
        if (whole ? marked.ended_ns > watchdog->now_ns : number + 1 == end)
            break;
        if (whole)
            tell(
                watchdog,
                swi_stall_judge_ended(marked.stall, &watchdog->clock, marked.work, marked.ended_ns),
                &marked);
    }
    __atomic_store_n(&watchdog->overruns_read, number, __ATOMIC_RELAXED);
}

/* Plans the poll that finds work which has not begun yet. */
static void plan_next_poll(struct swi_watchdog *watchdog)
{
    uint64_t now = watchdog->now_ns;
    bool ends = watchdog->polled_deadline_ns != SWI_NEVER && now >= watchdog->polling_ends_ns;
    uint64_t deadline =
        ends ? __atomic_exchange_n(&swi_polled_deadline_ns, SWI_NEVER, __ATOMIC_SEQ_CST)
             : __atomic_load_n(&swi_polled_deadline_ns, __ATOMIC_SEQ_CST);
    if (watchdog->polled_deadline_ns == SWI_NEVER)
        watchdog->polling_ends_ns = now + POLLING_SPAN;
    watchdog->polled_deadline_ns = ends ? SWI_NEVER : deadline;
    watchdog->next_ns = deadline == SWI_NEVER ? SWI_NEVER : now + poll_interval(deadline);
}

static void visit_all(const struct swi_work_visitor *visitor)
{
    swi_watches_visit(visitor);
    swi_scopes_visit(visitor);
}

uint64_t swi_watchdog_poll(struct swi_watchdog *watchdog, uint64_t now_ns)
{
    if (now_ns < watchdog->next_ns && !swi_watchdog_is_behind(watchdog) &&
        watchdog->polled_deadline_ns == __atomic_load_n(&swi_polled_deadline_ns, __ATOMIC_RELAXED))
        return watchdog->next_ns;
    watchdog->now_ns = now_ns;
    plan_next_poll(watchdog);
    judge_overruns(watchdog);
    visit_all(&(struct swi_work_visitor){judge, watchdog, now_ns});
    return watchdog->next_ns;
}

static void clear_stall(void *unused, const struct swi_marked_work *marked)
{
    (void)unused;
    *marked->stall = (struct swi_stall){0};
}

void swi_watchdog_begin(struct swi_watchdog *watchdog)
{
    struct timespec tick = {0};
    clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
    watchdog->clock = (struct swi_stall_clock){&watchdog->collector->stops.log, swi_now(),
                                               (uint64_t)tick.tv_nsec};
    __atomic_store_n(&watchdog->overruns_read, swi_seqlock_ring_end(&swi_overruns),
                     __ATOMIC_RELAXED);
    visit_all(&(struct swi_work_visitor){.visit = clear_stall});
    swi_marks_set_listener(watchdog->collector->mailbox);
}

void swi_watchdog_end(void)
{
    swi_marks_set_listener(NULL);
}
