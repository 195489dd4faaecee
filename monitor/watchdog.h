/* The collector's poll of the watches and scopes. */
#ifndef SWI_MONITOR_WATCHDOG_H
#define SWI_MONITOR_WATCHDOG_H

#include "monitor/marks.h"
#include "sampler/sampler.h"

struct swi_watchdog {
    struct swi_collector *collector;
    struct swi_sampler *sampler; /* may be NULL */
    /* `marked` is the work that has stalled, except with SWI_STALL_ENDED. */
    void (*tell)(enum swi_stall_news news, const struct swi_marked_work *marked);

    struct swi_stall_clock clock;
    uint64_t now_ns;
    uint64_t next_ns;
    uint64_t polled_deadline_ns; /* swi_polled_deadline_ns as the last poll left it */
    uint64_t polling_ends_ns;
    uint64_t overruns_read;
};

/* The first three members are set. Starts every count afresh. */
void swi_watchdog_begin(struct swi_watchdog *watchdog);
void swi_watchdog_end(void);

/* Returns when it next wants to run. The collector knows the stops up to `now_ns`. */
uint64_t swi_watchdog_poll(struct swi_watchdog *watchdog, uint64_t now_ns);

/* Whether work has ended late since the last poll. Any thread may ask. */
bool swi_watchdog_is_behind(const struct swi_watchdog *watchdog);

#endif
