/* What the code says about a guessed frame: whether a word can be a return address, whether its
 * call can have led to the frame below it, and how large that frame is. */
#ifndef SWI_UNWIND_RECOVER_CALLS_H
#define SWI_UNWIND_RECOVER_CALLS_H

#include "unwind/walk.h"

enum swi_link {
    SWI_LINK_IMPOSSIBLE,
    SWI_LINK_POSSIBLE, /* a call or a jump on the way is indirect */
    SWI_LINK_PROVEN,
};

/* Whether the call before `caller` leads to the function that holds the instruction `callee`,
 * directly or through PLT stubs and tail calls. */
enum swi_link swi_link_between(struct swi_unwinder *unwinder, const struct swi_site *caller,
                               uint64_t callee);

/* Where the call that ends at pc goes, past any PLT stub; 0 if the code does not tell. */
uint64_t swi_call_target(struct swi_unwinder *unwinder, uint64_t pc);

/* swi_site_find() for any word of the stack. Junk may make the view look for new modules, within
 * its budget. */
bool swi_is_return_address(const struct swi_walk *walk, uint64_t word, struct swi_site *site);

struct swi_frame_size {
    uint32_t bytes; /* from sp up to the frame pointer, at least */
    bool exact;
    bool dynamic; /* the function has an alloca or realigns the stack */
};

struct swi_frame_size swi_frame_size_at(struct swi_unwinder *unwinder, uint64_t instruction);

#endif
