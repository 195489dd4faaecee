/* The walk from leaf to root: a tight loop over cached sites, and the slow way for all else. */
#include "unwind/unwind.h"

#include "base/map.h"
#include "unwind/recover/recover.h"

#include <elf.h>

struct output {
    struct swi_raw_frame *frames;
    uint64_t *sps;
    size_t capacity;
    size_t count;
    uint64_t last_sp;
    enum swi_cut lack; /* what was missing, if the walk stops for want of a rule */
};

int swi_unwinder_create(enum swi_interpreter_kind kind, struct swi_unwinder **out)
{
    struct swi_unwinder *unwinder = swi_map(sizeof *unwinder, "stackwatch unwinder");
    if (!unwinder)
        return -ENOMEM;
    unwinder->uses_libunwind = kind == SWI_INTERPRETER_LIBUNWIND;
    swi_cache_init(&unwinder->cache);
    *out = unwinder;
    return 0;
}

void swi_unwinder_destroy(struct swi_unwinder *unwinder)
{
    if (!unwinder)
        return;
    swi_ehframe_index_deinit(&unwinder->index);
    swi_unmap(unwinder, sizeof *unwinder);
}

void swi_unwinder_flush(struct swi_unwinder *unwinder)
{
    swi_cache_clear(&unwinder->cache);
    swi_ehframe_index_deinit(&unwinder->index);
}

struct swi_unwind_counters swi_unwinder_counters(const struct swi_unwinder *unwinder)
{
    return unwinder->counters;
}

static inline uint64_t load_word(const char *stack, uint64_t offset)
{
    uint64_t value;
    memcpy(&value, stack + offset, sizeof value);
    return value;
}

/* Takes all frames ahead that are cached, plain, and wholly in the copy. Nearly every frame goes
 * through here, so it does what swi_step() would, with the registers in registers. sp and the CFA
 * are offsets in the copy. */
static void take_plain_frames(struct swi_walk *walk, struct output *out)
{
    struct swi_cache *cache = &walk->unwinder->cache;
    const char *stack = walk->snapshot->stack;
    const uint64_t start = walk->snapshot->stack_start;
    const uint64_t size = walk->snapshot->stack_size;
    uint64_t sp = swi_walk_sp(walk) - start;
    uint64_t pc = swi_walk_pc(walk);
    uint64_t fp = walk->regs.value[SWI_REG_FP];
    uint64_t last_sp = 0;
    bool has_fp = swi_regs_has(&walk->regs, SWI_REG_FP);
    struct swi_raw_frame *const first = out->frames + out->count;
    struct swi_raw_frame *const end = out->frames + out->capacity;
    struct swi_raw_frame *frame = first;
    for (size_t entry = 0; frame < end; frame++) {
        const struct swi_site *site = swi_cache_find_caller(cache, pc, &entry);
        if (!site || site->kind > (has_fp ? SWI_SITE_FP : SWI_SITE_SP))
            break;
        uint64_t cfa = (site->kind == SWI_SITE_SP ? sp : fp - start) + (uint64_t)site->cfa_offset;
        uint64_t pc_slot = cfa + (uint64_t)site->return_offset;
        uint64_t fp_slot = cfa + (uint64_t)site->fp_offset;
        if (cfa <= sp || cfa > size || pc_slot > cfa || fp_slot > cfa)
            break;
        *frame = (struct swi_raw_frame){pc, site->module, SWI_FRAME_RETURN};
        if (out->sps)
            out->sps[frame - out->frames] = start + sp;
        if (site->fp_offset) {
            fp = load_word(stack, fp_slot);
            has_fp = true;
        }
        pc = swi_strip_pointer_auth(load_word(stack, pc_slot));
        last_sp = sp;
        sp = cfa;
    }
    if (frame == first)
        return;
    out->count += (size_t)(frame - first);
    out->last_sp = start + last_sp;
    walk->unwinder->counters.cache_hits += (size_t)(frame - first);
    swi_walk_return_to(walk, pc, start + sp);
    if (has_fp)
        swi_regs_set(&walk->regs, SWI_REG_FP, fp);
}

