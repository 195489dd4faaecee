/* Opens perf events and reads their rings. */
#include "perf/ring.h"

#include "base/map.h"
#include "base/sys.h"
#include "process/seccomp_probe.h"

#include <sys/mman.h>

int swi_perf_open(struct perf_event_attr *attr, int tid, int cpu)
{
    if (!swi_call_is_safe(SWI_CALL_PERF_EVENT_OPEN))
        return -EPERM;
    return (int)swi_sys(SYS_perf_event_open, attr, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

int swi_perf_ring_map(struct swi_perf_ring *ring, int fd, size_t size)
{
    size_t page = swi_page_size();
    long mapped = swi_sys(SYS_mmap, 0, page + size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (mapped < 0)
        return (int)mapped;
    *ring = (struct swi_perf_ring){
        .control = (void *)mapped, .data = (const uint8_t *)mapped + page, .size = size};
    return 0;
}

void swi_perf_ring_unmap(struct swi_perf_ring *ring)
{
    if (ring->control)
        swi_sys(SYS_munmap, ring->control, swi_page_size() + ring->size);
    *ring = (struct swi_perf_ring){0};
}

bool swi_perf_ring_begin(struct swi_perf_ring *ring)
{
    /* Acquire: the kernel wrote the records before it moved the head. */
    ring->head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
    return ring->head != ring->tail;
}

bool swi_perf_ring_next(struct swi_perf_ring *ring, void *wrap, struct swi_perf_record *record)
{
    uint64_t waiting = ring->head - ring->tail;
    if (!waiting)
        return false;
    size_t offset = ring->tail & (ring->size - 1);
    size_t before_end = ring->size - offset;
    const uint8_t *bytes = ring->data + offset;

    /* Records in a ring are 8-byte aligned, so a header never wraps. */
    struct perf_event_header header;
    memcpy(&header, bytes, sizeof header);
    if (header.size < sizeof header || header.size % sizeof header ||
        header.size > SWI_MIN(waiting, ring->size)) {
        ring->tail = ring->head;
        *record = (struct swi_perf_record){0};
        return true;
    }
    if (header.size > before_end) {
        memcpy(wrap, bytes, before_end);
        memcpy((uint8_t *)wrap + before_end, ring->data, header.size - before_end);
        bytes = wrap;
    }
    ring->tail += header.size;
    *record = (struct swi_perf_record){
        header.type, header.misc, swi_cursor(bytes + sizeof header, header.size - sizeof header)};
    return true;
}

void swi_perf_ring_release(struct swi_perf_ring *ring)
{
    /* Release: our reads must be done before the kernel may write over them. */
    __atomic_store_n(&ring->control->data_tail, ring->tail, __ATOMIC_RELEASE);
}
