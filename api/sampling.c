/* The public calls on samplers: check the arguments, then hand the work to the reporter. */
#include "api/monitoring.h"
#include "api/public.h"
#include "api/recorders.h"
#include "api/runtime.h"
#include "base/clock.h"
#include "base/map.h"
#include "process/own_threads.h"

#include <stackwatch/stackwatch.h>

enum { FREQ_MAX = 10000, MEMORY_MAX = 1 << 30, TIDS_MAX = 1 << 16 };

static int check_tids(const struct sw_sampler_opts *opts)
{
    if (opts->tid_count > TIDS_MAX || (opts->tid_count && !opts->tids))
        return swi_refuse(-EINVAL, "tids is NULL, or tid_count (%zu) is above %d", opts->tid_count,
                          TIDS_MAX);
    for (size_t i = 0; i < opts->tid_count; i++)
        if (opts->tids[i] <= 0)
            return swi_refuse(-EINVAL, "tids[%zu] is %d; a tid is above 0", i, opts->tids[i]);
    return 0;
}

static int check_bytes(size_t bytes, const char *name)
{
    if (bytes && (bytes < SWI_TABLE_BYTES_MIN || bytes > MEMORY_MAX))
        return swi_refuse(-EINVAL, "%s is %zu; give 4 KiB to 1 GiB", name, bytes);
    return 0;
}

static int check_opts(const struct sw_sampler_opts *opts)
{
    const uint64_t known = SW_SAMPLER_NOT_IN_CHILDREN | SW_SAMPLER_APPEND | SW_SAMPLER_AS_CHILD;
    if (opts->freq_hz > FREQ_MAX)
        return swi_refuse(-EINVAL, "freq_hz is %u; give 1 to %d", opts->freq_hz, FREQ_MAX);
    if (opts->max_depth > SWI_DEPTH_MAX)
        return swi_refuse(-EINVAL, "max_depth is %u; give 1 to %d", opts->max_depth, SWI_DEPTH_MAX);
    if (opts->engine > SW_ENGINE_TIMER)
        return swi_refuse(-EINVAL, "engine is %u; give an sw_engine", opts->engine);
    if (opts->flags & ~known)
        return swi_refuse(-EINVAL, "flags has the unknown bits 0x%lx",
                          (unsigned long)(opts->flags & ~known));
    if (check_bytes(opts->table_bytes, "table_bytes") < 0 ||
        check_bytes(opts->log_bytes, "log_bytes") < 0)
        return -EINVAL;
    return check_tids(opts);
}

/* Room for every CPU's samples, and for the looks at threads that keep changing state. */
static size_t default_log_bytes(uint64_t freq_hz, uint64_t history_ms)
{
    const uint64_t state_changes_a_second = 800;
    uint64_t runs = (freq_hz * swi_cpu_count() + state_changes_a_second) * history_ms / 1000;
    return SWI_MIN(SWI_MAX(runs * sizeof(struct swi_run), (size_t)256 << 10), (size_t)16 << 20);
}

static struct swi_sampler_config config_from(const struct sw_sampler_opts *opts)
{
    uint64_t freq_hz = opts->freq_hz ? opts->freq_hz : 100;
    uint64_t history_ms = opts->history_ms ? opts->history_ms : 30000;
    return (struct swi_sampler_config){
        .tids = opts->tids,
        .tid_count = opts->tid_count,
        .engine = (enum swi_engine)opts->engine,
        .period_ns = SWI_SECOND / freq_hz,
        .history_ns = history_ms * SWI_MS,
        .depth = opts->max_depth ? opts->max_depth : SWI_DEPTH_DEFAULT,
        .table_bytes = opts->table_bytes ? opts->table_bytes : SWI_TABLE_BYTES_DEFAULT,
        .log_bytes = opts->log_bytes ? opts->log_bytes : default_log_bytes(freq_hz, history_ms),
        .streamed = opts->capture_path != NULL,
    };
}

struct call {
    struct sw_sampler *sampler;
    struct sw_sampler_stats stats;
    struct swi_error error;
    int result;
};

static int make_call(swi_job *job, struct call *call)
{
    if (!call->sampler)
        return swi_refuse(-EINVAL, "the sampler is NULL");
    int result = swi_on_reporter(job, call);
    return result < 0 ? result : swi_publish(call->result, &call->error);
}

static void add(void *argument)
{
    struct call *call = argument;
    call->result = swi_recorder_add(call->sampler, &call->error);
}

SWI_EXPORT int sw_sampler_create(const struct sw_sampler_opts *opts, struct sw_sampler **out)
{
    struct sw_sampler_opts wanted;
    if (!out)
        return swi_refuse(-EINVAL, "out is NULL");
    *out = NULL;
    if (swi_read_sized(&wanted, sizeof wanted, opts, "sw_sampler_opts") < 0 ||
        check_opts(&wanted) < 0)
        return -EINVAL;
    struct sw_sampler *sampler = swi_map(sizeof *sampler, NULL);
    if (!sampler)
        return swi_refuse(-ENOMEM, "cannot map memory for a sampler; check ulimit -v");
    sampler->config = config_from(&wanted);
    sampler->flags = wanted.flags;
    sampler->stream.as_child = wanted.flags & SW_SAMPLER_AS_CHILD;
    sampler->stream.append = wanted.flags & SW_SAMPLER_APPEND && !sampler->stream.as_child;
    swi_stream_reset(&sampler->stream);
    int result = wanted.capture_path
                     ? swi_absolute_path(sampler->stream.path, sizeof sampler->stream.path,
                                         wanted.capture_path)
                     : 0;
    if (result == 0)
        result = make_call(add, &(struct call){.sampler = sampler});
    if (result < 0)
        swi_unmap(sampler, sizeof *sampler);
    else
        *out = sampler;
    return result;
}

static void stop(void *argument)
{
    struct call *call = argument;
    call->result = swi_recorder_stop(call->sampler, &call->error);
}

SWI_EXPORT int sw_sampler_stop(struct sw_sampler *sampler)
{
    return make_call(stop, &(struct call){.sampler = sampler});
}

static void remove_sampler(void *argument)
{
    const struct call *call = argument;
    swi_monitoring_release(call->sampler);
    swi_recorder_remove(call->sampler);
}

SWI_EXPORT void sw_sampler_destroy(struct sw_sampler *sampler)
{
    if (sampler && make_call(remove_sampler, &(struct call){.sampler = sampler}) == 0)
        swi_unmap(sampler, sizeof *sampler);
}

static void read_stats(void *argument)
{
    struct call *call = argument;
    struct swi_sampler *live = call->sampler->live;
    swi_sampler_settle(live);
    const struct swi_sampler_counts *counts = &live->counts;
    const uint64_t *lost = live->history.lost;
    struct swi_unwind_counters unwinder = swi_unwinder_counters(live->collector->unwinder);
    call->stats = (struct sw_sampler_stats){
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

static void get_stats(void *argument)
{
    struct call *call = argument;
    call->result = swi_recorder_check(call->sampler, &call->error);
    if (call->result == 0)
        swi_on_collector(read_stats, call);
}

SWI_EXPORT int sw_sampler_get_stats(struct sw_sampler *sampler, struct sw_sampler_stats *stats)
{
    struct call call = {.sampler = sampler};
    int result = make_call(get_stats, &call);
    return result < 0 ? result
                      : swi_write_sized(stats, &call.stats, sizeof call.stats, "sw_sampler_stats");
}
