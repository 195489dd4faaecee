/* <stackwatch/lperf.h>: each Start is a short-lived sampler, whose samples join one profile. */
#include "api/public.h"
#include "base/sys.h"
#include "report/excerpt.h"
#include "report/framemap/framemap.h"
#include "report/naming.h"
#include "report/text/text.h"
#include "runtime/lperf_state.h"
#include "runtime/recorders.h"
#include "runtime/runtime.h"
#include "sampler/cpu_budget.h"

#include <stackwatch/lperf.h>
#include <stackwatch/stackwatch.h>
#include <stdlib.h>

enum { TIDS_MAX = 10, FREQ_MAX = 200, DURATION_MAX_MS = 10000, SAMPLES_MAX = 1 << 20 };

static int as_errno(int result)
{
    if (result < 0)
        errno = -result;
    return result < 0 ? -1 : 0;
}

SWI_EXPORT int PrepareProcessSampling(void)
{
    return as_errno(sw_prepare());
}

static int check_arguments(int pid, const int *tids, size_t tid_count, int freq_hz, int duration_ms)
{
    if (pid != 0 && pid != swi_getpid())
        return swi_refuse(-EINVAL, "pid is %d; only this process can be sampled, so give %d or 0",
                          pid, swi_getpid());
    if (!tids || tid_count < 1 || tid_count > TIDS_MAX)
        return swi_refuse(-EINVAL, "there are %zu tids; give 1 to %d", tids ? tid_count : 0,
                          TIDS_MAX);
    if (freq_hz < 1 || freq_hz > FREQ_MAX)
        return swi_refuse(-EINVAL, "freq_hz is %d; give 1 to %d", freq_hz, FREQ_MAX);
    if (duration_ms < 1 || duration_ms > DURATION_MAX_MS)
        return swi_refuse(-EINVAL, "duration_ms is %d; give 1 to %d", duration_ms, DURATION_MAX_MS);
    return 0;
}

static int export_samples(void *sampler, struct swi_error *error)
{
    return swi_recorder_export(sampler, &swi_lperf.profile, 0, SWI_NEVER, error);
}

/* With the lock held. */
static int keep_samples(struct sw_sampler *sampler)
{
    if (!swi_lperf.profile.text.at && swi_profile_init(&swi_lperf.profile) < 0)
        return swi_refuse(-ENOMEM, "cannot map memory for the samples; check ulimit -v");
    size_t before = swi_lperf.profile.samples.count;
    int result = swi_on_reporter(export_samples, sampler);
    for (size_t i = before; i < swi_lperf.profile.samples.count; i++)
        swi_lperf.samples += swi_lperf.profile.samples.at[i].count;
    return result;
}

static int check_room(void)
{
    swi_lock(&swi_lperf.lock);
    uint64_t kept = swi_lperf.samples;
    swi_unlock(&swi_lperf.lock);
    if (kept >= SAMPLES_MAX)
        return swi_refuse(-ENOSPC, "%lu samples are kept already; call FinishProcessSampling()",
                          (unsigned long)kept);
    return 0;
}

static int sample(const int *tids, size_t tid_count, int freq_hz, int duration_ms)
{
    if (check_room() < 0)
        return -ENOSPC;
    const struct sw_sampler_opts opts = {.size = sizeof opts,
                                         .tids = tids,
                                         .tid_count = tid_count,
                                         .freq_hz = (uint32_t)freq_hz,
                                         .cpu_budget_ms = SWI_BUDGET_FULL_RATE / 1000};
    struct sw_sampler *sampler;
    int result = sw_sampler_create(&opts, &sampler);
    if (result < 0)
        return result;
    swi_sleep_until(swi_now() + (uint64_t)duration_ms * SWI_MS);
    sw_sampler_stop(sampler);
    swi_lock(&swi_lperf.lock);
    result = keep_samples(sampler);
    swi_unlock(&swi_lperf.lock);
    sw_sampler_destroy(sampler);
    return result;
}

SWI_EXPORT int StartProcessSampling(int pid, const int *tids, size_t tid_count, int freq_hz,
                                    int duration_ms)
{
    int result = check_arguments(pid, tids, tid_count, freq_hz, duration_ms);
    if (result == 0)
        result = sw_prepare();
    if (result < 0)
        return as_errno(result);
    if (__atomic_exchange_n(&swi_lperf.sampling, true, __ATOMIC_ACQUIRE))
        return as_errno(swi_refuse(-EBUSY, "another StartProcessSampling() is under way"));
    result = sample(tids, tid_count, freq_hz, duration_ms);
    __atomic_store_n(&swi_lperf.sampling, false, __ATOMIC_RELEASE);
    return as_errno(result);
}

