/* What the code says about a guessed frame: whether a word can be a return address, and whether its
 * call can have led to the frame below it. */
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

/* The same for a call whose target is known. */
enum swi_link swi_link_from(struct swi_unwinder *unwinder, uint64_t target, uint64_t callee);

/* Where the call that ends at pc goes, past any PLT stub; 0 if the code does not tell. */
uint64_t swi_call_target(struct swi_unwinder *unwinder, uint64_t pc);

/* swi_site_find() for any word of the stack. Junk may make the view look for new modules, within
 * its budget. */
bool swi_is_return_address(const struct swi_walk *walk, uint64_t word, struct swi_site *site);

/* Decodes a stretch of code from end to end. */
struct swi_sweep {
    const struct swi_memory *memory;
    struct swi_span code;
    uint64_t pc; /* of `instruction` */
    struct swi_instruction instruction;
    bool failed; /* it has ended early: the code is too long, or cannot be decoded */
};

static inline struct swi_sweep swi_sweep(struct swi_unwinder *unwinder, struct swi_span code)
{
    return (struct swi_sweep){.memory = &unwinder->code.view, .code = code, .pc = code.start};
}

/* Moves to the next instruction; to the first, at first. */
bool swi_sweep_next(struct swi_sweep *sweep);

#endif
