/* The samplers that the program has asked for. */
#include "runtime/recorders.h"

#include "base/clock.h"
#include "base/map.h"
#include "process/own_threads.h"
#include "process/stderr.h"
#include "runtime/monitoring.h"
#include "runtime/runtime.h"

/* With the time that a thread's latest periods wait for their stacks, this keeps what SIGKILL
 * takes from a capture under a second. */
#define CHUNK_INTERVAL (400 * SWI_MS)

static struct {
    /* A fork may copy the list at any instant, so each change is one store, made last. */
    struct sw_sampler *first;
    unsigned captures;
    uint64_t next_chunk_ns;
    bool wrote_quiet; /* the latest chunks were written while no thread ran */
} recorders;

struct request {
    struct sw_sampler *recorder;
    struct swi_profile *profile;
    uint64_t from_ns;
    uint64_t to_ns;
    struct swi_error *error;
    int result;
    char *notices;
};

static void create_live(void *argument)
{
    struct request *request = argument;
    request->result = swi_sampler_create(&swi_runtime_threads.collector, &request->recorder->config,
                                         &request->recorder->live, request->error);
}

static void stop_live(void *sampler)
{
    swi_sampler_stop(sampler);
}

static void settle_live(void *sampler)
{
    swi_sampler_settle(sampler);
}

static void destroy_live(void *sampler)
{
    swi_sampler_destroy(sampler);
}

static int start(struct sw_sampler *recorder, struct swi_error *error)
{
    struct request request = {.recorder = recorder, .error = error};
    swi_on_collector(create_live, &request);
    if (request.result == 0 && recorders.next_chunk_ns < swi_now())
        recorders.next_chunk_ns = swi_now() + CHUNK_INTERVAL;
    return request.result;
}

static void end(struct sw_sampler *recorder)
{
    swi_stream_close(&recorder->stream);
    if (recorder->live)
        swi_on_collector(destroy_live, recorder->live);
    recorder->live = NULL;
}

static int add(struct sw_sampler *recorder, char *notices, struct swi_error *error)
{
    bool is_up = swi_runtime_is_up();
    int result = is_up ? start(recorder, error) : 0;
    if (is_up && result == 0 && !recorder->stream.as_child)
        result = swi_stream_open(&recorder->stream, notices, error);
    if (result < 0) {
        end(recorder);
        return result;
    }
    recorder->wanted = !recorder->config.tid_count;
    recorder->next = recorders.first;
    __atomic_store_n(&recorders.first, recorder, __ATOMIC_RELEASE);
    __atomic_fetch_add(&recorders.captures, recorder->stream.path[0] != '\0', __ATOMIC_RELAXED);
    return 0;
}

static void add_on_reporter(void *argument)
{
    struct request *request = argument;
    request->result = add(request->recorder, request->notices, request->error);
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
        .cpu_budget_us = opts->cpu_budget_ms ? opts->cpu_budget_ms * 1000
                         : opts->tid_count   ? SWI_BUDGET_FULL_RATE
                                             : SWI_BUDGET_DEFAULT,
        .streamed = opts->capture_path != NULL,
        .writer = &swi_runtime_threads.reporter_box,
    };
}

int swi_recorder_create(const struct sw_sampler_opts *opts, struct sw_sampler **out,
                        struct swi_error *error)
{
    struct sw_sampler *recorder = swi_map(sizeof *recorder, NULL);
    if (!recorder)
        return swi_fail(error, -ENOMEM, "cannot map memory for a sampler; check ulimit -v");
    recorder->config = config_from(opts);
    recorder->flags = opts->flags;
    recorder->stream.as_child = opts->flags & SW_SAMPLER_AS_CHILD;
    recorder->stream.append = opts->flags & SW_SAMPLER_APPEND && !recorder->stream.as_child;
    recorder->stream.max_bytes = opts->max_capture_bytes;
    swi_stream_reset(&recorder->stream);
    if (opts->capture_path)
        memcpy(recorder->stream.path, opts->capture_path, strlen(opts->capture_path) + 1);
    char notices[SWI_NOTICES_BYTES] = "";
    struct request request = {.recorder = recorder, .error = error, .notices = notices};
    int result = opts->flags & SW_SAMPLER_START_LATE
                     ? swi_runtime_call_lazily(add_on_reporter, &request, error)
                     : swi_runtime_call(add_on_reporter, &request, error);
    if (notices[0] && opts->flags & SW_SAMPLER_ANNOUNCE)
        swi_stderr_say(notices, strlen(notices));
    result = result < 0 ? result : request.result;
    if (result < 0)
        swi_unmap(recorder, sizeof *recorder);
    else
        *out = recorder;
    return result;
}

int swi_recorder_stop(struct sw_sampler *recorder, struct swi_error *error)
{
    recorder->wanted = false;
    if (recorder->live && !recorder->stream.closed) {
        swi_on_collector(stop_live, recorder->live);
        swi_stream_write(&recorder->stream, recorder->live, true);
        swi_stream_release(&recorder->stream);
        swi_stream_close(&recorder->stream);
    }
    if (recorder->stream.error.code && error)
        *error = recorder->stream.error;
    return recorder->stream.error.code;
}

