/* The public calls on samplers: check the arguments, then hand the work to the reporter. */
#include "api/public.h"
#include "runtime/recorders.h"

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
    const uint64_t known = SW_SAMPLER_NOT_IN_CHILDREN | SW_SAMPLER_APPEND | SW_SAMPLER_AS_CHILD |
                           SW_SAMPLER_ANNOUNCE | SW_SAMPLER_START_LATE;
    if (opts->freq_hz > FREQ_MAX)
        return swi_refuse(-EINVAL, "freq_hz is %u; give 1 to %d", opts->freq_hz, FREQ_MAX);
    if (opts->max_depth > SWI_DEPTH_MAX)
        return swi_refuse(-EINVAL, "max_depth is %u; give 1 to %d", opts->max_depth, SWI_DEPTH_MAX);
    if (opts->cpu_budget_ms > 1000)
        return swi_refuse(-EINVAL, "cpu_budget_ms is %lu; give 1 to 1000", opts->cpu_budget_ms);
    if (opts->engine > SW_ENGINE_TIMER)
        return swi_refuse(-EINVAL, "engine is %u; give an sw_engine", opts->engine);
    if (opts->flags & ~known)
        return swi_refuse(-EINVAL, "flags has the unknown bits 0x%lx",
                          (unsigned long)(opts->flags & ~known));
    if (opts->max_capture_bytes && opts->max_capture_bytes < SWI_CAPTURE_BOUND_MIN)
        return swi_refuse(-EINVAL, "max_capture_bytes is %lu; give at least 4 KiB",
                          opts->max_capture_bytes);
    if (opts->flags & SW_SAMPLER_START_LATE &&
        (opts->tid_count || (opts->capture_path && !(opts->flags & SW_SAMPLER_AS_CHILD))))
        return swi_refuse(-EINVAL, "SW_SAMPLER_START_LATE takes no tids, and a capture_path only "
                                   "with SW_SAMPLER_AS_CHILD");
    if (check_bytes(opts->table_bytes, "table_bytes") < 0 ||
        check_bytes(opts->log_bytes, "log_bytes") < 0)
        return -EINVAL;
    return check_tids(opts);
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
    char path[PATH_MAX] = "";
    int result =
        wanted.capture_path ? swi_absolute_path(path, sizeof path, wanted.capture_path) : 0;
    if (result < 0)
        return result;
    wanted.capture_path = wanted.capture_path ? path : NULL;
    struct swi_error error;
    return swi_publish(swi_recorder_create(&wanted, out, &error), &error);
}

SWI_EXPORT const char *sw_sampler_capture_path(const struct sw_sampler *sampler)
{
    return sampler ? sampler->stream.path : "";
}

static int stop(void *sampler, struct swi_error *error)
{
    return swi_recorder_stop(sampler, error);
}

SWI_EXPORT int sw_sampler_stop(struct sw_sampler *sampler)
{
    return sampler ? swi_on_reporter(stop, sampler) : swi_refuse(-EINVAL, "the sampler is NULL");
}

SWI_EXPORT void sw_sampler_destroy(struct sw_sampler *sampler)
{
    swi_recorder_destroy(sampler);
}

struct stats_call {
    struct sw_sampler *sampler;
    struct sw_sampler_stats stats;
};

static int get_stats(void *argument, struct swi_error *error)
{
    struct stats_call *call = argument;
    return swi_recorder_stats(call->sampler, &call->stats, error);
}

SWI_EXPORT int sw_sampler_get_stats(struct sw_sampler *sampler, struct sw_sampler_stats *stats)
{
    if (!sampler)
        return swi_refuse(-EINVAL, "the sampler is NULL");
    struct stats_call call = {.sampler = sampler};
    int result = swi_on_reporter(get_stats, &call);
    return result < 0 ? result
                      : swi_write_sized(stats, &call.stats, sizeof call.stats, "sw_sampler_stats");
}
