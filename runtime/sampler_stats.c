/* Fills in a sampler's public statistics. */
#include "base/clock.h"
#include "process/own_threads.h"
#include "runtime/recorders.h"
#include "runtime/threads.h"

struct request {
    struct swi_sampler *live;
    struct sw_sampler_stats *stats;
};

static void read_stats(void *argument)
{
    const struct request *request = argument;
    struct swi_sampler *live = request->live;
    swi_sampler_settle(live);
    const struct swi_sampler_counts *counts = &live->counts;
    const uint64_t *lost = live->history.lost;
    struct swi_unwind_counters unwinder = swi_unwinder_counters(live->collector->unwinder);
    *request->stats = (struct sw_sampler_stats){
        .elapsed_ns = (live->stopped_ns ? live->stopped_ns : swi_now()) - live->started_ns,
        .period_ns = live->config.period_ns,
        .threads = live->threads.count,
        .cpu_periods = counts->periods[SWI_STATE_CPU],
        .runnable_periods = counts->periods[SWI_STATE_RUNNABLE],
        .blocked_periods = counts->periods[SWI_STATE_BLOCKED],
        .stopped_periods = counts->periods[SWI_STATE_STOPPED],
        .perf_samples = counts->perf_samples,
        .timer_samples = counts->timer_samples,
        .blocked_samples = counts->blocked_samples,
        .truncated_samples = counts->truncated,
        .lost_ring_full = lost[SWI_LOSS_RING_FULL],
        .lost_throttled = lost[SWI_LOSS_THROTTLED],
        .lost_invalid = lost[SWI_LOSS_INVALID],
        .lost_table_full = lost[SWI_LOSS_TABLE_FULL],
        .lost_log_full = lost[SWI_LOSS_LOG_FULL],
        .lost_kernel = lost[SWI_LOSS_KERNEL],
        .lost_no_source = lost[SWI_LOSS_NO_SOURCE],
        .lost_blocked_unseen = lost[SWI_LOSS_BLOCKED_UNSEEN],
        .lost_thread_unseen = lost[SWI_LOSS_THREAD_UNSEEN],
        .table_frames = live->history.stacks.used,
        .table_capacity = live->history.stacks.capacity,
        .ring_bytes = live->collector->ring_bytes,
        .rule_cache_hits = unwinder.cache_hits,
        .rule_cache_misses = unwinder.cache_misses,
        .frames_by_frame_pointer = unwinder.frames_by_callchain,
        .frames_by_search = unwinder.frames_by_recovery,
        .own_cpu_ns = swi_own_cpu(),
    };
}

int swi_recorder_stats(struct sw_sampler *recorder, struct sw_sampler_stats *stats,
                       struct swi_error *error)
{
    int result = swi_recorder_check(recorder, error);
    if (result == 0)
        swi_on_collector(read_stats, &(struct request){recorder->live, stats});
    return result;
}
