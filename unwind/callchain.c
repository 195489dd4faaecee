/* Carries on with the kernel's callchain where the copy of the stack ends.
 *
 * The kernel follows frame pointers blindly. Its chain is right only from a frame that we have
 * found ourselves, and only while each function keeps a frame record. */
#include "unwind/recover/recover.h"

#include <linux/perf_event.h>

/* The entries between the user marker and the next marker; all of them if there is no marker. */
static struct swi_cursor user_entries(const struct swi_snapshot *snapshot)
{
    struct swi_cursor all = swi_cursor(snapshot->callchain, snapshot->callchain_count * SWI_WORD);
    size_t start = 0;
    size_t end = 0;
    for (bool is_user = true; swi_cursor_left(&all);) {
        uint64_t entry = swi_take_u64(&all);
        if (entry < (uint64_t)PERF_CONTEXT_MAX) {
            end = is_user ? all.offset : end;
            continue;
        }
        if (end > start)
            break;
        is_user = entry == (uint64_t)PERF_CONTEXT_USER;
        start = end = all.offset;
    }
    return swi_cursor(all.start + start, end - start);
}

static uint64_t take_pc(struct swi_callchain *chain)
{
    return swi_strip_pointer_auth(swi_take_u64(&chain->rest));
}

bool swi_callchain_join(struct swi_walk *walk, struct swi_callchain *chain)
{
    const struct swi_regs *leaf = &walk->snapshot->regs;
    const struct swi_site *site = &chain->site;
    uint64_t goal = walk->regs.value[SWI_REG_FP];
    if (!walk->snapshot->callchain || !swi_regs_has(leaf, SWI_REG_FP) ||
        !swi_regs_has(&walk->regs, SWI_REG_FP) || goal < swi_walk_sp(walk) ||
        !swi_site_find(walk->unwinder, swi_walk_pc(walk), walk->role, &chain->site))
        return false;
    if (site->kind == SWI_SITE_SP &&
        goal != swi_walk_sp(walk) + (uint64_t)((int64_t)site->cfa_offset + site->fp_offset))
        return false;
    chain->rest = user_entries(walk->snapshot);
    if (take_pc(chain) != leaf->value[SWI_REG_PC])
        return false;
    /* Retrace the kernel's steps through the copy, to learn which entry comes next. */
    for (uint64_t fp = leaf->value[SWI_REG_FP]; fp != goal;) {
        uint64_t pc;
        if (!swi_walk_read(walk, fp + SWI_WORD, &pc) || !swi_walk_read(walk, fp, &fp) ||
            take_pc(chain) != swi_strip_pointer_auth(pc) || chain->rest.failed)
            return false;
    }
    return true;
}

bool swi_callchain_next(struct swi_walk *walk, struct swi_callchain *chain)
{
    struct swi_site caller;
    uint64_t callee = swi_site_instruction(chain->site.pc, chain->site.role);
    if (!swi_keeps_frame_record(&chain->site) ||
        !swi_is_return_address(walk, take_pc(chain), &caller))
        return false;
    enum swi_link link = swi_link_between(walk->unwinder, &caller, callee);
    /* Out of code without a rule, there is no stack left in which to look for skipped frames. */
    bool needs_proof =
        chain->site.kind == SWI_SITE_NO_RULE && (caller.tabled || caller.kind == SWI_SITE_ROOT);
    if (link < (needs_proof ? SWI_LINK_PROVEN : SWI_LINK_POSSIBLE))
        return false;
    chain->site = caller;
    return true;
}