static void append(struct output *out, struct swi_raw_frame frame, uint64_t sp)
{
    if (out->sps)
        out->sps[out->count] = sp;
    out->frames[out->count++] = frame;
}

static bool emit(struct swi_walk *walk, struct output *out, struct swi_raw_frame frame)
{
    if (out->count == out->capacity) {
        walk->stop = SWI_UNWIND_TOO_DEEP;
        return false;
    }
    append(out, frame, swi_pc_is_mark(frame.pc) ? 0 : swi_walk_sp(walk));
    if (!walk->changed_stack)
        out->last_sp = swi_walk_sp(walk);
    return true;
}

/* A call through a null or wild pointer faults before the callee has done anything. A sample
 * cannot stand there, so this is for crashes and for frames that a signal interrupted. */
static enum swi_step take_frame_outside_code(struct swi_walk *walk, struct output *out)
{
    uint64_t pc = swi_walk_pc(walk);
    if (walk->role == SWI_ROLE_RETURN) {
        /* With a link register, the ABI ends the chain of frames with a record of zeros. */
        bool is_end = !swi_convention.pushed_bytes && pc == 0 &&
                      swi_regs_has(&walk->regs, SWI_REG_FP) && walk->regs.value[SWI_REG_FP] == 0;
        return swi_walk_stop(walk, is_end ? SWI_UNWIND_ROOT : SWI_UNWIND_BAD_FRAME);
    }
    if (!out->count && !walk->snapshot->live_stack)
        return swi_walk_stop(walk, SWI_UNWIND_BAD_FRAME);
    if (!emit(walk, out, (struct swi_raw_frame){.pc = swi_pc_is_mark(pc) ? 0 : pc}))
        return SWI_STEP_STOPPED;
    struct swi_rule rule;
    swi_rule_at_entry(&rule);
    return swi_step_by_rule(walk, &rule);
}

static enum swi_step take_frame(struct swi_walk *walk, struct output *out)
{
    struct swi_site site;
    if (!swi_site_find(walk->unwinder, swi_walk_pc(walk), walk->role, &site))
        return take_frame_outside_code(walk, out);
    if (site.kind == SWI_SITE_NOT_CALL)
        return swi_walk_stop(walk, SWI_UNWIND_BAD_FRAME);
    if (!emit(walk, out, (struct swi_raw_frame){site.pc, site.module, site.frame_flags}))
        return SWI_STEP_STOPPED;
    walk->left_gap = false;
    enum swi_step step = swi_step_or_recover(walk, &site);
    out->lack =
        site.kind == SWI_SITE_NO_RULE && !site.tabled ? SWI_CUT_NO_TABLE : SWI_CUT_NO_REGISTER;
    if (walk->left_gap && !emit(walk, out, (struct swi_raw_frame){.pc = SWI_MARK_GAP}))
        return SWI_STEP_STOPPED;
    return step;
}

static enum swi_step walk_from_leaf(struct swi_walk *walk, struct output *out)
{
    walk->regs = walk->snapshot->regs;
    walk->role = SWI_ROLE_INSTRUCTION;
    walk->changed_stack = false;
    walk->vg = 0;
    out->count = 0;
    enum swi_step step;
    while ((step = take_frame(walk, out)) == SWI_STEP_DONE)
        if (walk->role == SWI_ROLE_RETURN && !walk->all_registers)
            take_plain_frames(walk, out);
    return step;
}

static enum swi_unwind_stop take_callchain(struct swi_walk *walk, struct output *out)
{
    struct swi_callchain chain;
    const struct swi_site *site = &chain.site;
    if (!swi_callchain_join(walk, &chain))
        return SWI_UNWIND_COPY_ENDED;
    while (swi_callchain_next(walk, &chain)) {
        if (out->count == out->capacity)
            return SWI_UNWIND_TOO_DEEP;
        append(out, (struct swi_raw_frame){site->pc, site->module, site->frame_flags}, 0);
        walk->unwinder->counters.frames_by_callchain++;
    }
    return site->kind == SWI_SITE_ROOT ? SWI_UNWIND_ROOT : SWI_UNWIND_COPY_ENDED;
}

