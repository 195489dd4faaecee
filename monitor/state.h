/* The monitor's own state. The program's threads keep their marks elsewhere, since those need no
 * monitor, and the tables of signal actions lie with their handlers. */
#ifndef SWI_MONITOR_STATE_H
#define SWI_MONITOR_STATE_H

#include "base/lock.h"
#include "monitor/deadlock_poll.h"
#include "monitor/dump_request.h"
#include "monitor/dump_signals.h"
#include "monitor/lock_waits.h"
#include "monitor/stall_logs.h"

/* The collector's, while the monitor runs. */
struct swi_monitor_polls {
    bool running;
    uint64_t now_ns; /* of the poll under way */
    struct swi_watchdog watchdog;
    struct swi_deadlock_finder deadlocks;
    struct swi_lock_waits lock_waits;
    struct swi_pending_check pending_signals;
    struct swi_dump_request dump_request;
    uint32_t dumps_asked;
    uint64_t next_handler_check_ns;
};

/* A mailbox has few slots and keeps no order, and the end of a stall must not overtake its
 * beginning. So incidents go through a queue from one thread to one other, and a job takes all. */
struct swi_incident_queue {
    struct swi_open_incident *newest;
};

struct swi_incidents {
    struct swi_incident_queue to_reporter;
    struct swi_incident_queue to_courier;
    /* Shared by the three threads; none orders other memory, which the queues do. */
    uint32_t under_way;
    uint32_t callbacks_waiting;
    uint32_t texts_waiting;
    unsigned generation;
    /* The rest is the reporter's. */
    struct swi_logged {
        struct swi_rate_limit limit;
        struct swi_rate_limit free_looks;
        uint64_t held_back;
        uint64_t cycles[16];
        size_t next_cycle;
    } logged;
};

struct swi_monitor {
    struct swi_workspace *spare_workspace; /* for an emergency report that can map no other */
    /* A forked child starts afresh from here on. */
    struct swi_lock spare_lock;
    struct swi_lock dump_lock;
    bool stderr_is_stuck;
    uint64_t dropped_news; /* events that the program was not told of, since the start */
    struct swi_monitor_polls polls;
    struct swi_incidents incidents;
    struct swi_stall_logs stall_logs; /* last, so that a fork need not touch its entries */
};

extern struct swi_monitor swi_monitor;

/* The count is a statistic, which orders no other memory. */
static inline void swi_count_dropped_news(void)
{
    __atomic_fetch_add(&swi_monitor.dropped_news, 1, __ATOMIC_RELAXED);
}

static inline uint64_t swi_dropped_news(void)
{
    return __atomic_load_n(&swi_monitor.dropped_news, __ATOMIC_RELAXED);
}

void swi_monitor_reset_after_fork(void);

#endif
