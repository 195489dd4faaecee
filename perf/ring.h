/* Opens perf events and reads their rings. Signal-safe. */
#ifndef SWI_PERF_RING_H
#define SWI_PERF_RING_H

#include "base/error.h"
#include "perf/record.h"

/* A record's length is 16 bits, so this fits any record that wraps the ring. */
enum { SWI_PERF_WRAP_BYTES = 1 << 16 };

/* Returns a close-on-exec descriptor or a negative errno. Where a seccomp filter would kill for
 * the call, it is not made: -EPERM. */
int swi_perf_open(struct perf_event_attr *attr, int tid, int cpu);

struct swi_perf_ring {
    struct perf_event_mmap_page *control; /* NULL when not mapped */
    const uint8_t *data;
    size_t size;
    uint64_t head; /* the end of the batch being read */
    uint64_t tail; /* how far it has been read */
};

/* `size` is a power of two and at least a page. The mapping keeps the event alive, so fd may be
 * closed afterwards. Returns 0 or a negative errno: -EPERM when locked memory has run out. */
int swi_perf_ring_map(struct swi_perf_ring *ring, int fd, size_t size);
void swi_perf_ring_unmap(struct swi_perf_ring *ring);

/* Starts a batch of all that the kernel has written. False if that is nothing. */
bool swi_perf_ring_begin(struct swi_perf_ring *ring);

/* The batch's next record, read in place unless it wraps: then it is copied to `wrap`, of
 * SWI_PERF_WRAP_BYTES. A header that cannot be right ends the batch with a record of type 0. */
bool swi_perf_ring_next(struct swi_perf_ring *ring, void *wrap, struct swi_perf_record *record);

/* Gives the records read so far back to the kernel. */
void swi_perf_ring_release(struct swi_perf_ring *ring);

#endif
