/* Follows the paths through machine code from one address, and tracks what they do to the stack.
 * Calls are stepped over. It is the source of rules where no table gives one. */
#ifndef SWI_UNWIND_RECOVER_EXPLORE_H
#define SWI_UNWIND_RECOVER_EXPLORE_H

#include "unwind/arch/machine.h"

/* A register that a function saves and later restores. */
struct swi_tracked {
    struct swi_place value;
    struct swi_place home; /* where its first value has been saved, if it has */
};

/* The state before the instruction at pc, in terms of the registers where exploring began. */
struct swi_path {
    uint64_t pc;
    struct swi_place sp;
    struct swi_place sp_at_call; /* the highest at any call on this path, if there was one */
    struct swi_tracked fp;
    struct swi_tracked link;
    bool sp_may_be_lower; /* by an amount that only run time knows */
};

/* How far the frame pointer lies above sp; -1 unless the path has set it and still has it. */
int32_t swi_path_frame_bytes(const struct swi_path *path);

enum { SWI_EXPLORE_PENDING = 256, SWI_EXPLORE_TARGETS = 2048 };

/* Working memory, and what the last exploration met. */
struct swi_explorer {
    bool incomplete; /* a path could not be followed to its end */
    size_t first;
    size_t count;
    struct swi_path pending[SWI_EXPLORE_PENDING];
    struct {
        uint32_t pc;
        int32_t frame_bytes;
    } targets[SWI_EXPLORE_TARGETS];
};

/* swi_decode() through a view. */
bool swi_decode_at(const struct swi_memory *memory, uint64_t pc,
                   struct swi_instruction *instruction);

/* May change what the instruction does. Returns false to end the exploration. */
typedef bool swi_path_visitor(void *context, const struct swi_path *path,
                              struct swi_instruction *instruction);

/* Visits at most `budget` instructions, those behind the fewest calls first. Where paths join with
 * frames of different sizes, a few of them are followed on. */
void swi_explore(struct swi_explorer *explorer, const struct swi_memory *memory, uint64_t start,
                 size_t budget, swi_path_visitor *visit, void *context);

/* The rule at pc, from what the code will do before it returns. `in_call` says that pc is a return
 * address. False for code that never returns. */
bool swi_rule_from_epilogue(struct swi_explorer *explorer, const struct swi_memory *memory,
                            uint64_t pc, bool in_call, struct swi_rule *rule);

/* The rule at the end of a path that began at a function's entry. */
bool swi_rule_from_prologue(const struct swi_path *path, struct swi_rule *rule);

/* A path from `entry` to the instruction that holds `address`. */
bool swi_find_path(struct swi_explorer *explorer, const struct swi_memory *memory, uint64_t entry,
                   uint64_t address, struct swi_path *path);

enum { SWI_FUNCTION_BUDGET = 1 << 14 };

#endif
