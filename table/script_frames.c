/* Frames of interpreted code in a profile, and the views that hide them or the interpreter's own.
 */
#include "table/script_frames.h"

#include <errno.h>
#include <string.h>

/* Below 2^63, for readers that take a pc as a signed number. */
#define SCRIPT_PC_FIRST (UINT64_C(7) << 60)
#define SCRIPT_PC_MASK ((UINT64_C(1) << 60) - 1)

static uint64_t pc_of(const struct swi_script_place *place)
{
    uint64_t hash = swi_hash_bytes(place->function, strlen(place->function));
    hash = swi_hash_mix(swi_hash_mix(hash, 1), swi_hash_bytes(place->file, strlen(place->file)));
    return SCRIPT_PC_FIRST | (swi_hash_mix(hash, place->line) & SCRIPT_PC_MASK);
}

uint32_t swi_profile_add_script_frame(struct swi_profile *profile, int pid,
                                      const struct swi_script_place *place)
{
    const struct swi_module module = {.start = SCRIPT_PC_FIRST,
                                      .end = SCRIPT_PC_FIRST | SCRIPT_PC_MASK,
                                      .path = swi_profile_add_string(profile, place->module),
                                      .pid = pid};
    struct swi_frame frame = {.pc = pc_of(place), .flags = SWI_FRAME_SCRIPT, .line = place->line};
    frame.module = swi_profile_add_module(profile, &module);
    frame.name = swi_profile_add_string(profile, *place->function ? place->function : "[no name]");
    frame.file = swi_profile_add_string(profile, place->file);
    return swi_profile_add_frame(profile, &frame);
}

static bool any_frame_has(const struct swi_profile *profile, unsigned flag)
{
    for (size_t id = 1; id < profile->frames.count; id++)
        if (profile->frames.at[id].flags & flag)
            return true;
    return false;
}

static unsigned leaf_flags(const struct swi_profile *profile, uint32_t stack)
{
    return profile->frames.at[profile->stacks.at[stack].frame].flags;
}

/* A part of the interpreter that this build has made a library of, as Debian's does of _asyncio.
 * Its frames say something only at a stack's leaf. */
static bool is_standard_extension(const struct swi_profile *profile, uint32_t frame)
{
    const struct swi_module *module = &profile->modules.at[profile->frames.at[frame].module];
    return strstr(swi_profile_string(profile, module->path), "/lib-dynload/") != NULL;
}

/* A stack whose leaf is hidden becomes a copy of its caller, so ids keep their meaning. The root
 * always shows, so that no stack is empty, and so does the leaf of an entry of `to` that has a
 * depth already. */
static void hide_frames(const struct swi_profile *profile, unsigned flag, struct swi_stack *to)
{
    for (uint32_t id = 1; id < profile->stacks.count; id++) {
        struct swi_stack stack = profile->stacks.at[id];
        bool hidden = stack.caller && !to[id].depth && leaf_flags(profile, id) & flag;
        while (flag == SWI_FRAME_VM && leaf_flags(profile, id) & SWI_FRAME_SCRIPT &&
               to[stack.caller].caller && is_standard_extension(profile, to[stack.caller].frame))
            stack.caller = to[stack.caller].caller;
        stack.depth = to[stack.caller].depth + 1;
        to[id] = hidden ? to[stack.caller] : stack;
    }
}

static void keep_crash_sites(const struct swi_profile *profile, struct swi_stack *to)
{
    const struct swi_faults *faults = &profile->faults;
    for (size_t i = 0; i < faults->records.count; i++) {
        const struct swi_fault_record *record = &faults->records.at[i];
        for (SWI_EACH_ROW(thread, &faults->threads, record->threads)) {
            bool crashed = record->kind == SWI_FAULT_CRASH && thread->tid == record->tid;
            for (uint32_t id = crashed ? thread->stack : 0;
                 id && !to[id].depth && !(leaf_flags(profile, id) & SWI_FRAME_SCRIPT);
                 id = profile->stacks.at[id].caller)
                to[id].depth = 1;
        }
    }
}

/* The frame that waits for the GIL stays: it tells that wait from one of its caller's own. */
static void keep_gil_waits(const struct swi_profile *profile, struct swi_stack *to)
{
    for (uint32_t id = 1; id < profile->stacks.count; id++) {
        const struct swi_stack *stack = &profile->stacks.at[id];
        const char *name = swi_profile_string(profile, profile->frames.at[stack->frame].name);
        if (leaf_flags(profile, stack->caller) & SWI_FRAME_VM &&
            strstr(name, "pthread_cond_timedwait"))
            to[stack->caller].depth = 1;
    }
}

const struct swi_profile *swi_fold_vm_frames(struct swi_profile_view *view,
                                             const struct swi_profile *profile)
{
    *view = (struct swi_profile_view){0};
    if (!any_frame_has(profile, SWI_FRAME_VM) ||
        !swi_vec_grow(&view->stacks, profile->stacks.count))
        return profile;
    keep_crash_sites(profile, view->stacks.at);
    keep_gil_waits(profile, view->stacks.at);
    hide_frames(profile, SWI_FRAME_VM, view->stacks.at);
    view->profile = *profile;
    view->profile.stacks.at = view->stacks.at;
    return &view->profile;
}

void swi_profile_view_deinit(struct swi_profile_view *view)
{
    swi_vec_deinit(&view->stacks);
}

static bool goes_through_vm(const struct swi_profile *profile, uint32_t stack)
{
    while (stack && !(leaf_flags(profile, stack) & SWI_FRAME_VM))
        stack = profile->stacks.at[stack].caller;
    return stack != 0;
}

static bool has_vm_frames(const struct swi_profile *profile, const struct swi_fault_record *record)
{
    for (SWI_EACH_ROW(thread, &profile->faults.threads, record->threads))
        if (goes_through_vm(profile, thread->stack))
            return true;
    for (SWI_EACH_ROW(share, &profile->faults.shares, record->shares))
        if (goes_through_vm(profile, share->stack))
            return true;
    return false;
}

const struct swi_profile *swi_fold_for_record(struct swi_profile_view *view,
                                              const struct swi_profile *profile,
                                              const struct swi_fault_record *record)
{
    *view = (struct swi_profile_view){0};
    return has_vm_frames(profile, record) ? swi_fold_vm_frames(view, profile) : profile;
}

int swi_drop_script_frames(struct swi_profile *profile)
{
    SWI_VEC(struct swi_stack) stacks = {0};
    if (!swi_vec_grow(&stacks, profile->stacks.count))
        return -ENOMEM;
    hide_frames(profile, SWI_FRAME_SCRIPT, stacks.at);
    memcpy(profile->stacks.at, stacks.at, stacks.count * sizeof *stacks.at);
    swi_vec_deinit(&stacks);
    for (size_t id = 1; id < profile->frames.count; id++)
        profile->frames.at[id].flags &= (uint16_t)~SWI_FRAME_VM;
    return 0;
}
