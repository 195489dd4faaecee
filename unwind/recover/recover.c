/* Recovers the frame pointer and the link register, which /proc does not give for a blocked thread,
 * and the size of an SVE vector, which each thread can set for itself.
 *
 * The prologue tells a frame's size, and so where the frame pointer points. Where it cannot, the
 * stack is searched. Dead frames lie about in uninitialised locals, so a guess stands only if the
 * stack unwinds from it to the root and each call on the way can lead to the frame below it. */
#include "unwind/recover/recover.h"

enum {
    MAX_SEARCH_BYTES = 1 << 20,
    /* For the return address of a leaf's caller. Where none stands, all of this is read twice. */
    MAX_CALLER_FRAME_BYTES = 128 << 10,
    MAX_TRIAL_NESTING = 4,
    MAX_CALLERS = 64,
    MAX_CALL_SITES = 64,
    /* An alloca lies this near sp, and the pointer to it this near the frame pointer. */
    ALLOCA_SLACK_BYTES = 32,
    MAX_LOCALS_BYTES = 1024,
    /* An SVE vector has 128 to 2,048 bits, a power of two. */
    MIN_VG = 2,
    MAX_VG = 32,
};

struct search {
    struct swi_walk *walk;
    const struct swi_site *site;
    enum swi_unwind_stop stop; /* to report if no guess stands */
};

static enum swi_unwind_stop walk_on_trial(struct swi_walk walk, uint64_t callee)
{
    struct swi_unwinder *unwinder = walk.unwinder;
    walk.trial_nesting++;
    while (unwinder->trial_steps_left && walk.trial_nesting <= MAX_TRIAL_NESTING) {
        struct swi_site site;
        unwinder->trial_steps_left--;
        bool is_return = walk.role == SWI_ROLE_RETURN;
        if (is_return ? !swi_is_return_address(&walk, swi_walk_pc(&walk), &site)
                      : !swi_site_find(unwinder, swi_walk_pc(&walk), walk.role, &site))
            return SWI_UNWIND_BAD_FRAME;
        if (swi_link_between(unwinder, &site, callee) == SWI_LINK_IMPOSSIBLE)
            return SWI_UNWIND_BAD_FRAME;
        callee = swi_site_instruction(site.pc, walk.role);
        enum swi_step step = swi_step_or_recover(&walk, &site);
        if (step != SWI_STEP_DONE)
            return step == SWI_STEP_STOPPED ? walk.stop : SWI_UNWIND_NO_RULE;
    }
    return SWI_UNWIND_NO_RULE;
}

/* Whether the rest of the stack bears out `guess`, which is one frame up. */
static bool reaches_root(struct search *search, const struct swi_walk *guess)
{
    enum swi_unwind_stop stop =
        walk_on_trial(*guess, swi_site_instruction(search->site->pc, search->walk->role));
    if (stop == SWI_UNWIND_COPY_ENDED)
        search->stop = stop;
    return stop == SWI_UNWIND_ROOT;
}

/* Moves the walk to `guess` if that reaches the root. */
static bool try_caller(struct search *search, const struct swi_walk *guess)
{
    if (!reaches_root(search, guess))
        return false;
    *search->walk = *guess;
    return true;
}

static bool try_guess(struct search *search, unsigned reg, uint64_t value)
{
    struct swi_walk guess = *search->walk;
    swi_regs_set(&guess.regs, reg, value);
    return swi_step(&guess, search->site) == SWI_STEP_DONE && try_caller(search, &guess);
}

/* Reads the next word of a search. A search that runs off the copy may succeed with a larger one.
 */
static bool read_on(struct search *search, uint64_t address, uint64_t *word)
{
    struct swi_walk *walk = search->walk;
    if (address - swi_walk_sp(walk) > MAX_SEARCH_BYTES || !walk->unwinder->trial_steps_left)
        return false;
    if (swi_walk_read(walk, address, word))
        return true;
    if (walk->stop == SWI_UNWIND_COPY_ENDED)
        search->stop = walk->stop;
    return false;
}

/* A function that keeps the address of its alloca in a local marks its own frame with that. This
 * tells it from a dead frame inside the alloca even where all calls are indirect. */
static bool find_fp_by_alloca(struct search *search, struct swi_frame_size size)
{
    uint64_t sp = swi_walk_sp(search->walk);
    uint64_t locals_below = SWI_MIN(size.bytes, MAX_LOCALS_BYTES);
    uint64_t locals_above = SWI_MIN((uint32_t)search->site->cfa_offset, MAX_LOCALS_BYTES);
    uint64_t fp = sp + size.bytes;
    uint64_t word;
    for (uint64_t local = sp; read_on(search, local, &word); local += SWI_WORD) {
        if (word - sp >= ALLOCA_SLACK_BYTES)
            continue;
        uint64_t lowest = swi_convention.record_ends_frame ? local : local - locals_above;
        for (fp = SWI_MAX(fp, lowest); fp <= local + locals_below; fp += SWI_WORD)
            if (try_guess(search, SWI_REG_FP, fp))
                return true;
    }
    return false;
}

