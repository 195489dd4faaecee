/* The perf source. */
#include "sampler/perf_source.h"

#include "base/map.h"
#include "base/sys.h"

#include <time.h>

enum { RING_BYTES_MAX = 2 << 20, RECORDS_MIN = 4 };

#define LAYOUT(more)                                                                               \
    {                                                                                              \
        .size = PERF_ATTR_SIZE_VER5, .type = PERF_TYPE_SOFTWARE,                                   \
        .config = PERF_COUNT_SW_TASK_CLOCK,                                                        \
        .sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_REGS_USER |                \
                       PERF_SAMPLE_STACK_USER | PERF_SAMPLE_CPU | (more),                          \
        .sample_regs_user = SWI_PERF_REGS_MASK, .exclude_hv = 1, .exclude_callchain_kernel = 1,    \
        .use_clockid = 1, .clockid = CLOCK_MONOTONIC, .watermark = 1,                              \
    }

/* By whether there is a callchain. */
static const struct perf_event_attr layouts[] = {LAYOUT(0), LAYOUT(PERF_SAMPLE_CALLCHAIN)};

static size_t round_up_to_power_of_two(size_t size)
{
    return (size_t)1 << (64 - __builtin_clzll(size - 1));
}

struct swi_perf_shape swi_perf_shape_for(size_t deepest, uint64_t period_ns)
{
    /* A record takes its full size however little is used, so a small copy makes for a long ring.
     * At low rates a ring is long anyway, and room to spare saves stacks from being cut. */
    size_t least = period_ns >= 5 * SWI_MS ? 16 << 10 : period_ns >= SWI_MS ? 8 << 10 : 4 << 10;
    size_t wanted = deepest ? deepest + deepest / 2 + SWI_PERF_RECORD_OVERHEAD : 1 << 16;
    size_t record = round_up_to_power_of_two(SWI_MAX(least, SWI_MIN(wanted, (size_t)1 << 16)));
    size_t records = SWI_MAX(SWI_PERF_RING_TIME / period_ns, (size_t)RECORDS_MIN);
    size_t ring = round_up_to_power_of_two(SWI_MAX(record * records, (size_t)128 << 10));
    /* The callchain continues a stack that outgrows the copy. It costs the thread a microsecond,
     * in a page fault where there is no frame pointer, so high rates do without while a larger
     * copy can be had. */
    bool callchain = period_ns >= SWI_MS || record == 1 << 16;
    return (struct swi_perf_shape){(uint32_t)(record - SWI_PERF_RECORD_OVERHEAD - 8),
                                   (uint32_t)SWI_MIN(ring, (size_t)RING_BYTES_MAX), callchain};
}

struct swi_perf_shape swi_perf_shape_lasting(struct swi_perf_shape shape, size_t deepest,
                                             uint64_t period_ns, uint64_t time_ns)
{
    const uint32_t half = SWI_PERF_COPY_MAX - (32 << 10);
    if (shape.copy_bytes == SWI_PERF_COPY_MAX && deepest && deepest < half / 4 &&
        swi_perf_fill_time(shape, period_ns) <= time_ns)
        shape.copy_bytes = half;
    while (swi_perf_fill_time(shape, period_ns) <= time_ns && shape.ring_bytes < RING_BYTES_MAX)
        shape.ring_bytes *= 2;
    return shape;
}

size_t swi_perf_least_ring(struct swi_perf_shape shape)
{
    size_t record = (size_t)shape.copy_bytes + SWI_PERF_RECORD_OVERHEAD + 8;
    return SWI_MAX(RECORDS_MIN * record, swi_page_size());
}

uint64_t swi_perf_fill_time(struct swi_perf_shape shape, uint64_t period_ns)
{
    return shape.ring_bytes / (shape.copy_bytes + SWI_PERF_RECORD_OVERHEAD) * period_ns;
}

int swi_perf_source_open(struct swi_perf_source *source, int tid, uint64_t period_ns,
                         struct swi_perf_shape shape, bool with_kernel)
{
    struct perf_event_attr attr = layouts[shape.callchain];
    attr.sample_period = period_ns;
    attr.sample_stack_user = shape.copy_bytes;
    attr.exclude_kernel = !with_kernel;
    /* Nobody polls the ring, and each wake-up costs the sampled thread an interrupt. */
    attr.wakeup_watermark = shape.ring_bytes;
    int fd = swi_perf_open(&attr, tid, -1);
    if (fd < 0)
        return fd;
    int result = swi_perf_ring_map(&source->ring, fd, SWI_MAX(shape.ring_bytes, swi_page_size()));
    swi_close(&fd);
    if (result < 0)
        return -ENOBUFS;
    source->shape = shape;
    return 0;
}

void swi_perf_source_close(struct swi_perf_source *source)
{
    swi_perf_ring_unmap(&source->ring);
    source->shape = (struct swi_perf_shape){0};
}

enum swi_perf_news swi_perf_source_decode(const struct swi_perf_record *record,
                                          struct swi_perf_shape shape, int tid,
                                          struct swi_perf_item *item)
{
    if (record->type == PERF_RECORD_THROTTLE)
        return SWI_PERF_THROTTLED;
    if (record->type != PERF_RECORD_SAMPLE) {
        uint64_t lost = swi_perf_decode_lost(record);
        return lost ? SWI_PERF_LOST : record->type ? SWI_PERF_OTHER : SWI_PERF_INVALID;
    }
    struct swi_perf_sample sample;
    if (!swi_perf_decode_sample(&layouts[shape.callchain], record, &sample) || sample.tid != tid ||
        sample.regs_abi != PERF_SAMPLE_REGS_ABI_64)
        return SWI_PERF_INVALID;
    struct swi_snapshot *snapshot = &item->snapshot;
    *snapshot = (struct swi_snapshot){0};
    swi_regs_from_perf(&snapshot->regs, SWI_PERF_REGS_MASK, sample.regs);
    snapshot->stack = sample.stack;
    snapshot->stack_start = snapshot->regs.value[SWI_REG_SP];
    snapshot->stack_size = sample.stack_size;
    snapshot->callchain = sample.callchain;
    snapshot->callchain_count = sample.callchain_count;
    item->time_ns = sample.time;
    item->cpu = sample.cpu;
    return SWI_PERF_SAMPLE;
}
