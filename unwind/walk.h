/* A walk up one stack, and the single step from a frame to its caller. */
#ifndef SWI_UNWIND_WALK_H
#define SWI_UNWIND_WALK_H

#include "unwind/sites.h"

struct swi_walk {
    struct swi_unwinder *unwinder;
    const struct swi_snapshot *snapshot;
    struct swi_regs regs;   /* of the frame at hand */
    enum swi_role role;     /* of its pc */
    bool all_registers;     /* follow every register, and not only sp, fp and pc */
    bool changed_stack;     /* a signal frame has led away from the stack that was copied */
    bool left_gap;          /* the last step may have gone past frames that it could not name */
    uint8_t vg;             /* the size of an SVE vector in words; 0 until it has been found */
    unsigned trial_nesting; /* above 0 while the walk only tests a guess */
    enum swi_unwind_stop stop;
};

enum swi_step {
    SWI_STEP_DONE,    /* the walk stands at the caller */
    SWI_STEP_STOPPED, /* `stop` says why */
    SWI_STEP_NEEDS_FP,
    SWI_STEP_NEEDS_LINK,
    SWI_STEP_NEEDS_VG,
    SWI_STEP_NEEDS_OTHER, /* another register that is not known */
    SWI_STEP_NEEDS_RULE,
};

static inline uint64_t swi_walk_sp(const struct swi_walk *walk)
{
    return walk->regs.value[SWI_REG_SP];
}

static inline uint64_t swi_walk_pc(const struct swi_walk *walk)
{
    return walk->regs.value[SWI_REG_PC];
}

static inline enum swi_step swi_walk_stop(struct swi_walk *walk, enum swi_unwind_stop stop)
{
    walk->stop = stop;
    return SWI_STEP_STOPPED;
}

/* Reads a word of the stack. On failure it sets `stop`. */
bool swi_walk_read(struct swi_walk *walk, uint64_t address, uint64_t *value);

/* Puts the walk at a return address, knowing nothing but sp. */
void swi_walk_return_to(struct swi_walk *walk, uint64_t pc, uint64_t sp);

/* These leave the registers as they were unless the step is done. */
enum swi_step swi_step_by_rule(struct swi_walk *walk, const struct swi_rule *rule);
enum swi_step swi_step(struct swi_walk *walk, const struct swi_site *site);

/* The rule at a function's first instruction. */
void swi_rule_at_entry(struct swi_rule *rule);

#endif
