/* Unwinds the stack samples of many processes into a profile. A zeroed one is ready. One thread
 * with detached descriptors uses it at a time. */
#ifndef SWI_TRACE_STACKS_H
#define SWI_TRACE_STACKS_H

#include "perf/record.h"
#include "table/profile.h"
#include "trace/spaces.h"
#include "unwind/unwind.h"

/* An unwinder caches rules by pc, so it serves one address space at a time. */
struct swi_stack_unwinder {
    struct swi_unwinder *unwinder;
    uint64_t layout;
    uint64_t last_use;
};

struct swi_stack_taker {
    struct swi_spaces spaces;
    struct swi_stack_unwinder unwinders[8];
    uint64_t uses;
    struct swi_raw_frame frames[SWI_DEPTH_MAX + 1];
};

/* The stack's id in `profile`; 0 if it has none, or the profile has grown to its limit. */
uint32_t swi_take_stack(struct swi_stack_taker *taker, const struct swi_perf_sample *sample,
                        struct swi_profile *profile);

void swi_stack_taker_deinit(struct swi_stack_taker *taker);

/* The same stack, without names, in another profile. */
uint32_t swi_move_stack(struct swi_profile *to, const struct swi_profile *from, uint32_t stack);

#endif
