/* The samplers that the program has asked for. */
#include "api/recorders.h"

#include "api/runtime.h"
#include "base/clock.h"

#include <stackwatch/stackwatch.h>

/* With the time that a thread's latest periods wait for their stacks, this keeps what SIGKILL
 * takes from a capture under a second. */
#define CHUNK_INTERVAL (400 * SWI_MS)

/* A fork may copy the list at any instant, so each change is one store, made last. */
static struct sw_sampler *recorders;
static unsigned captures;
static uint64_t next_chunk_ns;

struct request {
    struct sw_sampler *recorder;
    struct swi_profile *profile;
    uint64_t from_ns;
    uint64_t to_ns;
    struct swi_error *error;
    int result;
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
    if (request.result == 0 && next_chunk_ns < swi_now())
        next_chunk_ns = swi_now() + CHUNK_INTERVAL;
    return request.result;
}

static void end(struct sw_sampler *recorder)
{
    swi_stream_close(&recorder->stream);
    if (recorder->live)
        swi_on_collector(destroy_live, recorder->live);
    recorder->live = NULL;
}

int swi_recorder_add(struct sw_sampler *recorder, struct swi_error *error)
{
    int result = start(recorder, error);
    if (result == 0 && !recorder->stream.as_child)
        result = swi_stream_open(&recorder->stream, error);
    if (result < 0) {
        end(recorder);
        return result;
    }
    recorder->wanted = !recorder->config.tid_count;
    recorder->next = recorders;
    __atomic_store_n(&recorders, recorder, __ATOMIC_RELEASE);
    __atomic_fetch_add(&captures, recorder->stream.path[0] != '\0', __ATOMIC_RELAXED);
    return 0;
}

int swi_recorder_stop(struct sw_sampler *recorder, struct swi_error *error)
{
    recorder->wanted = false;
    if (recorder->live && !recorder->stream.closed) {
        swi_on_collector(stop_live, recorder->live);
        swi_stream_write(&recorder->stream, recorder->live, true);
        swi_stream_close(&recorder->stream);
    }
    if (recorder->stream.error.code && error)
        *error = recorder->stream.error;
    return recorder->stream.error.code;
}

void swi_recorder_remove(struct sw_sampler *recorder)
{
    swi_recorder_stop(recorder, NULL);
    struct sw_sampler **link = &recorders;
    while (*link != recorder)
        link = &(*link)->next;
    __atomic_store_n(link, recorder->next, __ATOMIC_RELEASE);
    __atomic_fetch_sub(&captures, recorder->stream.path[0] != '\0', __ATOMIC_RELAXED);
    end(recorder);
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
    swi_sampler_export(request->recorder->live, request->profile, request->from_ns, request->to_ns);
}

int swi_recorder_export(struct sw_sampler *recorder, struct swi_profile *profile, uint64_t from_ns,
                        uint64_t to_ns, struct swi_error *error)
{
    if (swi_recorder_check(recorder, error) < 0)
        return -ESRCH;
    struct request request = {recorder, profile, from_ns, to_ns, error, 0};
    swi_on_collector(export_live, &request);
    if (profile->out_of_memory)
        return swi_fail(error, -ENOMEM, "cannot map memory for a profile; check ulimit -v");
    return 0;
}

uint64_t swi_recorders_stream(void)
{
    if (!swi_recorders_have_captures())
        return SWI_NEVER;
    if (swi_now() < next_chunk_ns)
        return next_chunk_ns;
    next_chunk_ns = swi_now() + CHUNK_INTERVAL;
    for (struct sw_sampler *recorder = recorders; recorder; recorder = recorder->next)
        if (recorder->live)
            swi_stream_write(&recorder->stream, recorder->live, false);
    return next_chunk_ns;
}

void swi_recorders_flush(void *unused)
{
    (void)unused;
    for (struct sw_sampler *recorder = recorders; recorder; recorder = recorder->next) {
        if (!recorder->live || !recorder->stream.path[0])
            continue;
        if (!swi_sampler_is_young(recorder->live))
            swi_on_collector(settle_live, recorder->live);
        swi_stream_write(&recorder->stream, recorder->live, true);
    }
}

void swi_recorders_rest(void)
{
    swi_recorders_flush(NULL);
    for (struct sw_sampler *recorder = recorders; recorder; recorder = recorder->next)
        end(recorder);
}

void swi_recorders_revive(void)
{
    for (struct sw_sampler *recorder = recorders; recorder; recorder = recorder->next) {
        if (!recorder->wanted || recorder->live)
            continue;
        swi_stream_reset(&recorder->stream);
        start(recorder, NULL);
    }
}

void swi_recorders_reset_after_fork(void)
{
    for (struct sw_sampler *recorder = recorders; recorder; recorder = recorder->next) {
        recorder->live = NULL;
        recorder->wanted &= !(recorder->flags & SW_SAMPLER_NOT_IN_CHILDREN);
        recorder->stream.as_child = true;
        recorder->stream.append = false;
        swi_stream_reset(&recorder->stream);
    }
}

bool swi_recorders_want_reviving(void)
{
    for (const struct sw_sampler *recorder = recorders; recorder; recorder = recorder->next)
        if (recorder->wanted)
            return true;
    return false;
}

bool swi_recorders_have_captures(void)
{
    return __atomic_load_n(&captures, __ATOMIC_RELAXED) != 0;
}
