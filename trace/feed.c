/* Merges perf rings by time, and finds the gaps in them. */
#include "trace/feed.h"

#include "base/clock.h"

struct pass {
    const struct swi_feed *feed;
    const struct swi_feed_reader *reader;
    uint64_t horizon_ns;
};

static void release(struct swi_lane *lane)
{
    if (lane->released != lane->ring.tail)
        swi_perf_ring_release(&lane->ring);
    lane->released = lane->ring.tail;
}

/* The kernel reports a loss only with the next record that fits, which may never come. But it can
 * have lost something after the head only if the ring was nearly full by a tail that it has seen
 * since our last look. */
static void look(struct swi_lane *lane)
{
    uint64_t old_head = lane->ring.head;
    swi_perf_ring_begin(&lane->ring);
    if (lane->ring.head != old_head)
        lane->may_have_filled =
            lane->ring.head - lane->released_at_last_look + SWI_FEED_RECORD_BYTES > lane->ring.size;
    lane->released_at_last_look = lane->released;
}

static void tell_gap(const struct pass *pass, struct swi_lane *lane, uint64_t until_ns)
{
    if (!lane->lossy && !lane->gap_told)
        pass->reader->gap(pass->reader->context, until_ns);
    lane->gap_told = true;
}

static uint64_t time_of(const struct pass *pass, const struct swi_perf_record *record)
{
    struct swi_cursor body = record->body;
    swi_take(&body, record->type == PERF_RECORD_SAMPLE ? 8 : swi_sub_saturating(body.size, 8));
    return swi_take_u64(&body) + (uint64_t)pass->feed->clock_offset_ns;
}

/* Steps to the lane's next record. A gap is told as soon as the record before it has been read. */
static void advance(const struct pass *pass, struct swi_lane *lane)
{
    if (lane->ring.tail - lane->released >= lane->ring.size / 8)
        release(lane);
    uint64_t start = lane->ring.tail;
    for (; swi_perf_ring_next(&lane->ring, lane->wrap, &lane->record); start = lane->ring.tail) {
        lane->time_ns = lane->record.type ? time_of(pass, &lane->record) : swi_now();
        if (!lane->record.type || lane->record.type == PERF_RECORD_LOST) {
            tell_gap(pass, lane, lane->time_ns);
            continue;
        }
        lane->gap_told = false;
        if (lane->time_ns <= pass->horizon_ns)
            return;
        break;
    }
    lane->ring.tail = start;
    lane->time_ns = SWI_NEVER;
    release(lane);
    /* Now that there is room again, the loss is over. */
    if (start == lane->ring.head && lane->may_have_filled && !lane->gap_told)
        tell_gap(pass, lane, swi_now());
}

/* The lane with the oldest record, or NULL; and the time of the oldest in any other. */
static struct swi_lane *oldest(const struct swi_feed *feed, uint64_t *runner_up_ns)
{
    struct swi_lane *best = NULL;
    uint64_t best_ns = *runner_up_ns = SWI_NEVER;
    for (size_t i = 0; i < feed->lanes.count; i++) {
        struct swi_lane *lane = &feed->lanes.at[i];
        *runner_up_ns = SWI_MIN(*runner_up_ns, SWI_MAX(lane->time_ns, best_ns));
        if (lane->time_ns < best_ns) {
            best = lane;
            best_ns = lane->time_ns;
        }
    }
    return best;
}

void swi_feed_drain(struct swi_feed *feed, const struct swi_feed_reader *reader)
{
    const struct pass pass = {feed, reader, swi_now()};
    for (size_t i = 0; i < feed->lanes.count; i++) {
        look(&feed->lanes.at[i]);
        advance(&pass, &feed->lanes.at[i]);
    }
    uint64_t runner_up_ns;
    for (struct swi_lane *lane; (lane = oldest(feed, &runner_up_ns));) {
        do {
            reader->record(reader->context, lane);
            advance(&pass, lane);
        } while (lane->time_ns < runner_up_ns);
    }
}
