/* Recovers the caller of a leaf whose return address is only in the link register, which /proc does
 * not give. The caller's own return address is on the stack, and the call before that names the
 * caller, whose code shows where it calls the leaf. */
#include "unwind/recover/frame_size.h"
#include "unwind/recover/recover.h"
#include "unwind/recover/search.h"

enum {
    MAX_CALLER_FRAME_BYTES = 128 << 10,
    MAX_CALLERS = 64,
    MAX_CALL_SITES = 64,
    MAX_LOCALS_BYTES = 1024, /* above a return address, in a frame of unknown size */
};

/* A call, and how far above sp its function's return address is saved meanwhile. */
struct call {
    uint64_t pc;
    int64_t depth;
};

struct calls {
    size_t count;
    struct call at[MAX_CALL_SITES];
};

static bool visit_for_calls(void *context, const struct swi_path *path,
                            struct swi_instruction *instruction)
{
    struct calls *calls = context;
    if (instruction->flow == SWI_FLOW_CALL && (instruction->target || instruction->slot) &&
        path->link.home.kind == SWI_PLACE_MEMORY)
        calls->at[calls->count++] = (struct call){
            path->pc + instruction->size, (int64_t)path->link.home.offset - path->sp.offset};
    return calls->count < MAX_CALL_SITES;
}

/* Where the function at `entry` first calls the leaf; pc is 0 if it does not. */
static struct call find_call(struct swi_unwinder *unwinder, uint64_t entry, uint64_t leaf)
{
    struct calls calls = {0};
    swi_explore(&unwinder->explorer, &unwinder->code.view, entry, SWI_FUNCTION_BUDGET,
                visit_for_calls, &calls);
    for (size_t i = 0; i < calls.count; i++) {
        struct swi_site caller;
        if (swi_site_find(unwinder, calls.at[i].pc, SWI_ROLE_RETURN, &caller) &&
            swi_link_between(unwinder, &caller, leaf) == SWI_LINK_PROVEN)
            return calls.at[i];
    }
    return (struct call){0};
}

static void offer_named_caller(struct swi_search *search, const struct swi_site *outer, uint64_t sp,
                               uint64_t slot)
{
    struct swi_unwinder *unwinder = search->walk->unwinder;
    uint64_t leaf = search->site->pc;
    struct call call;
    if (!SWI_RECALL(&unwinder->cache, leaf, SWI_ASK_CALL_OF_LEAF | outer->pc, &call)) {
        uint64_t entry = swi_call_target(unwinder, outer->pc);
        call = entry ? find_call(unwinder, entry, leaf) : (struct call){0};
        SWI_REMEMBER(&unwinder->cache, leaf, SWI_ASK_CALL_OF_LEAF | outer->pc, &call);
    }
    if (call.pc &&
        ((int64_t)(slot - sp) == call.depth || swi_frame_size_at(unwinder, call.pc - 1).slack))
        swi_search_offer_register(search, SWI_REG_RA, call.pc);
}

static bool offer_after_gap(struct swi_search *search, uint64_t pc, uint64_t sp, uint64_t fp)
{
    struct swi_walk guess = *search->walk;
    swi_walk_return_to(&guess, pc, sp);
    if (fp)
        swi_regs_set(&guess.regs, SWI_REG_FP, fp);
    guess.left_gap = true;
    return swi_search_offer(search, &guess);
}

/* A call through a pointer names nothing, so the size of the frame that it made is unknown. The
 * frame pointer saved in it tells where it ends; without one, each size is tried. */
static void offer_gap(struct swi_search *search, const struct swi_site *outer, uint64_t sp,
                      uint64_t slot)
{
    if (outer->kind > SWI_SITE_FP ||
        swi_link_between(search->walk->unwinder, outer, search->site->pc) != SWI_LINK_POSSIBLE)
        return;
    uint64_t fp;
    if (!swi_keeps_frame_record(outer)) {
        uint64_t end = (slot | (SWI_STACK_ALIGNMENT - 1)) + 1;
        while (end - slot < MAX_LOCALS_BYTES && !offer_after_gap(search, outer->pc, end, 0))
            end += SWI_STACK_ALIGNMENT;
    } else if (slot > sp && swi_search_read(search, slot - SWI_WORD, &fp)) {
        uint64_t end = outer->kind == SWI_SITE_FP
                           ? slot + SWI_WORD
                           : fp - (uint64_t)((int64_t)outer->cfa_offset + outer->fp_offset);
        if (end > slot && end - slot <= MAX_CALLER_FRAME_BYTES)
            offer_after_gap(search, outer->pc, end, fp);
    }
    /* gcc puts a frame's record at its very bottom, where no dead one is likely to lie. */
    if (search->found && slot == sp + SWI_WORD)
        search->top = slot;
}

/* Visits the return addresses from `sp` upwards, each with the slot that holds it. */
static void each_outer_return(struct swi_search *search, uint64_t sp,
                              void (*offer)(struct swi_search *search, const struct swi_site *outer,
                                            uint64_t sp, uint64_t slot))
{
    uint64_t word;
    int left = MAX_CALLERS;
    for (uint64_t slot = sp;
         left && slot - sp < MAX_CALLER_FRAME_BYTES && swi_search_read(search, slot, &word);
         slot += SWI_WORD) {
        struct swi_site outer;
        if (swi_is_return_address(search->walk, word, &outer)) {
            offer(search, &outer, sp, slot);
            left--;
        }
    }
}

enum swi_step swi_recover_link(struct swi_walk *walk, const struct swi_site *site)
{
    struct swi_walk above = *walk;
    swi_regs_set(&above.regs, SWI_REG_RA, 0);
    if (walk->role != SWI_ROLE_INSTRUCTION || swi_step(&above, site) != SWI_STEP_DONE)
        return SWI_STEP_NEEDS_LINK;
    struct swi_search search;
    swi_search_init(&search, walk, site);
    each_outer_return(&search, swi_walk_sp(&above), offer_named_caller);
    if (!search.found)
        each_outer_return(&search, swi_walk_sp(&above), offer_gap);
    return swi_search_conclude(&search);
}
