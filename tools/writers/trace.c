/* Chrome trace JSON: each thread as a flame chart, in which a function is one slice for as long as
 * samples in a row hold it. Begin and end events are used because complete events with equal times
 * do not say which is the outer one. */
#include "base/json.h"
#include "tools/writers/selection.h"

#include <inttypes.h>
#include <string.h>

/* Perfetto nests at most 255 slices. The frames that are left out of a deeper stack come in steps,
 * so that a small change of depth does not move all the slices under them. */
enum { LEVELS_MAX = 255, OUTER_LEVELS = 100, LEVELS_A_STEP = 32 };

struct slice {
    uint32_t path;
    uint32_t label; /* a word */
    uint64_t counts_before;
};

struct track {
    struct swi_json json;
    struct swi_selection *selection;
    const struct swi_thread *thread;
    SWI_VEC(struct slice) open;   /* outermost first */
    SWI_VEC(struct slice) wanted; /* the next sample's slices, innermost first */
    uint64_t counts;
    uint64_t begin_ns, end_ns; /* of the last sample */
};

static void begin_event(struct track *track, const char *phase, uint64_t time_ns)
{
    uint64_t since_start = time_ns - track->selection->start_ns;
    swi_json_object(&track->json, NULL);
    swi_json_string(&track->json, "ph", phase);
    swi_json_int(&track->json, "pid", track->thread->pid);
    swi_json_int(&track->json, "tid", track->thread->tid);
    swi_json_print(&track->json, "ts", "%" PRIu64 ".%03u", since_start / SWI_US,
                   (unsigned)(since_start % SWI_US));
}

static void put_name(struct track *track, const char *kind)
{
    begin_event(track, "M", track->selection->start_ns);
    swi_json_string(&track->json, "name", kind);
    swi_json_object(&track->json, "args");
    swi_json_string(&track->json, "name",
                    swi_profile_string(track->selection->profile, track->thread->name));
    swi_json_end(&track->json);
    swi_json_end(&track->json);
}

/* The Firefox Profiler wants the name and the category at both ends. */
static void begin_slice_event(struct track *track, const char *phase, const struct slice *slice,
                              uint64_t time_ns)
{
    begin_event(track, phase, time_ns);
    swi_json_string(&track->json, "cat", "stack");
    swi_json_string(&track->json, "name", swi_word_text(track->selection, slice->label));
}

static void close_slices(struct track *track, size_t keep, uint64_t time_ns)
{
    while (track->open.count > keep) {
        const struct slice *slice = &track->open.at[--track->open.count];
        begin_slice_event(track, "E", slice, time_ns);
        swi_json_object(&track->json, "args");
        swi_json_uint(&track->json, "samples", track->counts - slice->counts_before);
        swi_json_end(&track->json);
        swi_json_end(&track->json);
    }
}

static bool open_slice(struct track *track, struct slice slice, uint64_t time_ns)
{
    slice.counts_before = track->counts;
    if (!swi_vec_add(&track->open, slice))
        return false;
    begin_slice_event(track, "B", &slice, time_ns);
    swi_json_end(&track->json);
    return true;
}

/* One slice takes the place of the middle of a stack that is too deep. */
static void leave_out_middle(struct track *track)
{
    size_t depth = track->wanted.count;
    if (depth <= LEVELS_MAX)
        return;
    size_t left_out = ((depth - LEVELS_MAX) / LEVELS_A_STEP + 1) * LEVELS_A_STEP;
    struct slice *outer = track->wanted.at + depth - OUTER_LEVELS;
    struct slice *gap = outer - left_out;
    char label[48];
    gap->label = swi_word(track->selection,
                          swi_format(label, sizeof label, "[%zu frames left out]", left_out));
    memmove(gap + 1, outer, OUTER_LEVELS * sizeof *outer);
    track->wanted.count -= left_out - 1;
}

/* Time off the CPU gets one more slice, under its stack, that says so. */
static bool list_wanted(struct track *track, const struct swi_sample *sample)
{
    struct swi_selection *selection = track->selection;
    uint32_t path = selection->path_of[sample->stack];
    if (sample->state != SWI_STATE_CPU) {
        char label[96];
        swi_format(label, sizeof label, "[%s%s%s]", swi_state_name(sample->state),
                   sample->syscall ? " in " : "",
                   swi_profile_string(selection->profile, sample->syscall));
        path = swi_pair_id(selection, &selection->paths, path, swi_word(selection, label));
    }
    for (track->wanted.count = 0; path; path = selection->paths.list.at[path - 1].first) {
        struct slice slice = {path, selection->paths.list.at[path - 1].second, 0};
        if (!swi_vec_add(&track->wanted, slice))
            return false;
    }
    leave_out_middle(track);
    return true;
}

static bool add_sample(struct track *track, const struct swi_sample *sample)
{
    uint64_t step = swi_event_step(track->selection, sample->event);
    uint64_t begin = sample->time_ns;
    if (track->open.count && begin <= track->begin_ns)
        begin = track->begin_ns + 1; /* a viewer cannot nest slices of no length */
    if (swi_sub_saturating(begin, track->end_ns) > step)
        close_slices(track, 0, track->end_ns);
    if (!list_wanted(track, sample))
        return false;
    size_t depth = track->wanted.count;
    size_t shared = 0;
    while (shared < SWI_MIN(depth, track->open.count) &&
           track->open.at[shared].path == track->wanted.at[depth - 1 - shared].path)
        shared++;
    close_slices(track, shared, begin);
    for (; shared < depth; shared++)
        if (!open_slice(track, track->wanted.at[depth - 1 - shared], begin))
            return false;
    track->counts += sample->count;
    track->begin_ns = begin;
    track->end_ns = begin + sample->count * step;
    return true;
}

static void switch_thread(struct track *track, const struct swi_thread *thread)
{
    close_slices(track, 0, track->end_ns);
    track->thread = thread;
    put_name(track, "thread_name");
    if (thread->pid == thread->tid)
        put_name(track, "process_name");
}

int swi_write_trace(struct swi_writer *out, struct swi_selection *selection)
{
    struct track track = {.json = {.out = out, .line_depth = 2}, .selection = selection};
    bool fits = true;
    swi_json_object(&track.json, NULL);
    swi_json_array(&track.json, "traceEvents");
    for (size_t i = 0; i < selection->samples.count && fits; i++) {
        const struct swi_sample *sample = &selection->samples.at[i];
        const struct swi_thread *thread = &selection->profile->threads.at[sample->thread];
        if (thread != track.thread)
            switch_thread(&track, thread);
        fits = add_sample(&track, sample);
    }
    close_slices(&track, 0, track.end_ns);
    const char *verdict = swi_profile_note(selection->profile, "verdict");
    swi_json_end(&track.json);
    swi_json_string(&track.json, "displayTimeUnit", "ms");
    swi_json_object(&track.json, "otherData");
    swi_json_uint(&track.json, "samples", selection->count);
    swi_json_string(&track.json, "verdict", verdict ? verdict : "");
    swi_json_end(&track.json);
    swi_json_end(&track.json);
    swi_vec_deinit(&track.open);
    swi_vec_deinit(&track.wanted);
    return fits ? 0 : -ENOMEM;
}
