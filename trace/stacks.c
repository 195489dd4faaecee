/* Turns stack samples into stacks of a profile. */
#include "trace/stacks.h"

enum { MAX_STACK_NODES = 1 << 20 };

static struct swi_unwinder *unwinder_for(struct swi_stack_taker *taker, uint64_t layout)
{
    struct swi_stack_unwinder *chosen = taker->unwinders;
    for (size_t i = 1; i < SWI_COUNT_OF(taker->unwinders) && chosen->layout != layout; i++) {
        struct swi_stack_unwinder *other = &taker->unwinders[i];
        if (other->layout == layout || other->last_use < chosen->last_use)
            chosen = other;
    }
    if (!chosen->unwinder && swi_unwinder_create(SWI_INTERPRETER_BUILTIN, &chosen->unwinder))
        return NULL;
    if (chosen->layout && chosen->layout != layout)
        swi_unwinder_flush(chosen->unwinder);
    chosen->layout = layout;
    chosen->last_use = ++taker->uses;
    return chosen->unwinder;
}

static uint32_t add_module(struct swi_profile *profile, int pid, const struct swi_code_range *range)
{
    const struct swi_module module = {
        .start = range->start,
        .end = range->end,
        .bias = range->bias,
        .file_offset = range->offset,
        .path = swi_profile_add_string(profile, range->image->path),
        .build_id = swi_profile_add_string(profile, range->image->build_id),
        .pid = pid,
    };
    return swi_profile_add_module(profile, &module);
}

static uint32_t add_frames(struct swi_profile *profile, struct swi_code_space *space,
                           const struct swi_raw_frame *frames, size_t count)
{
    uint32_t stack = 0;
    const struct swi_code_range *previous = NULL;
    uint32_t module = 0;
    for (size_t i = count; i-- > 0;) {
        /* The leaf's pc follows the system call instruction, as a return address its call. */
        bool follows = !i || frames[i].flags & SWI_FRAME_RETURN;
        const struct swi_code_range *range = swi_code_space_find(space, frames[i].pc - follows);
        if (range != previous)
            module = range ? add_module(profile, space->pid, range) : 0;
        previous = range;
        const struct swi_frame frame = {.pc = frames[i].pc,
                                        .module = module,
                                        .flags =
                                            follows ? SWI_FRAME_RETURN : (uint16_t)frames[i].flags};
        stack = swi_profile_add_stack(profile, stack, swi_profile_add_frame(profile, &frame));
    }
    return profile->out_of_memory ? 0 : stack;
}

uint32_t swi_take_stack(struct swi_stack_taker *taker, const struct swi_perf_sample *sample,
                        struct swi_profile *profile)
{
    if (sample->regs_abi != PERF_SAMPLE_REGS_ABI_64 || profile->stacks.count > MAX_STACK_NODES)
        return 0;
    struct swi_code_space *space = swi_spaces_get(&taker->spaces, sample->pid, sample->tid);
    struct swi_unwinder *unwinder = space ? unwinder_for(taker, space->layout) : NULL;
    if (!unwinder)
        return 0;
    struct swi_snapshot snapshot = {
        .stack = sample->stack, .stack_size = sample->stack_size, .after_syscall = true};
    swi_regs_from_perf(&snapshot.regs, SWI_PERF_REGS_MASK, sample->regs);
    snapshot.stack_start = snapshot.regs.value[SWI_REG_SP];
    const struct swi_code_view view = swi_code_space_view(space);
    const struct swi_frame_buffer buffer = {taker->frames, SWI_DEPTH_MAX, NULL};
    return add_frames(profile, space, buffer.frames,
                      swi_unwind(unwinder, &view, &snapshot, buffer).count);
}

void swi_stack_taker_deinit(struct swi_stack_taker *taker)
{
    for (size_t i = 0; i < SWI_COUNT_OF(taker->unwinders); i++)
        swi_unwinder_destroy(taker->unwinders[i].unwinder);
    swi_spaces_deinit(&taker->spaces);
}

uint32_t swi_move_stack(struct swi_profile *to, const struct swi_profile *from, uint32_t stack)
{
    uint32_t frames[SWI_DEPTH_MAX + 1];
    size_t count = 0;
    for (; stack && count < SWI_COUNT_OF(frames); stack = from->stacks.at[stack].caller)
        frames[count++] = from->stacks.at[stack].frame;
    uint32_t moved = 0;
    while (count-- > 0)
        moved = swi_profile_add_stack(to, moved, swi_profile_copy_frame(to, from, frames[count]));
    return to->out_of_memory ? 0 : moved;
}
