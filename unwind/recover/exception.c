/* Steps out of libgcc's functions that deliver an exception.
 *
 * Such a function goes to a handler by overwriting its own saved registers, and then its return
 * address, with those of the frame that has the handler. Its table does not show when. */
#include "unwind/recover/frame_size.h"
#include "unwind/recover/recover.h"
#include "unwind/recover/search.h"

static bool offer_handler(struct swi_search *search, struct swi_walk guess, uint64_t sp)
{
    swi_regs_set(&guess.regs, SWI_REG_SP, sp);
    guess.left_gap = true;
    return swi_search_offer(search, &guess);
}

/* Takes `target` for the handler's frame, with all its registers but sp, and offers the places
 * further up where that frame may lie. Returns whether any is a candidate. */
static bool offer_handlers(struct swi_search *search, const struct swi_walk *target,
                           const struct swi_site *site)
{
    uint64_t sp = swi_walk_sp(target);
    uint64_t fp = swi_regs_has(&target->regs, SWI_REG_FP) ? target->regs.value[SWI_REG_FP] : 0;
    if (site->kind == SWI_SITE_FP)
        return fp != sp + swi_frame_size_at(target->unwinder, site->pc - 1).least &&
               offer_handler(search, *target, sp);
    if (!swi_convention.pushed_bytes) {
        uint64_t handler_sp = fp - (uint64_t)((int64_t)site->cfa_offset + site->fp_offset);
        return fp && swi_keeps_frame_record(site) && handler_sp > sp &&
               offer_handler(search, *target, handler_sp);
    }
    bool any = false;
    for (uint64_t word; swi_search_read(search, sp, &word); sp += SWI_WORD)
        any |= word == site->pc && offer_handler(search, *target, sp + SWI_WORD);
    return any;
}

/* In its last instructions the table gives the handler's address as the return address. */
static bool is_leaving(struct swi_walk *walk, const struct swi_site *site)
{
    struct swi_rule rule;
    return walk->role == SWI_ROLE_INSTRUCTION && swi_site_rule(walk->unwinder, site, &rule) &&
           rule.saved[SWI_REG_FP].kind != SWI_PLACE_MEMORY;
}

static enum swi_step search_for_caller(struct swi_walk *walk, const struct swi_site *site,
                                       const struct swi_walk *plain, const struct swi_walk *target,
                                       const struct swi_site *caller)
{
    struct swi_search search;
    swi_search_init(&search, walk, site);
    swi_search_offer(&search, plain);
    if (offer_handlers(&search, target, caller))
        search.differ = true;
    enum swi_step step = swi_search_conclude(&search);
    if (step == SWI_STEP_STOPPED && walk->stop == SWI_UNWIND_NO_RULE)
        walk->stop = SWI_UNWIND_BAD_FRAME;
    return step;
}

enum swi_step swi_step_out_of_delivery(struct swi_walk *walk, const struct swi_site *site)
{
    struct swi_walk target = *walk;
    struct swi_site caller;
    enum swi_step step = swi_step(&target, site);
    if (step != SWI_STEP_DONE)
        return step == SWI_STEP_STOPPED ? swi_walk_stop(walk, target.stop) : step;
    if (is_leaving(walk, site) || !swi_is_return_address(walk, swi_walk_pc(&target), &caller))
        return swi_walk_stop(walk, SWI_UNWIND_BAD_FRAME);
    /* The return address may be the true one while the registers are the handler's already. */
    struct swi_walk plain = target;
    swi_walk_return_to(&plain, caller.pc, swi_walk_sp(&target));
    uint64_t callee = swi_site_instruction(site->pc, walk->role);
    if (swi_link_between(walk->unwinder, &caller, callee) != SWI_LINK_PROVEN)
        return search_for_caller(walk, site, &plain, &target, &caller);
    *walk = plain;
    return SWI_STEP_DONE;
}