static enum swi_unwind_stop walk_stack(struct swi_unwinder *unwinder,
                                       const struct swi_snapshot *snapshot, struct output *out)
{
    unwinder->trial_steps_left = SWI_TRIAL_STEPS;
    if (snapshot->live_stack)
        swi_blocks_init(&unwinder->live_stack, *snapshot->live_stack);
    struct swi_walk walk;
    walk.unwinder = unwinder;
    walk.snapshot = snapshot;
    walk.all_registers = false;
    walk.trial_nesting = 0;
    enum swi_step step = walk_from_leaf(&walk, out);
    if (step == SWI_STEP_NEEDS_OTHER) {
        walk.all_registers = true;
        step = walk_from_leaf(&walk, out);
    }
    if (walk.changed_stack && !snapshot->live_stack)
        out->lack = SWI_CUT_OTHER_STACK;
    enum swi_unwind_stop stop = step == SWI_STEP_STOPPED ? walk.stop : SWI_UNWIND_NO_RULE;
    return stop == SWI_UNWIND_COPY_ENDED ? take_callchain(&walk, out) : stop;
}

static enum swi_unwind_stop walk_copy_first(struct swi_unwinder *unwinder,
                                            const struct swi_snapshot *snapshot, struct output *out)
{
    struct swi_snapshot copy = *snapshot;
    copy.live_stack = NULL;
    enum swi_unwind_stop stop = walk_stack(unwinder, &copy, out);
    if (stop == SWI_UNWIND_ROOT || stop == SWI_UNWIND_TOO_DEEP)
        return stop;
    stop = walk_stack(unwinder, snapshot, out);
    return snapshot->stood_still(snapshot->thread) ? stop : walk_stack(unwinder, &copy, out);
}

/* After a call that does not return, such as rt_sigreturn, the function may simply end. */
static enum swi_unwind_stop walk_from_syscall(struct swi_unwinder *unwinder,
                                              struct swi_snapshot snapshot, struct output *out)
{
    enum { SYSCALL_BYTES = SWI_ELF_MACHINE == EM_X86_64 ? 2 : 4 };
    snapshot.regs.value[SWI_REG_PC] -= SYSCALL_BYTES;
    enum swi_unwind_stop stop = walk_stack(unwinder, &snapshot, out);
    out->frames[0].pc += SYSCALL_BYTES;
    return stop;
}

static enum swi_cut reason_for(enum swi_unwind_stop stop, const struct output *out)
{
    switch (stop) {
    case SWI_UNWIND_ROOT:
        return SWI_CUT_UNKNOWN;
    case SWI_UNWIND_TOO_DEEP:
        return SWI_CUT_TOO_DEEP;
    case SWI_UNWIND_COPY_ENDED:
        return SWI_CUT_COPY_ENDED;
    case SWI_UNWIND_NO_RULE:
        return out->lack;
    default:
        return SWI_CUT_BAD_FRAME;
    }
}

struct swi_unwind_result swi_unwind(struct swi_unwinder *unwinder, const struct swi_code_view *code,
                                    const struct swi_snapshot *snapshot,
                                    struct swi_frame_buffer buffer)
{
    if (!swi_regs_has(&snapshot->regs, SWI_REG_SP) || !swi_regs_has(&snapshot->regs, SWI_REG_PC))
        return (struct swi_unwind_result){.stop = SWI_UNWIND_BAD_FRAME};
    unwinder->view = code;
    swi_blocks_init(&unwinder->code, code->memory);
    struct output out = {
        buffer.frames,   buffer.sps, buffer.depth, 0, snapshot->regs.value[SWI_REG_SP],
        SWI_CUT_NO_TABLE};
    enum swi_unwind_stop stop = snapshot->stood_still ? walk_copy_first(unwinder, snapshot, &out)
                                                      : walk_stack(unwinder, snapshot, &out);
    if (snapshot->after_syscall && out.count == 1 && stop != SWI_UNWIND_ROOT)
        stop = walk_from_syscall(unwinder, *snapshot, &out);
    enum swi_cut cut = reason_for(stop, &out);
    if (out.count && stop != SWI_UNWIND_ROOT)
        append(&out, swi_cut_frame(cut), 0);
    return (struct swi_unwind_result){out.count, stop, out.last_sp, cut};
}
