/* The perf source: a task-clock event on one thread, whose ring holds registers and stack. */
#ifndef SWI_SAMPLER_PERF_SOURCE_H
#define SWI_SAMPLER_PERF_SOURCE_H

#include "perf/ring.h"
#include "unwind/unwind.h"

enum {
    /* A record's length is 16 bits. The rest of it is the header, registers and callchain. */
    SWI_PERF_RECORD_OVERHEAD = 1400,
    SWI_PERF_COPY_MAX = 65536 - SWI_PERF_RECORD_OVERHEAD - 8,
};

/* How long the collector may be kept from a ring before samples are lost. */
#define SWI_PERF_RING_TIME (40 * SWI_MS)

struct swi_perf_shape {
    uint32_t copy_bytes;
    uint32_t ring_bytes;
    bool callchain;
};

/* The shape for a thread whose deepest stack so far took `deepest` bytes (0: not known). Pure. */
struct swi_perf_shape swi_perf_shape_for(size_t deepest, uint64_t period_ns);

/* The shape nearest to `shape` whose ring a busy thread takes more than `time_ns` to fill. It gives
 * up half of a copy that the deepest stack is far from needing, before it takes more memory. Pure.
 */
struct swi_perf_shape swi_perf_shape_lasting(struct swi_perf_shape shape, size_t deepest,
                                             uint64_t period_ns, uint64_t time_ns);

/* The fewest bytes that the ring of this shape may be shortened to. Pure. */
size_t swi_perf_least_ring(struct swi_perf_shape shape);

/* How long a busy thread takes to fill a ring of this shape. Pure. */
uint64_t swi_perf_fill_time(struct swi_perf_shape shape, uint64_t period_ns);

struct swi_perf_source {
    struct swi_perf_ring ring;
    struct swi_perf_shape shape;
};

/* Returns 0; -ENOBUFS when locked memory has run out; or perf_event_open's negative errno.
 * It keeps no descriptor. */
int swi_perf_source_open(struct swi_perf_source *source, int tid, uint64_t period_ns,
                         struct swi_perf_shape shape, bool with_kernel);
void swi_perf_source_close(struct swi_perf_source *source);

enum swi_perf_news {
    SWI_PERF_SAMPLE,
    SWI_PERF_LOST,
    SWI_PERF_THROTTLED,
    SWI_PERF_INVALID,
    SWI_PERF_OTHER,
};

struct swi_perf_item {
    struct swi_snapshot snapshot; /* points into the record */
    uint64_t time_ns;
    int cpu;
};

/* Says what a record of such a ring is, and checks a sample's thread and registers. Pure. */
enum swi_perf_news swi_perf_source_decode(const struct swi_perf_record *record,
                                          struct swi_perf_shape shape, int tid,
                                          struct swi_perf_item *item);

#endif
