/* The short timeline of a fault log. */
#include "fault/text/timeline.h"

#include "fault/analysis/program_frames.h"
#include "report/text/frames.h"
#include "report/text/short_name.h"
#include "report/text/words.h"
#include "report/tree.h"

#include <string.h>

#define BEFORE_STALL (2 * SWI_SECOND)
#define SHORTEST_SLICE (80 * SWI_MS) /* a few samples decide nothing */

enum { SLICES = 25, CANDIDATES = 6 };

struct activity {
    uint64_t function; /* any number that is equal within one function */
    uint32_t frame;    /* 0 where the stack is unknown */
    uint32_t syscall;
    uint32_t count;
    uint8_t state;
    bool only_module;
};

struct slice {
    struct activity candidates[CANDIDATES];
};

/* Stripped code has many small functions whose addresses say nothing, so the nearest one with a
 * name stands for them. `main` would stand for everything. */
static uint32_t telling_frame(const struct swi_profile *profile, uint32_t stack)
{
    stack = swi_programs_part(profile, stack);
    for (uint32_t part = stack; part; part = profile->stacks.at[part].caller) {
        uint32_t frame = profile->stacks.at[part].frame;
        const char *name = swi_profile_string(profile, profile->frames.at[frame].name);
        if (strcmp(name, "main") == 0 || strcmp(name, "_start") == 0)
            break;
        if (*name && swi_is_programs_frame(profile, frame))
            return frame;
    }
    return profile->stacks.at[stack].frame;
}

static struct activity activity_of(const struct swi_profile *profile,
                                   const struct swi_sample *sample)
{
    struct activity activity = {.syscall = sample->syscall, .state = sample->state};
    if (swi_stack_is_mark(profile, sample->stack))
        return activity;
    activity.frame = telling_frame(profile, sample->stack);
    const struct swi_frame *frame = &profile->frames.at[activity.frame];
    /* Running code with no name anywhere near is told by its module. */
    activity.only_module = !frame->name && sample->state != SWI_STATE_BLOCKED;
    uint64_t place = activity.only_module ? 0 : frame->function ? frame->function : frame->pc;
    activity.function = swi_hash_mix(frame->module + 1, place);
    return activity;
}

static bool same(const struct activity *a, const struct activity *b)
{
    return a->function == b->function && a->syscall == b->syscall && a->state == b->state;
}

/* The space-saving algorithm: a new activity replaces the lightest candidate and inherits its
 * count, so an activity that dominates the slice is never lost. */
static void vote(struct slice *slice, struct activity activity, uint32_t count)
{
    struct activity *place = slice->candidates;
    for (struct activity *other = place; other < slice->candidates + CANDIDATES; other++) {
        if (other->count && same(other, &activity)) {
            other->count += count;
            return;
        }
        if (other->count < place->count)
            place = other;
    }
    activity.count = place->count + count;
    *place = activity;
}

/* On a busy machine, what a thread ran says more than that it also had to wait. */
static uint64_t weight(const struct activity *activity)
{
    uint64_t count = activity->count;
    return activity->state == SWI_STATE_RUNNABLE ? count != 0
           : activity->frame                     ? 8 * count
                                                 : 2 * count;
}

/* The activity of the last line stays the winner until another has twice its weight. Otherwise
 * sampling noise would add a line for every slice. */
static const struct activity *winner(const struct slice *slice, const struct activity *shown)
{
    const struct activity *best = slice->candidates;
    for (size_t i = 1; i < CANDIDATES; i++)
        if (weight(&slice->candidates[i]) > weight(best))
            best = &slice->candidates[i];
    for (size_t i = 0; shown && i < CANDIDATES; i++)
        if (same(&slice->candidates[i], shown) && 2 * weight(&slice->candidates[i]) >= weight(best))
            return &slice->candidates[i];
    /* A thread that has been running and now waits for a CPU is still at the same work. */
    return shown && shown->state == SWI_STATE_CPU && best->state == SWI_STATE_RUNNABLE ? shown
                                                                                       : best;
}

static void put_line(struct swi_writer *out, const struct swi_profile *profile, uint64_t ago_ns,
                     const struct activity *activity)
{
    swi_print(out, "  %8.2f s  %s", -(double)ago_ns / 1e9, swi_state_words(activity->state));
    if (activity->syscall)
        swi_print(out, " in %s()", swi_profile_string(profile, activity->syscall));
    uint32_t module = profile->frames.at[activity->frame].module;
    if (activity->only_module && module) {
        swi_print(out, ", in %s", swi_module_name(profile, module));
    } else if (activity->frame) {
        swi_put_string(out, activity->syscall ? ", called from " : ", in ");
        swi_put_short_label(out, profile, activity->frame);
    }
    swi_put_char(out, '\n');
}

/* Starts the window at the thread's first sample in it. False if it has none. */
static bool fit_window(const struct swi_profile *profile, struct swi_filter *window)
{
    struct swi_tallies tallies;
    bool any = swi_tallies_init(&tallies, profile, window) == 0 && tallies.list.count;
    if (any)
        window->from_ns = tallies.from_ns;
    swi_tallies_deinit(&tallies);
    return any;
}

void swi_write_timeline(struct swi_writer *out, const struct swi_analysis *analysis)
{
    const struct swi_profile *profile = analysis->profile;
    struct swi_filter window = swi_window_of(profile, analysis->record);
    if (analysis->record->stall_id)
        window.from_ns = swi_sub_saturating(window.from_ns, BEFORE_STALL);
    if (!fit_window(profile, &window))
        return;
    uint64_t width = SWI_MAX((window.to_ns - window.from_ns) / SLICES + 1, SHORTEST_SLICE);
    struct slice slices[SLICES] = {0};
    for (size_t i = 0; i < profile->samples.count; i++) {
        struct swi_sample sample;
        if (!swi_filter_sample(profile, &window, i, &sample))
            continue;
        struct activity activity = activity_of(profile, &sample);
        for (uint64_t at = 0; at < SLICES; at++) {
            struct swi_sample part = sample;
            uint64_t from = window.from_ns + at * width;
            if (swi_sample_clip(&part, profile->events.at[sample.event].period_ns, from,
                                from + width))
                vote(&slices[at], activity, part.count);
        }
    }
    swi_put_string(out, "\nTimeline of that thread, in seconds before this log:\n");
    const struct activity *shown = NULL;
    for (uint64_t at = 0; at < SLICES; at++) {
        const struct activity *activity = winner(&slices[at], shown);
        if (!activity->count || (shown && same(shown, activity)))
            continue;
        put_line(out, profile, swi_sub_saturating(window.to_ns, window.from_ns + at * width),
                 activity);
        shown = activity;
    }
}
