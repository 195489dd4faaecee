/* The threads that have registered a deadline, and the collector's poll of them. */
#include "monitor/watchdog.h"

#include "base/sys.h"
#include "base/writer.h"

#include <pthread.h>

/* ORPHANED: its thread did not come along into a forked child, but the handle did. */
enum { FREE, CLAIMED, ACTIVE, ORPHANED, RELEASED };

static struct sw_watch watches[SWI_WATCHES_MAX];
static unsigned watches_used; /* none from here on has ever been claimed */

/* A poll may be reading a released watch. It frees those itself; without a poller a claim may. */
static bool polling;

static bool move(struct sw_watch *watch, uint32_t from, uint32_t to)
{
    return __atomic_compare_exchange_n(&watch->state, &from, to, false, __ATOMIC_SEQ_CST,
                                       __ATOMIC_SEQ_CST);
}

static bool claim(struct sw_watch *watch)
{
    if (move(watch, FREE, CLAIMED))
        return true;
    if (!move(watch, RELEASED, CLAIMED))
        return false;
    /* A poll that starts after this sees CLAIMED and passes it by. */
    if (!__atomic_load_n(&polling, __ATOMIC_SEQ_CST) && !watch->stall.reports)
        return true;
    move(watch, CLAIMED, RELEASED);
    return false;
}

struct sw_watch *swi_watch_claim(const char *name, uint64_t deadline_ns)
{
    for (unsigned i = 0; i < SWI_WATCHES_MAX; i++) {
        struct sw_watch *watch = &watches[i];
        if (!claim(watch))
            continue;
        __atomic_store_n(&watch->pulse, 0, __ATOMIC_RELAXED);
        watch->tid = swi_gettid();
        watch->self = (uintptr_t)pthread_self();
        watch->deadline_ns = deadline_ns;
        watch->stall = (struct swi_stall){0};
        swi_format(watch->name, sizeof watch->name, "%s", name);
        for (unsigned used = 0; used <= i;)
            if (__atomic_compare_exchange_n(&watches_used, &used, i + 1, false, __ATOMIC_SEQ_CST,
                                            __ATOMIC_SEQ_CST))
                break;
        move(watch, CLAIMED, ACTIVE);
        return watch;
    }
    return NULL;
}

void swi_watch_release(struct sw_watch *watch)
{
    __atomic_store_n(&watch->state, RELEASED, __ATOMIC_SEQ_CST);
}

void swi_watches_reset_after_fork(void)
{
    polling = false;
    for (unsigned i = 0; i < watches_used; i++) {
        struct sw_watch *watch = &watches[i];
        /* A child that was forked for a job never comes back to the loop, and that is no hang. */
        watch->pulse = 0;
        watch->stall = (struct swi_stall){0};
        if (watch->self == (uintptr_t)pthread_self())
            watch->tid = swi_gettid();
        else
            move(watch, ACTIVE, ORPHANED);
    }
}

/* A thread that has ended, or that a debugger holds, is not hanging. */
static bool can_run(const struct swi_watchdog *watchdog, int tid)
{
    struct swi_proc_stat stat;
    if (swi_sys(SYS_tgkill, swi_getpid(), tid, 0) == -ESRCH)
        return false;
    if (watchdog->tasks->foreign_namespace || swi_task_stat(watchdog->tasks, tid, &stat) < 0)
        return true;
    return stat.state != 't' && stat.state != 'T' && stat.state != 'Z';
}

static void judge(struct swi_watchdog *watchdog, struct sw_watch *watch, uint64_t pulse)
{
    uint64_t awake = watchdog->clock.awake_ns;
    struct swi_stall *stall = &watch->stall;
    enum swi_stall_news news = swi_stall_judge(stall, pulse, awake, watch->deadline_ns);
    if (news == SWI_STALL_BEGAN && !can_run(watchdog, watch->tid)) {
        swi_stall_excuse(stall, awake, watch->deadline_ns);
    } else if (news != SWI_STALL_NONE) {
        struct swi_stall_event event = {.news = news,
                                        .watch = (unsigned)(watch - watches),
                                        .tid = watch->tid,
                                        .began_ns = watch->began_ns,
                                        .length_ns = stall->length_ns,
                                        .deadline_ns = watch->deadline_ns};
        memcpy(event.name, watch->name, sizeof event.name);
        watchdog->tell(&event);
    }
    if (stall->since_ns == awake)
        watch->began_ns = watchdog->clock.seen_ns;
}

void swi_watchdog_begin(struct swi_watchdog *watchdog, uint64_t now_ns)
{
    watchdog->clock = (struct swi_awake_clock){.seen_ns = now_ns, .planned_ns = now_ns};
    __atomic_store_n(&polling, true, __ATOMIC_SEQ_CST);
    for (unsigned i = 0; i < __atomic_load_n(&watches_used, __ATOMIC_SEQ_CST); i++)
        if (__atomic_load_n(&watches[i].state, __ATOMIC_SEQ_CST) >= ACTIVE)
            watches[i].stall = (struct swi_stall){0};
    __atomic_store_n(&polling, false, __ATOMIC_SEQ_CST);
}

uint64_t swi_watchdog_poll(struct swi_watchdog *watchdog, uint64_t now_ns)
{
    uint64_t patience = SWI_SECOND;
    swi_awake_clock_advance(&watchdog->clock, now_ns);
    __atomic_store_n(&polling, true, __ATOMIC_SEQ_CST);
    for (unsigned i = 0; i < __atomic_load_n(&watches_used, __ATOMIC_SEQ_CST); i++) {
        struct sw_watch *watch = &watches[i];
        uint32_t state = __atomic_load_n(&watch->state, __ATOMIC_SEQ_CST);
        if (state == RELEASED) {
            judge(watchdog, watch, swi_pulse_end(watch->stall.pulse));
            move(watch, RELEASED, FREE);
        } else if (state == ACTIVE) {
            judge(watchdog, watch, __atomic_load_n(&watch->pulse, __ATOMIC_RELAXED));
            uint64_t own =
                swi_stall_patience(&watch->stall, watchdog->clock.awake_ns, watch->deadline_ns);
            patience = SWI_MIN(patience, own);
        }
    }
    __atomic_store_n(&polling, false, __ATOMIC_SEQ_CST);
    return watchdog->clock.planned_ns = now_ns + patience;
}
