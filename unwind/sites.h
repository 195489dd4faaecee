/* The unwinder's state, and how it learns about code: from the cache, else from the unwind table,
 * else from the instructions. */
#ifndef SWI_UNWIND_SITES_H
#define SWI_UNWIND_SITES_H

#include "unwind/blocks.h"
#include "unwind/cache.h"
#include "unwind/recover/explore.h"
#include "unwind/unwind.h"

/* How many frames may be walked, for one snapshot, to test guesses. */
enum { SWI_TRIAL_STEPS = 1 << 16 };

struct swi_unwinder {
    bool uses_libunwind;
    struct swi_unwind_counters counters;
    struct swi_ehframe_index index;
    /* These four are set anew for each snapshot. */
    size_t trial_steps_left;
    const struct swi_code_view *view;
    struct swi_blocks code;
    struct swi_blocks live_stack;
    struct swi_explorer explorer;
    struct swi_cache cache;
};

/* Where to look things up. A return address may lie past the end of its function. */
static inline uint64_t swi_site_instruction(uint64_t pc, enum swi_role role)
{
    return role == SWI_ROLE_RETURN ? pc - 1 : pc;
}

/* False if pc is not in executable memory. */
bool swi_site_find(struct swi_unwinder *unwinder, uint64_t pc, enum swi_role role,
                   struct swi_site *site);

/* The whole rule, of a site whose kind has one. */
bool swi_site_rule(struct swi_unwinder *unwinder, const struct swi_site *site,
                   struct swi_rule *rule);

/* The function, or part of one, that the table gives for an instruction. */
bool swi_code_function(struct swi_unwinder *unwinder, uint64_t pc, struct swi_span *function);

/* The function whose table entry lies just before that of an instruction's. */
bool swi_code_function_before(struct swi_unwinder *unwinder, uint64_t pc,
                              struct swi_span *function);

/* The call that ends at pc, if there is one. */
bool swi_code_call_before(struct swi_unwinder *unwinder, uint64_t pc, struct swi_instruction *call);

#endif
