/* Frames of interpreted code in a profile, and the views that hide them or the interpreter's own.
 * Pure. */
#ifndef SWI_TABLE_SCRIPT_FRAMES_H
#define SWI_TABLE_SCRIPT_FRAMES_H

#include "table/profile.h"

#define SWI_PYTHON_MODULE "[python]"

struct swi_script_place {
    const char *module; /* the language, such as SWI_PYTHON_MODULE */
    const char *function;
    const char *file;
    uint32_t line; /* 0 if unknown */
};

/* Returns the id of a frame with SWI_FRAME_SCRIPT. Stored formats tell frames apart by pc, so it
 * gets one that is made from its place, in a range where no machine has code. */
uint32_t swi_profile_add_script_frame(struct swi_profile *profile, int pid,
                                      const struct swi_script_place *place);

static inline bool swi_frame_is_script(const struct swi_frame *frame)
{
    return frame->flags & SWI_FRAME_SCRIPT;
}

/* A profile that shares all with another but its list of stacks. Every id means the same in both.
 * Nothing may be added to either while the view lasts. */
struct swi_profile_view {
    struct swi_profile profile;
    SWI_VEC(struct swi_stack) stacks;
};

/* The profile for people: its stacks lack the frames with SWI_FRAME_VM. A crashed thread keeps
 * those that are nearer its leaf than any script frame, and a wait for the GIL keeps one. Returns
 * `profile` itself if it has no such frames, or memory is short. Deinit the view after either. */
const struct swi_profile *swi_fold_vm_frames(struct swi_profile_view *view,
                                             const struct swi_profile *profile);

void swi_profile_view_deinit(struct swi_profile_view *view);

/* The same, but where no stack of the record has such frames it makes no pass over the profile. */
const struct swi_profile *swi_fold_for_record(struct swi_profile_view *view,
                                              const struct swi_profile *profile,
                                              const struct swi_fault_record *record);

/* Takes the script frames out of all stacks for good, and leaves nothing to fold. Afterwards no
 * stack may be added. Returns 0 or -ENOMEM. */
int swi_drop_script_frames(struct swi_profile *profile);

#endif
