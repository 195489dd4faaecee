/* The way of a hang, a deadlock or a dump: from the collector, which notices it, to the reporter,
 * which writes its log, to the courier, which tells the program. */
#ifndef SWI_MONITOR_INCIDENT_H
#define SWI_MONITOR_INCIDENT_H

#include "monitor/dump_request.h"
#include "monitor/marks.h"
#include "monitor/settings.h"

struct swi_incident {
    enum swi_news_kind kind;
    struct swi_fault_event fault; /* without a time, it gets the present one */
    /* Of a stall: */
    const struct swi_stall *stall; /* only the collector looks inside */
    struct swi_work work;
    struct swi_inferred_loop loop;
    bool was_missed; /* it had ended before it was noticed */
    bool is_lock_wait;
    /* Of a dump: */
    struct swi_dump_request_page *dump_request; /* NULL for that of a pending signal */
    uint32_t ticket;
};

/* On the collector. False if there is no room for it now. */
bool swi_incident_raise(const struct swi_incident *incident);

/* On the reporter: those under way get their logs, but the program is not told of them. */
void swi_incidents_cancel(void);

/* Waits until those under way have been logged and told. Signal-safe. */
void swi_incidents_await(uint64_t deadline_ns);

#endif
