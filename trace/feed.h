/* Merges perf rings into one stream in time order, and says where records may be missing, also
 * before the kernel has been able to say so. Events must sample TID and TIME first, with
 * sample_id_all, on CLOCK_MONOTONIC. One thread uses a feed at a time. Signal-safe. */
#ifndef SWI_TRACE_FEED_H
#define SWI_TRACE_FEED_H

#include "base/vec.h"
#include "perf/ring.h"

/* More than any record of a lane that is not `lossy`, with a PERF_RECORD_LOST before it. */
enum { SWI_FEED_RECORD_BYTES = 8192 };

struct swi_lane {
    struct swi_perf_ring ring;
    int fd;
    int cpu;
    bool lossy; /* what it loses leaves no gap */
    void *wrap; /* SWI_PERF_WRAP_BYTES */
    /* The rest is the feed's own, and starts as zero. */
    uint64_t released;
    uint64_t released_at_last_look;
    bool may_have_filled;
    bool gap_told;
    struct swi_perf_record record;
    uint64_t time_ns; /* of `record`; SWI_NEVER when this pass has no more */
};

struct swi_feed_reader {
    void (*record)(void *context, const struct swi_lane *lane);
    void (*gap)(void *context, uint64_t until_ns);
    void *context;
};

struct swi_feed {
    SWI_VEC(struct swi_lane) lanes;
    int64_t clock_offset_ns; /* our time namespace's clock minus the kernel's */
};

/* Hands over every record up to the present. Newer ones wait: were they taken from one ring, an
 * older record of the same thread might yet turn up in another. */
void swi_feed_drain(struct swi_feed *feed, const struct swi_feed_reader *reader);

#endif
