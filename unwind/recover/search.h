/* A search for a frame's caller among several candidates.
 *
 * Dead frames lie about in uninitialised memory, and a live outer frame may look like the caller
 * too. So every candidate is followed to the root, and only the frames that all of them share are
 * taken as true. */
#ifndef SWI_UNWIND_RECOVER_SEARCH_H
#define SWI_UNWIND_RECOVER_SEARCH_H

#include "unwind/recover/calls.h"

/* A walk up from a candidate, standing at a frame whose call can lead to the frame below it. */
struct swi_trial {
    struct swi_walk walk;
    struct swi_site site;
    uint64_t callee; /* an instruction of the frame below; 0 after a gap */
};

struct swi_search {
    struct swi_walk *walk; /* at the frame whose caller is sought */
    const struct swi_site *site;
    uint64_t entry; /* of that frame's function, or 0 */
    size_t found;
    uint64_t top;     /* where the stack ends, once a candidate has shown that; else UINT64_MAX */
    uint64_t lost_sp; /* the highest at which a candidate ran into code without a rule */
    bool copy_ended;  /* a candidate, or the search itself, ran off the copy */
    bool conflict;    /* two candidates have different roots */
    bool differ;      /* `agreed` is not the caller for all candidates */
    bool any_shown;   /* a candidate's call, or its pointer, leads to our frame */
    struct swi_trial agreed; /* the innermost frame that all candidates share */
    struct swi_trial latest; /* follows the latest candidate upwards, as the search moves on */
};

void swi_search_init(struct swi_search *search, struct swi_walk *walk, const struct swi_site *site);

/* Reads a word of the stack. False where the search has to end. */
bool swi_search_read(struct swi_search *search, uint64_t address, uint64_t *word);

/* Considers `guess`, which stands one frame up. Offer candidates by rising sp. Returns whether it
 * has become one. */
bool swi_search_offer(struct swi_search *search, const struct swi_walk *guess);

/* Offers the caller that results if `reg` has this value. */
bool swi_search_offer_register(struct swi_search *search, unsigned reg, uint64_t value);

/* Moves the walk to the frame that the candidates agree on, or stops it. */
enum swi_step swi_search_conclude(struct swi_search *search);

#endif
