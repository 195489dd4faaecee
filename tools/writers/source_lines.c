/* Gives one line to each thread that matters, so that no place lies below a long stack. */
#include "tools/writers/source_lines.h"

#include "base/sort.h"
#include "fault/analysis/activity.h"
#include "fault/analysis/program_frames.h"
#include "report/text/frames.h"
#include "report/text/short_name.h"
#include "tools/faults.h"

enum { OTHER_PLACES_LISTED = 5 };

struct lister {
    struct swi_writer *out;
    const struct swi_analysis *analysis;
    unsigned flags;
    uint32_t without_lines; /* the first module that had none */
};

/* Threads that stand at one place. */
struct place {
    const struct swi_thread_state *thread; /* the first */
    uint32_t frame;
    size_t count;
};

/* The frame that has the program's own line. An inlined lambda has no name, so it counts as the
 * function around it, whose line may be in the standard library. */
static uint32_t frame_with_line(const struct swi_profile *profile, uint32_t stack, uint32_t part)
{
    const struct swi_frame *function = swi_leaf_frame(profile, part);
    for (; stack != part; stack = profile->stacks.at[stack].caller) {
        const struct swi_frame *frame = swi_leaf_frame(profile, stack);
        if (frame->pc == function->pc && frame->file && !swi_is_in_system_header(profile, stack))
            break;
    }
    return profile->stacks.at[stack].frame;
}

static void put_line(struct lister *lister, const char *label, struct place place, uint32_t stack)
{
    struct swi_writer *out = lister->out;
    const struct swi_profile *profile = lister->analysis->profile;
    uint32_t part = swi_programs_part(profile, stack);
    const struct swi_frame *frame = swi_leaf_frame(profile, part);
    if (!stack || swi_frame_is_mark(frame))
        return;
    swi_put_string(out, label);
    swi_put_short_label(out, profile, profile->stacks.at[part].frame);
    swi_put_frame_source(out, profile, frame_with_line(profile, stack, part),
                         !(lister->flags & SWI_TEXT_SHORT));
    swi_put_string(out, ", on ");
    swi_put_thread(out, lister->analysis, place.thread);
    if (place.count > 1)
        swi_print(out, " and %zu more", place.count - 1);
    swi_put_char(out, '\n');
    if (!frame->file && !lister->without_lines)
        lister->without_lines = frame->module;
}

static void put_source(struct lister *lister, const struct swi_thread_state *thread, uint32_t stack)
{
    put_line(lister, "source:    ", (struct place){.thread = thread}, stack);
}

static int by_frame(const void *left, const void *right, void *context)
{
    const struct place *a = left;
    const struct place *b = right;
    (void)context;
    return a->frame != b->frame ? SWI_ORDER(a->frame, b->frame) : SWI_ORDER(a->thread, b->thread);
}

static int by_rarity(const void *left, const void *right, void *context)
{
    const struct place *a = left;
    const struct place *b = right;
    (void)context;
    return a->count != b->count ? SWI_ORDER(a->count, b->count) : SWI_ORDER(a->thread, b->thread);
}

/* A pool's idle threads share one place, so the rarest come first. */
static void put_other_places(struct lister *lister)
{
    const struct swi_analysis *analysis = lister->analysis;
    const struct swi_profile *profile = analysis->profile;
    SWI_VEC(struct place) places = {0};
    for (SWI_EACH_ROW(thread, &profile->faults.threads, analysis->record->threads)) {
        uint32_t part = swi_programs_part(profile, thread->stack);
        if (part && swi_owner_of(profile, part) == SWI_OWNER_PROGRAM &&
            !swi_chain_has(&analysis->chain, thread))
            swi_vec_add(&places, (struct place){thread, profile->stacks.at[part].frame, 1});
    }
    swi_sort(places.at, places.count, sizeof *places.at, by_frame, NULL);
    size_t count = 0;
    for (size_t i = 0; i < places.count; i++) {
        if (count && places.at[count - 1].frame == places.at[i].frame)
            places.at[count - 1].count++;
        else
            places.at[count++] = places.at[i];
    }
    swi_sort(places.at, count, sizeof *places.at, by_rarity, NULL);
    for (size_t i = 0; i < count && i < OTHER_PLACES_LISTED; i++)
        put_line(lister, "meanwhile: ", places.at[i], places.at[i].thread->stack);
    swi_vec_deinit(&places);
}

static void put_chain(struct lister *lister)
{
    const struct swi_chain *chain = &lister->analysis->chain;
    for (size_t i = 0; i < chain->count; i++)
        put_source(lister, chain->at[i], chain->at[i]->stack);
    /* Nothing says who is to end this wait, and it may well be one of the other threads. */
    const struct swi_wait *last = &chain->at[chain->count - 1]->wait;
    if (lister->analysis->record->kind != SWI_FAULT_CRASH && last->address && !last->holders.count)
        put_other_places(lister);
}

void swi_write_source_lines(struct swi_writer *out, const struct swi_analysis *analysis,
                            unsigned flags)
{
    struct lister lister = {out, analysis, flags, 0};
    const struct swi_profile *profile = analysis->profile;
    if (!analysis->chain.count)
        return;
    if (swi_fault_has_moved_on(analysis)) {
        put_source(&lister, analysis->subject, analysis->share.first.stack);
        put_source(&lister, analysis->subject, analysis->share.second.stack);
    } else {
        put_chain(&lister);
    }
    uint32_t build_id = profile->modules.at[lister.without_lines].build_id;
    if (build_id)
        swi_print(out, "no lines:  for those, give --debug-dir with the DWARF of %s, build id %s\n",
                  swi_module_name(profile, lister.without_lines),
                  swi_profile_string(profile, build_id));
}
