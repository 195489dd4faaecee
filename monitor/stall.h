/* Decides when a watched thread has stalled. Pure: times and counters come in as arguments. */
#ifndef SWI_MONITOR_STALL_H
#define SWI_MONITOR_STALL_H

#include "base/util.h"

/* A clock that stands still while the process does. The watchdog is stopped, frozen or throttled
 * along with its host, so time by which it overslept is time that the host did not have. */
struct swi_awake_clock {
    uint64_t awake_ns;
    uint64_t seen_ns;
    uint64_t planned_ns; /* when the watchdog meant to run next */
};

void swi_awake_clock_advance(struct swi_awake_clock *clock, uint64_t now_ns);

/* A thread's pulse changes at each mark, and is odd while work is under way. */
static inline uint64_t swi_pulse_begin(uint64_t pulse)
{
    return (pulse | 1) + 2;
}

static inline uint64_t swi_pulse_end(uint64_t pulse)
{
    return (pulse | 1) + 1;
}

/* Zeroed, it has seen an idle thread. Its times are by the awake clock. */
struct swi_stall {
    uint64_t pulse;
    uint64_t since_ns; /* when that pulse was first seen; the work began no later */
    uint64_t due_ns;   /* how long it must last for the next news */
    uint64_t length_ns;
    unsigned reports;
};

enum swi_stall_news {
    SWI_STALL_NONE,
    SWI_STALL_BEGAN,
    SWI_STALL_GOES_ON, /* at 4, 16, 64 and 256 times the deadline */
    SWI_STALL_ENDED,
};

/* With news, length_ns is how long the stall has lasted. */
enum swi_stall_news swi_stall_judge(struct swi_stall *stall, uint64_t pulse, uint64_t awake_ns,
                                    uint64_t deadline_ns);

/* Takes back a stall that has just begun, and counts from now. */
void swi_stall_excuse(struct swi_stall *stall, uint64_t awake_ns, uint64_t deadline_ns);

/* How soon to judge again. */
uint64_t swi_stall_patience(const struct swi_stall *stall, uint64_t awake_ns, uint64_t deadline_ns);

/* A token bucket for logs: a burst, then one each interval. Zeroed, it is full. */
struct swi_rate_limit {
    uint64_t full_at_ns;
};

enum { SWI_LOG_BURST = 8 };

bool swi_rate_limit_take(struct swi_rate_limit *limit, uint64_t now_ns, uint64_t interval_ns);

#endif
