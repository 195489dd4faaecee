/* The ways past a frame where a rule, or a register that it needs, is missing. */
#ifndef SWI_UNWIND_RECOVER_RECOVER_H
#define SWI_UNWIND_RECOVER_RECOVER_H

#include "unwind/recover/calls.h"

/* swi_step(), and where that is not enough, whichever of the functions below applies. */
enum swi_step swi_step_or_recover(struct swi_walk *walk, const struct swi_site *site);

/* For a leaf whose return address is in a link register that the snapshot lacks. */
enum swi_step swi_recover_link(struct swi_walk *walk, const struct swi_site *site);

/* For a site that delivers an exception. */
enum swi_step swi_step_out_of_delivery(struct swi_walk *walk, const struct swi_site *site);

/* For a site without a rule: follows the frame pointer, or finds the call that led here. */
enum swi_step swi_step_without_rule(struct swi_walk *walk, const struct swi_site *site);

/* Whether a site's function keeps the frame pointer on its saved frame pointer and return address,
 * as the kernel assumes of all. A site without a rule is taken to. */
bool swi_keeps_frame_record(const struct swi_site *site);

/* The rest of the kernel's callchain, for a walk whose copy has ended. */
struct swi_callchain {
    struct swi_cursor rest;
    struct swi_site site; /* of the last frame taken */
};

/* False unless the kernel's chain passes through the frame at hand. */
bool swi_callchain_join(struct swi_walk *walk, struct swi_callchain *chain);

/* Moves chain->site to its caller. False where the chain ends or can be trusted no further. */
bool swi_callchain_next(struct swi_walk *walk, struct swi_callchain *chain);

#endif