static enum swi_step recover_fp(struct search *search)
{
    struct swi_walk *walk = search->walk;
    struct swi_frame_size size =
        swi_frame_size_at(walk->unwinder, swi_site_instruction(search->site->pc, walk->role));
    uint64_t fp = swi_walk_sp(walk) + size.bytes;
    if (size.exact) {
        struct swi_walk next = *walk;
        struct swi_site caller;
        swi_regs_set(&next.regs, SWI_REG_FP, fp);
        if (swi_step(&next, search->site) == SWI_STEP_STOPPED)
            return swi_walk_stop(walk, next.stop);
        if (swi_is_return_address(walk, swi_walk_pc(&next), &caller) &&
            swi_walk_sp(&next) > swi_walk_sp(walk)) {
            *walk = next;
            return SWI_STEP_DONE;
        }
    }
    if (size.dynamic && find_fp_by_alloca(search, size))
        return SWI_STEP_DONE;
    for (uint64_t word; read_on(search, fp, &word); fp += SWI_WORD)
        if (try_guess(search, SWI_REG_FP, fp))
            return SWI_STEP_DONE;
    return swi_walk_stop(walk, search->stop);
}

/* The calls that a function makes while its return address is saved `depth` bytes above sp. */
struct call_sites {
    int64_t depth;
    size_t count;
    uint64_t returns[MAX_CALL_SITES];
};

static bool visit_for_calls(void *context, const struct swi_path *path,
                            const struct swi_instruction *instruction)
{
    struct call_sites *calls = context;
    if (instruction->flow == SWI_FLOW_CALL && (instruction->target || instruction->slot) &&
        !path->sp_may_be_lower && path->link.home.kind == SWI_PLACE_MEMORY &&
        (int64_t)path->link.home.offset - path->sp.offset == calls->depth)
        calls->returns[calls->count++] = path->pc + instruction->size;
    return calls->count < MAX_CALL_SITES;
}

/* A leaf's return address is nowhere in memory. But its caller's is, the call before that names the
 * caller, and the caller's code shows where it calls the leaf. */
static bool try_named_caller(struct search *search, const struct swi_site *outer, uint64_t sp,
                             uint64_t slot)
{
    struct swi_unwinder *unwinder = search->walk->unwinder;
    struct call_sites calls = {.depth = (int64_t)(slot - sp)};
    uint64_t entry = swi_call_target(unwinder, outer->pc);
    if (entry)
        swi_explore(&unwinder->explorer, &unwinder->code.view, entry, SWI_FUNCTION_BUDGET,
                    visit_for_calls, &calls);
    for (size_t i = 0; i < calls.count; i++) {
        struct swi_site caller;
        if (swi_site_find(unwinder, calls.returns[i], SWI_ROLE_RETURN, &caller) &&
            swi_link_between(unwinder, &caller, search->site->pc) == SWI_LINK_PROVEN &&
            try_guess(search, SWI_REG_RA, caller.pc))
            return true;
    }
    return false;
}

static bool try_after_gap(struct search *search, uint64_t pc, uint64_t sp, uint64_t fp)
{
    struct swi_walk guess = *search->walk;
    swi_walk_return_to(&guess, pc, sp);
    if (fp)
        swi_regs_set(&guess.regs, SWI_REG_FP, fp);
    guess.left_gap = true;
    return try_caller(search, &guess);
}

/* A call through a pointer names nothing, so the size of the frame that it made is unknown. The
 * frame pointer saved in it tells where it ends; without one, each size is tried. */
static bool try_gap(struct search *search, const struct swi_site *outer, uint64_t sp, uint64_t slot)
{
    if (outer->kind > SWI_SITE_FP ||
        swi_link_between(search->walk->unwinder, outer, search->site->pc) != SWI_LINK_POSSIBLE)
        return false;
    if (!swi_keeps_frame_record(outer)) {
        for (uint64_t end = (slot | (SWI_STACK_ALIGNMENT - 1)) + 1; end - slot < MAX_LOCALS_BYTES;
             end += SWI_STACK_ALIGNMENT)
            if (try_after_gap(search, outer->pc, end, 0))
                return true;
        return false;
    }
    uint64_t fp;
    if (slot == sp || !read_on(search, slot - SWI_WORD, &fp) || fp - slot > MAX_SEARCH_BYTES)
        return false;
    uint64_t end = outer->kind == SWI_SITE_FP
                       ? slot + SWI_WORD
                       : fp - (uint64_t)((int64_t)outer->cfa_offset + outer->fp_offset);
    return end > slot && try_after_gap(search, outer->pc, end, fp);
}

/* Tries the return addresses from `sp` upwards, each with the slot that holds it. */
static bool try_outer_returns(struct search *search, uint64_t sp,
                              bool (*attempt)(struct search *search, const struct swi_site *outer,
                                              uint64_t sp, uint64_t slot))
{
    uint64_t word;
    int left = MAX_CALLERS;
    for (uint64_t slot = sp;
         left && slot - sp < MAX_CALLER_FRAME_BYTES && read_on(search, slot, &word);
         slot += SWI_WORD) {
        struct swi_site outer;
        if (!swi_is_return_address(search->walk, word, &outer))
            continue;
        if (attempt(search, &outer, sp, slot))
            return true;
        left--;
    }
    return false;
}

