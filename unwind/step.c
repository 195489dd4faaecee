/* Applies a rule to the registers of a frame, and checks that the result makes progress. */
#include "unwind/walk.h"

/* No copy could reach further than MAX_COPY, and no signal frame is larger than MAX_SIGNAL_FRAME.
 */
enum { MAX_COPY_BYTES = 64 << 20, MAX_SIGNAL_FRAME_BYTES = 32 << 10 };

static bool read_copy(const struct swi_snapshot *snapshot, uint64_t address, uint64_t *value)
{
    uint64_t offset = address - snapshot->stack_start;
    if (snapshot->stack_size < SWI_WORD || offset > snapshot->stack_size - SWI_WORD)
        return false;
    memcpy(value, (const char *)snapshot->stack + offset, SWI_WORD);
    return true;
}

bool swi_walk_read(struct swi_walk *walk, uint64_t address, uint64_t *value)
{
    const struct swi_snapshot *snapshot = walk->snapshot;
    if (read_copy(snapshot, address, value) ||
        (snapshot->live_stack &&
         swi_memory_read(&walk->unwinder->live_stack.view, address, value, SWI_WORD)))
        return true;
    if (snapshot->live_stack)
        walk->stop = SWI_UNWIND_BAD_FRAME;
    else if (walk->changed_stack)
        walk->stop = SWI_UNWIND_NO_RULE;
    else
        walk->stop = address - snapshot->stack_start < MAX_COPY_BYTES ? SWI_UNWIND_COPY_ENDED
                                                                      : SWI_UNWIND_BAD_FRAME;
    return false;
}

void swi_walk_return_to(struct swi_walk *walk, uint64_t pc, uint64_t sp)
{
    walk->regs.known = 0;
    swi_regs_set(&walk->regs, SWI_REG_PC, swi_strip_pointer_auth(pc));
    swi_regs_set(&walk->regs, SWI_REG_SP, sp);
    walk->role = SWI_ROLE_RETURN;
}

void swi_rule_at_entry(struct swi_rule *rule)
{
    unsigned pushed = swi_convention.pushed_bytes;
    *rule = (struct swi_rule){.cfa.place = swi_place(SWI_PLACE_VALUE, SWI_REG_SP, pushed)};
    rule->saved[SWI_REG_PC] = pushed ? swi_place(SWI_PLACE_MEMORY, SWI_BASE_CFA, -SWI_WORD)
                                     : swi_place(SWI_PLACE_VALUE, SWI_REG_RA, 0);
}

static enum swi_step need(const struct swi_walk *walk, unsigned reg)
{
    if (swi_regs_has(&walk->regs, reg))
        return SWI_STEP_DONE;
    if (reg == SWI_REG_FP)
        return SWI_STEP_NEEDS_FP;
    return reg == SWI_REG_RA ? SWI_STEP_NEEDS_LINK : SWI_STEP_NEEDS_OTHER;
}

/* `origin` is added to the address. For a place that is based on the CFA, it is the CFA. */
static enum swi_step evaluate(struct swi_walk *walk, struct swi_place place, uint64_t origin,
                              uint64_t *value)
{
    enum swi_step step = place.base == SWI_BASE_CFA ? SWI_STEP_DONE : need(walk, place.base);
    if (step != SWI_STEP_DONE)
        return step;
    *value = origin + (uint64_t)place.offset + (uint64_t)(place.vg_factor * walk->vg);
    if (place.base != SWI_BASE_CFA)
        *value += walk->regs.value[place.base];
    bool found = place.kind == SWI_PLACE_VALUE || swi_walk_read(walk, *value, value);
    return found ? SWI_STEP_DONE : SWI_STEP_STOPPED;
}

static enum swi_step evaluate_cfa(struct swi_walk *walk, const struct swi_formula *formula,
                                  uint64_t *cfa)
{
    enum swi_step step = formula->scale ? need(walk, formula->index) : SWI_STEP_DONE;
    if (step != SWI_STEP_DONE)
        return step;
    uint64_t scaled = formula->scale ? formula->scale * walk->regs.value[formula->index] : 0;
    step = evaluate(walk, formula->place, scaled, cfa);
    if (step == SWI_STEP_DONE)
        *cfa += (uint64_t)formula->addend;
    return step;
}

static enum swi_step evaluate_saved(struct swi_walk *walk, struct swi_place place, uint64_t cfa,
                                    uint64_t *value)
{
    if (place.kind < SWI_PLACE_VALUE)
        return swi_walk_stop(walk, SWI_UNWIND_NO_RULE);
    return evaluate(walk, place, place.base == SWI_BASE_CFA ? cfa : 0, value);
}

