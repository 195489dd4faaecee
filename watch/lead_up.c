/* The short timeline of a fault log. */
#include "watch/lead_up.h"

#include "report/text.h"
#include "report/tree.h"
#include "report/words.h"

#define BEFORE_STALL (2 * SWI_SECOND)

enum { SLICES = 25, CANDIDATES = 6 };

struct activity {
    uint64_t function; /* any number that is equal within one function */
    uint32_t frame;    /* 0 where the stack is unknown */
    uint32_t syscall;
    uint32_t count;
    uint8_t state;
};

struct slice {
    struct activity candidates[CANDIDATES];
};

static struct activity activity_of(const struct swi_profile *profile,
                                   const struct swi_sample *sample)
{
    struct activity activity = {.syscall = sample->syscall, .state = sample->state};
    if (swi_stack_is_mark(profile, sample->stack))
        return activity;
    activity.frame = profile->stacks.at[swi_programs_part(profile, sample->stack)].frame;
    const struct swi_frame *frame = &profile->frames.at[activity.frame];
    activity.function =
        swi_hash_mix(frame->module + 1, frame->function ? frame->function : frame->pc);
    return activity;
}

static bool same(const struct activity *a, const struct activity *b)
{
    return a->function == b->function && a->syscall == b->syscall && a->state == b->state;
}

/* A newcomer takes the lightest place and its count, which never loses one that dominates. */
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
static uint32_t weight(const struct activity *activity)
{
    return activity->frame ? 4 * activity->count : activity->count;
}

static const struct activity *winner(const struct slice *slice)
{
    const struct activity *best = slice->candidates;
    for (size_t i = 1; i < CANDIDATES; i++)
        if (weight(&slice->candidates[i]) > weight(best))
            best = &slice->candidates[i];
    return best;
}

static void put_line(struct swi_writer *out, const struct swi_profile *profile, uint64_t ago_ns,
                     const struct activity *activity)
{
    swi_print(out, "  %8.2f s  %s", -(double)ago_ns / 1e9, swi_state_words(activity->state));
    if (activity->syscall)
        swi_print(out, " in %s()", swi_profile_string(profile, activity->syscall));
    if (activity->frame) {
        swi_put_string(out, activity->syscall ? ", called from " : ", in ");
        swi_put_frame_label(out, profile, activity->frame);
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

void swi_write_lead_up(struct swi_writer *out, const struct swi_evidence *evidence)
{
    const struct swi_profile *profile = &evidence->profile;
    struct swi_filter window = evidence->window;
    if (evidence->fault->since_ns)
        window.from_ns = swi_minus(window.from_ns, BEFORE_STALL);
    if (!fit_window(profile, &window))
        return;
    uint64_t width = (window.to_ns - window.from_ns) / SLICES + 1;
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
        const struct activity *activity = winner(&slices[at]);
        if (!activity->count || (shown && same(shown, activity)))
            continue;
        put_line(out, profile, swi_minus(window.to_ns, window.from_ns + at * width), activity);
        shown = activity;
    }
}
