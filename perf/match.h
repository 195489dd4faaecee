/* Tells which event wrote a record, where several share a ring or a file. A record's layout
 * depends on its event, so the id must lie at the same place for all: counted from the start of a
 * sample, and from the end of any other record. A zeroed set is empty. Signal-safe. */
#ifndef SWI_PERF_MATCH_H
#define SWI_PERF_MATCH_H

#include "base/error.h"
#include "base/idmap.h"
#include "perf/record.h"

enum { SWI_PERF_MAX_EVENTS = 1 << 16, SWI_PERF_MAX_IDS = 1 << 22 };

struct swi_perf_events {
    SWI_VEC(struct perf_event_attr) attrs;
    struct swi_idmap ids; /* to an index in `attrs`, plus one */
};

/* Adds an event from an attr of any age, `size` bytes long. Returns its index, or a negative errno
 * if its records could not be told from those of the events before it. */
int swi_perf_events_add(struct swi_perf_events *events, const void *attr, size_t size,
                        struct swi_error *error);

/* An event has an id for each CPU or thread. Returns 0 or a negative errno. */
int swi_perf_events_add_id(struct swi_perf_events *events, size_t event, uint64_t id,
                           struct swi_error *error);

/* Once all are added: 0, or a negative errno if no record could be matched. */
int swi_perf_events_check(const struct swi_perf_events *events, struct swi_error *error);

/* The index of the event that wrote a kernel record, or -1 if its id is unknown. */
int swi_perf_events_match(const struct swi_perf_events *events,
                          const struct swi_perf_record *record);

void swi_perf_events_deinit(struct swi_perf_events *events);

#endif
