/* Recovers what a rule needs and the snapshot lacks: the frame pointer, which /proc does not give
 * for a blocked thread; a word of the red zone; and the size of an SVE vector, which each thread
 * can set for itself. Each possible value makes a candidate for the caller. */
#include "unwind/recover/recover.h"

#include "unwind/recover/frame_size.h"
#include "unwind/recover/search.h"

enum {
    MAX_RED_ZONE_FRAME_BYTES = 4096,
    MAX_ARGUMENT_BYTES = 128, /* with padding, between sp and an alloca */
    /* An SVE vector has 128 to 2,048 bits, a power of two. */
    MIN_VG = 2,
    MAX_VG = 32,
};

/* For a frame of known size. It needs no search, and so no stack that reaches its root. */
static enum swi_step step_with_fp(struct swi_walk *walk, const struct swi_site *site, uint64_t fp)
{
    struct swi_walk next = *walk;
    struct swi_site caller;
    swi_regs_set(&next.regs, SWI_REG_FP, fp);
    if (swi_step(&next, site) == SWI_STEP_STOPPED)
        return swi_walk_stop(walk, next.stop);
    if (!swi_is_return_address(walk, swi_walk_pc(&next), &caller) ||
        swi_walk_sp(&next) <= swi_walk_sp(walk))
        return SWI_STEP_NEEDS_FP;
    *walk = next;
    return SWI_STEP_DONE;
}

/* gcc realigns a frame below a copy of the return address, and keeps the CFA in a local. Without
 * this check, any stale pointer into the stack would do for that local. */
static bool returns_to(const struct swi_search *search, uint64_t fp, uint64_t pc)
{
    struct swi_walk next = *search->walk;
    swi_regs_set(&next.regs, SWI_REG_FP, fp);
    return swi_step(&next, search->site) == SWI_STEP_DONE && swi_walk_pc(&next) == pc;
}

static bool points_at_sp(struct swi_walk *walk, uint64_t local)
{
    uint64_t word;
    return swi_walk_read(walk, local, &word) && word - swi_walk_sp(walk) < MAX_ARGUMENT_BYTES;
}

/* With size.alloca_local, it takes only frames that point at their alloca or have made none yet,
 * and needs one of the first kind. */
static enum swi_step search_for_fp(struct swi_walk *walk, const struct swi_site *site,
                                   struct swi_frame_size size)
{
    struct swi_search search;
    swi_search_init(&search, walk, site);
    search.entry = size.entry;
    uint64_t first = swi_walk_sp(walk) + size.least;
    uint64_t last = size.slack == SWI_SLACK_UNBOUNDED ? UINT64_MAX : first + size.slack;
    int64_t to_slot =
        site->kind == SWI_SITE_FP ? (int64_t)site->cfa_offset + site->return_offset : SWI_WORD;
    bool any_marked = false;
    uint64_t word;
    for (uint64_t fp = first; fp <= last && swi_search_read(&search, fp + (uint64_t)to_slot, &word);
         fp += SWI_WORD) {
        struct swi_site caller;
        if (!swi_is_return_address(walk, word, &caller) || !returns_to(&search, fp, caller.pc))
            continue;
        bool is_marked = !size.alloca_local || points_at_sp(walk, fp + (uint64_t)size.alloca_local);
        if (is_marked || fp - first < MAX_ARGUMENT_BYTES)
            any_marked |= swi_search_offer_register(&search, SWI_REG_FP, fp) && is_marked;
    }
    search.found = any_marked ? search.found : 0;
    return swi_search_conclude(&search);
}

static enum swi_step recover_fp(struct swi_walk *walk, const struct swi_site *site)
{
    struct swi_frame_size size =
        swi_frame_size_at(walk->unwinder, swi_site_instruction(site->pc, walk->role));
    bool is_exact = !size.slack && !size.inferred;
    enum swi_step step = is_exact ? step_with_fp(walk, site, swi_walk_sp(walk) + size.least)
                                  : search_for_fp(walk, site, size);
    bool was_narrowed = size.slack != SWI_SLACK_UNBOUNDED || size.alloca_local;
    if (step == SWI_STEP_DONE ||
        (step == SWI_STEP_STOPPED &&
         (is_exact || !was_narrowed || walk->stop == SWI_UNWIND_COPY_ENDED)))
        return step;
    /* The code was misread. */
    return search_for_fp(walk, site,
                         (struct swi_frame_size){size.entry, .slack = SWI_SLACK_UNBOUNDED});
}

/* OpenSSL's SHA-2 keeps the sp of its entry in the red zone, and perf copies nothing below sp. The
 * function has that value in its frame as well. */
static enum swi_step recover_cfa(struct swi_walk *walk, const struct swi_site *site)
{
    struct swi_rule rule;
    uint64_t sp = swi_walk_sp(walk);
    if (!swi_site_rule(walk->unwinder, site, &rule) ||
        !swi_place_is(rule.cfa.place, SWI_PLACE_MEMORY, SWI_REG_SP) || rule.cfa.place.offset >= 0 ||
        walk->snapshot->stack_start < sp)
        return SWI_STEP_STOPPED;
    struct swi_search search;
    swi_search_init(&search, walk, site);
    uint64_t word;
    for (int at = 0;
         at < MAX_RED_ZONE_FRAME_BYTES && swi_search_read(&search, sp + (uint64_t)at, &word);
         at += SWI_WORD) {
        struct swi_walk guess = *walk;
        rule.cfa.place.offset = at;
        if (word > sp + (uint64_t)at && word - sp < MAX_RED_ZONE_FRAME_BYTES &&
            swi_step_by_rule(&guess, &rule) == SWI_STEP_DONE)
            swi_search_offer(&search, &guess);
    }
    return swi_search_conclude(&search);
}

/* More than one size may lead to the root, since a caller with a frame pointer does not depend on
 * sp. */
static enum swi_step recover_vg(struct swi_walk *walk, const struct swi_site *site)
{
    struct swi_search search;
    swi_search_init(&search, walk, site);
    for (unsigned vg = MIN_VG; vg <= MAX_VG; vg *= 2) {
        struct swi_walk guess = *walk;
        guess.vg = (uint8_t)vg;
        guess.trial_nesting++;
        enum swi_step step = swi_step_or_recover(&guess, site);
        guess.trial_nesting--;
        if (step == SWI_STEP_NEEDS_OTHER)
            return step;
        if (step == SWI_STEP_DONE)
            swi_search_offer(&search, &guess);
        else if (step == SWI_STEP_STOPPED && !search.found)
            search.copy_ended |= guess.stop == SWI_UNWIND_COPY_ENDED;
    }
    return swi_search_conclude(&search);
}

enum swi_step swi_step_or_recover(struct swi_walk *walk, const struct swi_site *site)
{
    enum swi_step step =
        site->delivers_exception ? swi_step_out_of_delivery(walk, site) : swi_step(walk, site);
    if (step == SWI_STEP_NEEDS_RULE)
        return swi_step_without_rule(walk, site);
    if (step == SWI_STEP_NEEDS_FP)
        step = recover_fp(walk, site);
    else if (step == SWI_STEP_NEEDS_LINK)
        step = swi_recover_link(walk, site);
    else if (step == SWI_STEP_NEEDS_VG)
        step = recover_vg(walk, site);
    else if (step == SWI_STEP_STOPPED && site->kind == SWI_SITE_COMPLEX)
        step = recover_cfa(walk, site);
    else
        return step;
    walk->unwinder->counters.frames_by_recovery += step == SWI_STEP_DONE && !walk->trial_nesting;
    return step;
}
