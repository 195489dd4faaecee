/* Decides when a thread's work has stalled. Pure: times come in as arguments. */
#ifndef SWI_MONITOR_STALL_H
#define SWI_MONITOR_STALL_H

#include "fault/event.h"
#include "process/stops.h"

/* A piece of work with a deadline. Zeroed, it stands for an idle thread. */
struct swi_work {
    uint64_t began_ns; /* by the coarse clock */
    uint64_t deadline_ns;
};

/* What turns the times of a piece of work into its length. */
struct swi_stall_clock {
    const struct swi_stop_log *stops; /* time that the process did not have does not count */
    uint64_t started_ns;              /* nor does time before the watchdog started */
    uint64_t tick_ns;                 /* the coarse clock lags by one of these, give or take one */
};

/* The stalls of one watch or thread. Zeroed, it has had none. */
struct swi_stall {
    struct swi_work work; /* these three describe the latest stall */
    uint64_t since_ns;
    uint64_t length_ns;
    unsigned reports; /* 0 once it has ended */
    /* Work that was overdue by then counts from then. So one stall gives one log, though the
     * scopes around the stalled one may have missed their deadlines too. */
    uint64_t settled_ns;
    int tid; /* these two are for the caller to fill in when a stall begins */
    char name[SWI_LABEL_BYTES];
};

enum swi_stall_news {
    SWI_STALL_NONE,
    SWI_STALL_BEGAN,
    SWI_STALL_GOES_ON, /* at 4, 16, 64 and 256 times the deadline */
    SWI_STALL_ENDED,
    SWI_STALL_MISSED, /* it began and ended while the watchdog could not run */
};

/* Judges the work that is under way. */
enum swi_stall_news swi_stall_judge(struct swi_stall *stall, const struct swi_stall_clock *clock,
                                    struct swi_work work, uint64_t now_ns);

/* Judges work that has ended. */
enum swi_stall_news swi_stall_judge_ended(struct swi_stall *stall,
                                          const struct swi_stall_clock *clock, struct swi_work work,
                                          uint64_t ended_ns);

/* Takes back a stall that has just begun, and counts from now. */
void swi_stall_excuse(struct swi_stall *stall, uint64_t now_ns);

/* When the work may next give news, or SWI_NEVER. */
uint64_t swi_stall_due(const struct swi_stall *stall, const struct swi_stall_clock *clock,
                       struct swi_work work, uint64_t now_ns);

/* A token bucket for logs: a burst, then one each interval. Zeroed, it is full. */
struct swi_rate_limit {
    uint64_t full_at_ns;
};

enum { SWI_LOG_BURST = 8 };

bool swi_rate_limit_take(struct swi_rate_limit *limit, uint64_t now_ns, uint64_t interval_ns);

#endif
