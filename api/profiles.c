/* The public calls on profiles. */
#include "api/public.h"
#include "base/map.h"
#include "base/sort.h"
#include "report/excerpt.h"
#include "report/framemap/framemap.h"
#include "report/naming.h"
#include "report/text/folded.h"
#include "report/text/text.h"
#include "runtime/recorders.h"
#include "runtime/runtime.h"

#include <stackwatch/stackwatch.h>

struct sw_profile {
    struct swi_profile model;
};

struct making {
    struct swi_profile *model;
    struct sw_sampler *sampler; /* with its window; or else bytes to read */
    uint64_t from_ns;
    uint64_t to_ns;
    const void *data;
    size_t size;
};

static int by_time(const void *a, const void *b, void *context)
{
    (void)context;
    return SWI_ORDER(((const struct swi_sample *)a)->time_ns,
                     ((const struct swi_sample *)b)->time_ns);
}

static int fill(const struct making *making, struct swi_error *error)
{
    if (making->sampler)
        return swi_recorder_export(making->sampler, making->model, making->from_ns, making->to_ns,
                                   error);
    if (swi_is_capture(making->data, making->size))
        return swi_read_capture(making->model, making->data, making->size, error);
    return swi_read_framemap(making->model, making->data, making->size, error);
}

static int make(void *argument, struct swi_error *error)
{
    const struct making *making = argument;
    int result = fill(making, error);
    if (result == 0 &&
        swi_name_frames(making->model, swi_runtime_threads.symbolizer, &swi_own_memory) < 0)
        return swi_fail(error, -ENOMEM, "cannot map memory for names");
    return result;
}

/* Gives the caller a profile in time order, or destroys one whose making has failed. */
static int hand_over(struct sw_profile *profile, int result, struct sw_profile **out)
{
    if (result < 0) {
        sw_profile_destroy(profile);
        return result;
    }
    swi_sort(profile->model.samples.at, profile->model.samples.count, sizeof(struct swi_sample),
             by_time, NULL);
    *out = profile;
    return 0;
}

static int no_memory(void)
{
    return swi_refuse(-ENOMEM, "cannot map memory for a profile; check ulimit -v");
}

static int make_profile(struct making *making, struct sw_profile **out)
{
    if (!out)
        return swi_refuse(-EINVAL, "out is NULL");
    *out = NULL;
    if (!making->sampler && !making->data)
        return swi_refuse(-EINVAL, "the sampler or data is NULL");
    if (making->to_ns < making->from_ns)
        return swi_refuse(-EINVAL, "the window ends before it starts");
    struct sw_profile *profile = swi_map(sizeof *profile, NULL);
    if (!profile || swi_profile_init(&profile->model) < 0)
        return hand_over(profile, no_memory(), out);
    making->model = &profile->model;
    return hand_over(profile, swi_on_reporter(make, making), out);
}

SWI_EXPORT int sw_sampler_profile(struct sw_sampler *sampler, uint64_t from_ns, uint64_t to_ns,
                                  struct sw_profile **out)
{
    struct making making = {
        .sampler = sampler, .from_ns = from_ns, .to_ns = to_ns ? to_ns : SWI_NEVER};
    return make_profile(&making, out);
}

SWI_EXPORT int sw_profile_load(const void *data, size_t size, struct sw_profile **out)
{
    return make_profile(&(struct making){.data = data, .size = size}, out);
}

SWI_EXPORT int sw_profile_window(const struct sw_profile *profile, uint64_t from_ns, uint64_t to_ns,
                                 struct sw_profile **out)
{
    if (!profile || !out)
        return swi_refuse(-EINVAL, "the profile or out is NULL");
    *out = NULL;
    if (to_ns && to_ns < from_ns)
        return swi_refuse(-EINVAL, "the window ends before it starts");
    const struct swi_filter window = {.from_ns = from_ns, .to_ns = to_ns};
    struct sw_profile *part = swi_map(sizeof *part, NULL);
    bool made = part && swi_profile_excerpt(&part->model, &profile->model, &window) == 0;
    return hand_over(part, made ? 0 : no_memory(), out);
}

SWI_EXPORT void sw_profile_destroy(struct sw_profile *profile)
{
    if (profile)
        swi_profile_deinit(&profile->model);
    swi_unmap(profile, sizeof *profile);
}

struct rendering {
    const struct swi_profile *model;
    enum sw_format format;
    struct swi_filter filter;
};