static enum swi_step recover_link(struct search *search)
{
    struct swi_walk *walk = search->walk;
    struct swi_walk above = *walk;
    swi_regs_set(&above.regs, SWI_REG_RA, 0);
    if (walk->role != SWI_ROLE_INSTRUCTION || swi_step(&above, search->site) != SWI_STEP_DONE)
        return SWI_STEP_NEEDS_LINK;
    if (try_outer_returns(search, swi_walk_sp(&above), try_named_caller) ||
        try_outer_returns(search, swi_walk_sp(&above), try_gap))
        return SWI_STEP_DONE;
    return swi_walk_stop(walk, search->stop);
}

/* OpenSSL's SHA-2 keeps its CFA in the red zone, and perf copies nothing below sp. */
static enum swi_step recover_cfa(struct search *search)
{
    struct swi_walk *walk = search->walk;
    struct swi_rule rule;
    if (!swi_site_rule(walk->unwinder, search->site, &rule) ||
        !swi_place_is(rule.cfa.place, SWI_PLACE_MEMORY, SWI_REG_SP) || rule.cfa.place.offset >= 0 ||
        walk->snapshot->stack_start < swi_walk_sp(walk))
        return SWI_STEP_STOPPED;
    uint64_t word;
    for (int size = 0; read_on(search, swi_walk_sp(walk) + (uint64_t)size, &word);
         size += SWI_WORD) {
        struct swi_walk guess = *walk;
        rule.cfa =
            (struct swi_formula){.place = swi_place(SWI_PLACE_VALUE, SWI_REG_SP, size + SWI_WORD)};
        if (swi_step_by_rule(&guess, &rule) == SWI_STEP_DONE && try_caller(search, &guess))
            return SWI_STEP_DONE;
    }
    return swi_walk_stop(walk, search->stop);
}

/* For two walks that are known to reach the root. False too if the budget runs out. */
static bool have_same_frames(struct swi_walk first, struct swi_walk second)
{
    struct swi_unwinder *unwinder = first.unwinder;
    struct swi_site site;
    first.trial_nesting++;
    second.trial_nesting++;
    while (unwinder->trial_steps_left && swi_walk_pc(&first) == swi_walk_pc(&second) &&
           swi_site_find(unwinder, swi_walk_pc(&first), first.role, &site)) {
        unwinder->trial_steps_left--;
        if (site.kind == SWI_SITE_ROOT)
            return true;
        enum swi_step step = swi_step_or_recover(&first, &site);
        if (step != swi_step_or_recover(&second, &site))
            return false;
        if (step != SWI_STEP_DONE)
            return first.stop == SWI_UNWIND_ROOT && second.stop == SWI_UNWIND_ROOT;
    }
    return false;
}

/* Tries every size. More than one may lead to the root, since a caller with a frame pointer does
 * not depend on sp; they must then give the same frames. */
static enum swi_step recover_vg(struct search *search)
{
    struct swi_walk *walk = search->walk;
    struct swi_walk found = *walk;
    for (unsigned vg = MIN_VG; vg <= MAX_VG; vg *= 2) {
        struct swi_walk guess = *walk;
        guess.vg = (uint8_t)vg;
        guess.trial_nesting++;
        enum swi_step step = swi_step_or_recover(&guess, search->site);
        guess.trial_nesting--;
        if (step == SWI_STEP_NEEDS_OTHER)
            return step;
        if (step == SWI_STEP_STOPPED && guess.stop == SWI_UNWIND_COPY_ENDED)
            search->stop = guess.stop;
        if (step != SWI_STEP_DONE || !reaches_root(search, &guess))
            continue;
        if (!found.vg)
            found = guess;
        else if (!have_same_frames(found, guess))
            return swi_walk_stop(walk, SWI_UNWIND_NO_RULE);
    }
    if (!found.vg || !walk->unwinder->trial_steps_left)
        return swi_walk_stop(walk, search->stop);
    *walk = found;
    return SWI_STEP_DONE;
}

enum swi_step swi_step_or_recover(struct swi_walk *walk, const struct swi_site *site)
{
    struct search search = {walk, site, SWI_UNWIND_NO_RULE};
    enum swi_step step = swi_step(walk, site);
    if (step == SWI_STEP_NEEDS_RULE)
        return swi_step_without_rule(walk, site);
    if (step == SWI_STEP_NEEDS_FP)
        step = recover_fp(&search);
    else if (step == SWI_STEP_NEEDS_LINK)
        step = recover_link(&search);
    else if (step == SWI_STEP_NEEDS_VG)
        step = recover_vg(&search);
    else if (step == SWI_STEP_STOPPED && site->kind == SWI_SITE_COMPLEX)
        step = recover_cfa(&search);
    else
        return step;
    walk->unwinder->counters.frames_by_recovery += step == SWI_STEP_DONE && !walk->trial_nesting;
    return step;
}
