/* Steps over a frame for which neither a table nor an epilogue gives a rule: JIT code that leaves
 * by an indirect jump, and functions that never return. */
#include "unwind/recover/recover.h"

enum { MAX_FRAME_BYTES = 4096, MAX_HIDDEN_FRAMES = 64, RECORD_BYTES = 2 * SWI_WORD };

static uint64_t instruction_of(const struct swi_walk *walk)
{
    return swi_site_instruction(swi_walk_pc(walk), walk->role);
}

static bool return_address_at(struct swi_walk *walk, uint64_t slot, struct swi_site *site)
{
    uint64_t word;
    return swi_walk_read(walk, slot, &word) && swi_is_return_address(walk, word, site);
}

bool swi_keeps_frame_record(const struct swi_site *site)
{
    if (site->kind > SWI_SITE_FP)
        return site->kind == SWI_SITE_NO_RULE;
    if (site->fp_offset + SWI_WORD != site->return_offset)
        return false;
    /* On aarch64 gcc sets the frame pointer and bases the table on sp all the same. */
    return site->kind == SWI_SITE_FP ? site->cfa_offset == -site->fp_offset
                                     : !swi_convention.record_ends_frame;
}

/* Whether the tables lead from a return address at `slot` to the frame that `next` stands at. */
static bool leads_to(struct swi_walk rival, uint64_t slot, const struct swi_walk *next)
{
    struct swi_site site;
    uint64_t fp = rival.regs.value[SWI_REG_FP];
    if (!return_address_at(&rival, slot, &site) || !site.tabled)
        return false;
    swi_walk_return_to(&rival, site.pc, slot + SWI_WORD);
    swi_regs_set(&rival.regs, SWI_REG_FP, fp);
    for (int frames = 0; frames < MAX_HIDDEN_FRAMES; frames++) {
        if (swi_step(&rival, &site) != SWI_STEP_DONE)
            return false;
        if (swi_walk_sp(&rival) >= swi_walk_sp(next))
            return swi_walk_pc(&rival) == swi_walk_pc(next);
        if (!swi_is_return_address(&rival, swi_walk_pc(&rival), &site))
            return false;
    }
    return false;
}

/* Code that does not set the frame pointer leaves it on an outer frame's record. */
static bool may_skip_frames(const struct swi_walk *walk, uint64_t fp, const struct swi_walk *next)
{
    uint64_t end = SWI_MIN(fp, swi_walk_sp(walk) + MAX_FRAME_BYTES);
    for (uint64_t slot = swi_walk_sp(walk); slot < end; slot += SWI_WORD)
        if (leads_to(*walk, slot, next))
            return true;
    return false;
}

static enum swi_step follow_record(struct swi_walk *walk, uint64_t fp)
{
    uint64_t saved_fp;
    uint64_t pc;
    struct swi_site caller;
    if (fp < swi_walk_sp(walk) || fp % SWI_WORD)
        return swi_walk_stop(walk, SWI_UNWIND_NO_RULE);
    if (!swi_walk_read(walk, fp, &saved_fp) || !swi_walk_read(walk, fp + SWI_WORD, &pc))
        return swi_walk_stop(walk,
                             walk->stop == SWI_UNWIND_COPY_ENDED ? walk->stop : SWI_UNWIND_NO_RULE);
    if (!swi_is_return_address(walk, pc, &caller))
        return swi_walk_stop(walk, SWI_UNWIND_NO_RULE);

    uint64_t sp = fp + RECORD_BYTES;
    /* Where locals may lie above the record, the caller's own record tells its sp. */
    if (caller.kind == SWI_SITE_SP && swi_keeps_frame_record(&caller))
        sp = SWI_MAX(sp, saved_fp - (uint64_t)((int64_t)caller.cfa_offset + caller.fp_offset));
    struct swi_walk next = *walk;
    swi_walk_return_to(&next, pc, sp);
    swi_regs_set(&next.regs, SWI_REG_FP, saved_fp);
    enum swi_link link = swi_link_between(walk->unwinder, &caller, instruction_of(walk));
    if (link == SWI_LINK_IMPOSSIBLE ||
        (link == SWI_LINK_POSSIBLE && (caller.tabled || caller.kind == SWI_SITE_ROOT) &&
         may_skip_frames(walk, fp, &next)))
        return swi_walk_stop(walk, SWI_UNWIND_NO_RULE);
    *walk = next;
    return SWI_STEP_DONE;
}