static void remove_on_reporter(void *argument)
{
    struct sw_sampler *recorder = argument;
    swi_monitoring_release(recorder);
    swi_recorder_stop(recorder, NULL);
    struct sw_sampler **link = &recorders.first;
    while (*link != recorder)
        link = &(*link)->next;
    __atomic_store_n(link, recorder->next, __ATOMIC_RELEASE);
    __atomic_fetch_sub(&recorders.captures, recorder->stream.path[0] != '\0', __ATOMIC_RELAXED);
    end(recorder);
}

void swi_recorder_destroy(struct sw_sampler *recorder)
{
    if (recorder && swi_runtime_call(remove_on_reporter, recorder, NULL) == 0)
        swi_unmap(recorder, sizeof *recorder);
}

int swi_recorder_check(const struct sw_sampler *recorder, struct swi_error *error)
{
    if (recorder->live)
        return 0;
    return swi_fail(error, -ESRCH,
                    "this sampler was not carried over a fork or sw_suspend(); destroy it and "
                    "create another");
}

static void export_live(void *argument)
{
    const struct request *request = argument;
    swi_sampler_export(request->recorder->live, request->profile, request->from_ns, request->to_ns,
                       SWI_EXPORT_WHOLE);
}

int swi_recorder_export(struct sw_sampler *recorder, struct swi_profile *profile, uint64_t from_ns,
                        uint64_t to_ns, struct swi_error *error)
{
    if (swi_recorder_check(recorder, error) < 0)
        return -ESRCH;
    struct request request = {recorder, profile, from_ns, to_ns, .error = error};
    swi_on_collector(export_live, &request);
    if (profile->out_of_memory)
        return swi_fail(error, -ENOMEM, "cannot map memory for a profile; check ulimit -v");
    return 0;
}

/* A sampler rings the reporter when it stops being quiet. */
static bool captures_are_quiet(void)
{
    for (const struct sw_sampler *recorder = recorders.first; recorder; recorder = recorder->next)
        if (recorder->live && recorder->stream.path[0] &&
            (!swi_sampler_is_quiet(recorder->live) || swi_stream_will_retry(&recorder->stream)))
            return false;
    return true;
}

uint64_t swi_recorders_stream(void)
{
    bool quiet = captures_are_quiet();
    recorders.wrote_quiet &= quiet;
    if (!swi_recorders_have_captures() || recorders.wrote_quiet)
        return SWI_NEVER;
    if (swi_now() < recorders.next_chunk_ns)
        return recorders.next_chunk_ns;
    recorders.next_chunk_ns = swi_now() + CHUNK_INTERVAL;
    recorders.wrote_quiet = quiet;
    for (struct sw_sampler *recorder = recorders.first; recorder; recorder = recorder->next)
        if (recorder->live)
            swi_stream_write(&recorder->stream, recorder->live, false);
    return recorders.next_chunk_ns;
}

void swi_recorders_flush(void *unused)
{
    (void)unused;
    for (struct sw_sampler *recorder = recorders.first; recorder; recorder = recorder->next) {
        if (!recorder->live || !recorder->stream.path[0])
            continue;
        if (!swi_sampler_is_young(recorder->live))
            swi_on_collector(settle_live, recorder->live);
        swi_stream_write(&recorder->stream, recorder->live, true);
    }
    /* A chunk between this and the exit that mostly follows would leave the capture unfinished. */
    recorders.next_chunk_ns = swi_now() + CHUNK_INTERVAL;
}

void swi_recorders_suspend(void)
{
    swi_recorders_flush(NULL);
    for (struct sw_sampler *recorder = recorders.first; recorder; recorder = recorder->next)
        end(recorder);
}

void swi_recorders_resume(void)
{
    for (struct sw_sampler *recorder = recorders.first; recorder; recorder = recorder->next) {
        if (!recorder->wanted || recorder->live)
            continue;
        swi_stream_reset(&recorder->stream);
        start(recorder, NULL);
    }
}

void swi_recorders_reset_after_fork(void)
{
    for (struct sw_sampler *recorder = recorders.first; recorder; recorder = recorder->next) {
        recorder->live = NULL;
        recorder->wanted &= !(recorder->flags & SW_SAMPLER_NOT_IN_CHILDREN);
        recorder->stream.as_child = true;
        recorder->stream.append = false;
        swi_stream_reset(&recorder->stream);
    }
}

bool swi_recorders_are_wanted(void)
{
    for (const struct sw_sampler *recorder = recorders.first; recorder; recorder = recorder->next)
        if (recorder->wanted)
            return true;
    return false;
}

bool swi_recorders_have_captures(void)
{
    return __atomic_load_n(&recorders.captures, __ATOMIC_RELAXED) != 0;
}