static int render(struct swi_writer *out, const void *context)
{
    const struct rendering *what = context;
    switch (what->format) {
    case SW_FORMAT_TEXT:
        return swi_write_text_report(out, what->model, &what->filter, 0);
    case SW_FORMAT_TREE:
        return swi_write_tree(out, what->model, &what->filter, 0);
    case SW_FORMAT_HEAVIEST:
        swi_put_stack(out, what->model, swi_heaviest_stack(what->model, &what->filter, NULL), "");
        return 0;
    case SW_FORMAT_TIMELINE:
        return swi_write_stacks_by_time(out, what->model, &what->filter);
    case SW_FORMAT_FOLDED:
        return swi_write_folded(out, what->model, &what->filter);
    case SW_FORMAT_FRAMEMAP:
        return swi_write_framemap(out, what->model, &what->filter);
    case SW_FORMAT_CAPTURE:
        return swi_write_capture(out, what->model);
    }
    return -EINVAL;
}

static int check_rendering(const struct sw_profile *profile, enum sw_format format, int tid)
{
    if (!profile || (unsigned)format > SW_FORMAT_CAPTURE)
        return swi_refuse(-EINVAL, "the profile is NULL, or %d is no sw_format", (int)format);
    for (size_t i = 1; i < profile->model.threads.count; i++)
        if (profile->model.threads.at[i].tid == tid)
            return 0;
    return tid ? swi_refuse(-ESRCH, "the profile has no sample of thread %d", tid) : 0;
}

SWI_EXPORT int sw_profile_write(const struct sw_profile *profile, enum sw_format format, int tid,
                                int fd)
{
    int result = check_rendering(profile, format, tid);
    if (result < 0)
        return result;
    return swi_render_to_fd(fd, render, &(struct rendering){&profile->model, format, {.tid = tid}});
}

SWI_EXPORT int sw_profile_print(const struct sw_profile *profile, enum sw_format format, int tid,
                                char *buffer, size_t size, size_t *length)
{
    int result = check_rendering(profile, format, tid);
    if (result < 0)
        return result;
    /* Writers stop at the first failure, so only a whole copy tells the whole length. */
    struct swi_bytes whole = {0};
    struct swi_writer out = swi_writer_to_bytes(&whole);
    result = render(&out, &(struct rendering){&profile->model, format, {.tid = tid}});
    if (result == 0)
        result = swi_writer_flush(&out);
    out = swi_writer_to_buffer(buffer, buffer ? size : 0);
    swi_render_bytes(&out, &whole);
    swi_vec_deinit(&whole);
    if (length)
        *length = out.total;
    if (result < 0)
        return swi_refuse(result, "cannot make the report: %s", swi_strerror(result));
    if (swi_writer_flush(&out) < 0)
        return swi_refuse(-ENOSPC, "the report needs %lu bytes, and the buffer has %zu",
                          (unsigned long)out.total + 1, size);
    return 0;
}

SWI_EXPORT size_t sw_profile_sample_count(const struct sw_profile *profile)
{
    return profile ? profile->model.samples.count : 0;
}

SWI_EXPORT int sw_profile_get_sample(const struct sw_profile *profile, size_t index,
                                     struct sw_sample *sample)
{
    if (index >= sw_profile_sample_count(profile))
        return swi_refuse(-ERANGE, "the profile has no sample %zu", index);
    const struct swi_profile *model = &profile->model;
    const struct swi_sample *kept = &model->samples.at[index];
    const struct sw_sample ours = {
        .time_ns = kept->time_ns,
        .period_ns = model->events.at[kept->event].period_ns,
        .thread_name = swi_profile_string(model, model->threads.at[kept->thread].name),
        .syscall = swi_profile_string(model, kept->syscall),
        .tid = model->threads.at[kept->thread].tid,
        .count = kept->count,
        .state = kept->state,
        .stack = kept->stack,
    };
    return swi_write_sized(sample, &ours, sizeof ours, "sw_sample");
}

SWI_EXPORT int sw_profile_get_frame(const struct sw_profile *profile, uint64_t stack,
                                    struct sw_frame *frame)
{
    if (!profile || !stack || stack >= profile->model.stacks.count)
        return swi_refuse(-ERANGE, "the profile has no stack %lu", (unsigned long)stack);
    const struct swi_profile *model = &profile->model;
    const struct swi_frame *kept = swi_leaf_frame(model, (uint32_t)stack);
    const struct sw_frame ours = {
        .pc = kept->pc,
        .address = swi_frame_address(model, kept),
        .name = swi_profile_string(model, kept->name),
        .module = swi_profile_string(model, model->modules.at[kept->module].path),
        .build_id = swi_profile_string(model, model->modules.at[kept->module].build_id),
        .caller = model->stacks.at[stack].caller,
    };
    return swi_write_sized(frame, &ours, sizeof ours, "sw_frame");
}