/* A leaf may have no record of its own, or not yet. */
static enum swi_step follow_leaf(struct swi_walk *walk, uint64_t fp)
{
    uint64_t sp = swi_walk_sp(walk);
    uint64_t word;
    struct swi_site caller;
    if (swi_walk_read(walk, sp, &word) && word == fp &&
        return_address_at(walk, sp + SWI_WORD, &caller))
        return follow_record(walk, sp);

    struct swi_rule rule;
    struct swi_walk next = *walk;
    swi_rule_at_entry(&rule);
    enum swi_link link = SWI_LINK_IMPOSSIBLE;
    if (swi_step_by_rule(&next, &rule) == SWI_STEP_DONE &&
        swi_is_return_address(walk, swi_walk_pc(&next), &caller))
        link = swi_link_between(walk->unwinder, &caller, swi_walk_pc(walk));
    bool has_link_register = !swi_convention.pushed_bytes;
    if (link == SWI_LINK_IMPOSSIBLE ||
        (has_link_register && swi_walk_read(walk, fp + SWI_WORD, &word) &&
         swi_strip_pointer_auth(word) == caller.pc))
        return follow_record(walk, fp);
    /* The link register may be left over from a call that the leaf has made itself. */
    if (has_link_register && link != SWI_LINK_PROVEN)
        return swi_walk_stop(walk, SWI_UNWIND_NO_RULE);
    *walk = next;
    return SWI_STEP_DONE;
}

/* The call before `caller` names a function. If that leads here, its prologue gives the rule; and
 * if the rule finds this very return address, the guess has proved itself. */
static bool step_by_prologue(struct swi_walk *walk, const struct swi_site *caller)
{
    struct swi_unwinder *unwinder = walk->unwinder;
    struct swi_walk next = *walk;
    struct swi_path path;
    struct swi_rule rule;
    if (swi_link_between(unwinder, caller, instruction_of(walk)) != SWI_LINK_PROVEN ||
        !swi_find_path(&unwinder->explorer, &unwinder->code.view,
                       swi_call_target(unwinder, caller->pc), instruction_of(walk), &path) ||
        !swi_rule_from_prologue(&path, &rule) || swi_step_by_rule(&next, &rule) != SWI_STEP_DONE ||
        swi_walk_pc(&next) != caller->pc)
        return false;
    *walk = next;
    return true;
}

/* Start-up code calls through a pointer. A root with no other return address below it hides none.
 */
static bool search_for_caller(struct swi_walk *walk)
{
    bool is_nearest = swi_convention.pushed_bytes || walk->role == SWI_ROLE_RETURN;
    uint64_t word;
    for (uint64_t slot = swi_walk_sp(walk);
         slot - swi_walk_sp(walk) < MAX_FRAME_BYTES && swi_walk_read(walk, slot, &word);
         slot += SWI_WORD) {
        struct swi_site caller;
        if (!swi_is_return_address(walk, word, &caller))
            continue;
        if (is_nearest && caller.kind == SWI_SITE_ROOT &&
            swi_link_between(walk->unwinder, &caller, instruction_of(walk)) !=
                SWI_LINK_IMPOSSIBLE) {
            swi_walk_return_to(walk, caller.pc, slot + SWI_WORD);
            return true;
        }
        if (step_by_prologue(walk, &caller))
            return true;
        is_nearest = false;
    }
    return false;
}

enum swi_step swi_step_without_rule(struct swi_walk *walk, const struct swi_site *site)
{
    struct swi_unwind_counters *counters = &walk->unwinder->counters;
    uint64_t fp = walk->regs.value[SWI_REG_FP];
    enum swi_unwind_stop stop = SWI_UNWIND_NO_RULE;
    if (swi_regs_has(&walk->regs, SWI_REG_FP)) {
        bool is_leaf = site->role == SWI_ROLE_INSTRUCTION;
        if ((is_leaf ? follow_leaf(walk, fp) : follow_record(walk, fp)) == SWI_STEP_DONE) {
            counters->frames_by_callchain += !walk->trial_nesting;
            return SWI_STEP_DONE;
        }
        stop = walk->stop;
    }
    if (!search_for_caller(walk))
        return swi_walk_stop(walk, stop);
    counters->frames_by_recovery += !walk->trial_nesting;
    return SWI_STEP_DONE;
}