/* Into memory first, so that the lock is never held across the caller's fd or malloc. */
static int make_map(struct swi_bytes *map)
{
    struct swi_writer out = swi_writer_to_bytes(map);
    swi_lock(&swi_lperf.lock);
    int result = swi_lperf.samples ? swi_write_framemap(&out, &swi_lperf.profile, NULL) : -ENODATA;
    swi_unlock(&swi_lperf.lock);
    if (result == -ENODATA)
        return swi_refuse(result, "there are no samples; call StartProcessSampling() for at least "
                                  "one sampling period");
    if (result == 0)
        result = swi_writer_flush(&out);
    return result < 0 ? swi_refuse(result, "cannot make the frame map: %s", swi_strerror(result))
                      : 0;
}

static int copy_out(const struct swi_bytes *map, char **data, size_t *size)
{
    *data = malloc(map->count + 1);
    if (!*data)
        return swi_refuse(-ENOMEM, "malloc failed; WriteSampleStack() works without it");
    memcpy(*data, map->at, map->count);
    (*data)[map->count] = '\0';
    if (size)
        *size = map->count;
    return 0;
}

SWI_EXPORT int CollectSampleStack(char **data, size_t *size)
{
    if (!data || !size)
        return as_errno(swi_refuse(-EINVAL, "data or size is NULL"));
    *data = NULL;
    *size = 0;
    struct swi_bytes map = {0};
    int result = make_map(&map);
    if (result == 0)
        result = copy_out(&map, data, size);
    swi_vec_deinit(&map);
    return as_errno(result);
}

struct thread_text {
    struct swi_profile profile; /* of one thread; a copy, so that names stay out of later maps */
    bool only_heaviest;
    struct swi_writer out;
};

static int write_thread(void *argument, struct swi_error *error)
{
    struct thread_text *text = argument;
    struct swi_profile *profile = &text->profile;
    int result = swi_name_frames(profile, swi_runtime_threads.symbolizer, &swi_own_memory);
    if (text->only_heaviest)
        swi_put_stack(&text->out, profile, swi_heaviest_stack(profile, NULL, NULL), "");
    else if (result == 0)
        result = swi_write_tree(&text->out, profile, NULL, 0);
    if (result == 0)
        result = swi_writer_flush(&text->out);
    return result ? swi_fail(error, result, "cannot make the text: %s", swi_strerror(result)) : 0;
}

static int make_thread_text(struct thread_text *text, int tid)
{
    int result = 0;
    swi_lock(&swi_lperf.lock);
    if (tid > 0 && swi_lperf.samples)
        result = swi_profile_excerpt(&text->profile, &swi_lperf.profile,
                                     &(struct swi_filter){.tid = tid});
    swi_unlock(&swi_lperf.lock);
    if (result < 0)
        return swi_refuse(result, "cannot make the text: %s", swi_strerror(result));
    if (!text->profile.samples.count)
        return swi_refuse(-ENODATA, "thread %d has no samples; give it to StartProcessSampling()",
                          tid);
    return swi_on_reporter(write_thread, text);
}

static int collect_thread(int tid, bool only_heaviest, char **text, size_t *size)
{
    if (!text)
        return swi_refuse(-EINVAL, "text is NULL");
    *text = NULL;
    if (size)
        *size = 0;
    struct swi_bytes whole = {0};
    struct thread_text making = {.only_heaviest = only_heaviest,
                                 .out = swi_writer_to_bytes(&whole)};
    int result = make_thread_text(&making, tid);
    swi_profile_deinit(&making.profile);
    if (result == 0)
        result = copy_out(&whole, text, size);
    swi_vec_deinit(&whole);
    return result;
}

SWI_EXPORT int CollectSampleStackByTid(int tid, char **text, size_t *size)
{
    return as_errno(collect_thread(tid, false, text, size));
}

SWI_EXPORT int CollectHeaviestStackByTid(int tid, char **text, size_t *size)
{
    return as_errno(collect_thread(tid, true, text, size));
}

SWI_EXPORT int WriteSampleStack(int fd)
{
    struct swi_bytes map = {0};
    int result = make_map(&map);
    if (result == 0)
        result = swi_render_to_fd(fd, swi_render_bytes, &map);
    swi_vec_deinit(&map);
    return as_errno(result);
}

SWI_EXPORT void FinishProcessSampling(void)
{
    swi_lock(&swi_lperf.lock);
    swi_profile_deinit(&swi_lperf.profile);
    swi_lperf.samples = 0;
    swi_unlock(&swi_lperf.lock);
}