static void restore(struct swi_walk *walk, struct swi_place place, uint64_t cfa, unsigned reg,
                    struct swi_regs *caller)
{
    /* Tables go on naming a slot after the epilogue has popped it, and it was not copied. */
    bool popped = swi_place_is(place, SWI_PLACE_MEMORY, SWI_BASE_CFA) &&
                  cfa + (uint64_t)place.offset < swi_walk_sp(walk);
    uint64_t value;
    if (evaluate_saved(walk, place, cfa, &value) == SWI_STEP_DONE)
        swi_regs_set(caller, reg, value);
    else if ((place.kind == SWI_PLACE_SAME || popped) && swi_regs_has(&walk->regs, reg))
        swi_regs_set(caller, reg, walk->regs.value[reg]);
}

static bool makes_progress(const struct swi_walk *walk, const struct swi_rule *rule, uint64_t sp)
{
    if (rule->signal_frame || sp > swi_walk_sp(walk))
        return true;
    /* A leaf may hold its return address in a register, or be in the midst of a longjmp. */
    return walk->role == SWI_ROLE_INSTRUCTION &&
           ((sp == swi_walk_sp(walk) && rule->saved[SWI_REG_PC].kind == SWI_PLACE_VALUE) ||
            rule->saved[SWI_REG_SP].kind != SWI_PLACE_SAME);
}

enum swi_step swi_step_by_rule(struct swi_walk *walk, const struct swi_rule *rule)
{
    if (!walk->vg && swi_rule_reads_vg(rule))
        return SWI_STEP_NEEDS_VG;
    uint64_t cfa = 0;
    uint64_t pc = 0;
    enum swi_step step = evaluate_cfa(walk, &rule->cfa, &cfa);
    uint64_t sp = cfa;
    if (step == SWI_STEP_DONE && rule->saved[SWI_REG_SP].kind != SWI_PLACE_SAME)
        step = evaluate_saved(walk, rule->saved[SWI_REG_SP], cfa, &sp);
    if (step == SWI_STEP_DONE && !makes_progress(walk, rule, sp))
        step = swi_walk_stop(walk, SWI_UNWIND_BAD_FRAME);
    if (step == SWI_STEP_DONE)
        step = evaluate_saved(walk, rule->saved[SWI_REG_PC], cfa, &pc);
    if (step != SWI_STEP_DONE)
        return step;

    struct swi_regs caller = {0};
    for (unsigned reg = 0; reg < SWI_REG_PC; reg++)
        if (rule->signal_frame || (swi_convention.preserved >> reg & 1))
            restore(walk, rule->saved[reg], cfa, reg, &caller);
    swi_regs_set(&caller, SWI_REG_SP, sp);
    swi_regs_set(&caller, SWI_REG_PC, swi_strip_pointer_auth(pc));
    walk->changed_stack |= rule->signal_frame && sp - swi_walk_sp(walk) > MAX_SIGNAL_FRAME_BYTES;
    walk->role = rule->signal_frame ? SWI_ROLE_INSTRUCTION : SWI_ROLE_RETURN;
    walk->regs = caller;
    return SWI_STEP_DONE;
}

static enum swi_step step_by_summary(struct swi_walk *walk, const struct swi_site *site)
{
    bool has_fp = swi_regs_has(&walk->regs, SWI_REG_FP);
    if (site->kind == SWI_SITE_FP && !has_fp)
        return SWI_STEP_NEEDS_FP;
    uint64_t sp = swi_walk_sp(walk);
    uint64_t fp = walk->regs.value[SWI_REG_FP];
    uint64_t cfa = (site->kind == SWI_SITE_FP ? fp : sp) + (uint64_t)site->cfa_offset;
    uint64_t pc;
    if (cfa <= sp)
        return swi_walk_stop(walk, SWI_UNWIND_BAD_FRAME);
    if (!swi_walk_read(walk, cfa + (uint64_t)site->return_offset, &pc))
        return SWI_STEP_STOPPED;
    uint64_t fp_slot = cfa + (uint64_t)site->fp_offset;
    if (site->fp_offset && fp_slot >= sp)
        has_fp = swi_walk_read(walk, fp_slot, &fp);
    else if (site->fp_offset) /* saved in the red zone, or else popped already */
        has_fp |= read_copy(walk->snapshot, fp_slot, &fp);
    swi_walk_return_to(walk, pc, cfa);
    if (has_fp)
        swi_regs_set(&walk->regs, SWI_REG_FP, fp);
    return SWI_STEP_DONE;
}

enum swi_step swi_step(struct swi_walk *walk, const struct swi_site *site)
{
    bool is_new_thread = site->follows_clone && swi_regs_has(&walk->regs, SWI_REG_RESULT) &&
                         walk->regs.value[SWI_REG_RESULT] == 0;
    if (site->kind == SWI_SITE_ROOT || is_new_thread)
        return swi_walk_stop(walk, SWI_UNWIND_ROOT);
    if (site->kind <= SWI_SITE_FP && !walk->all_registers)
        return step_by_summary(walk, site);
    struct swi_rule rule;
    if (site->kind > SWI_SITE_COMPLEX || !swi_site_rule(walk->unwinder, site, &rule))
        return SWI_STEP_NEEDS_RULE;
    return swi_step_by_rule(walk, &rule);
}
