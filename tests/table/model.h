/* Random stacks that often share their root end, as plain arrays to hold the table to. */
#ifndef SWI_TESTS_TABLE_MODEL_H
#define SWI_TESTS_TABLE_MODEL_H

#include "table/frame.h"
#include "tests/unit.h"

enum { MODEL_DEPTH = 12 };

struct model_stack {
    struct swi_raw_frame frames[MODEL_DEPTH]; /* leaf first */
    size_t count;
};

/* Frames differ only where a careless table would not look: the pc's top bit, or the flags. */
static inline struct model_stack random_stack(uint64_t *seed)
{
    struct model_stack stack = {.count = 1 + test_random(seed) % MODEL_DEPTH};
    for (size_t i = 0; i < stack.count; i++) {
        uint64_t kind = test_random(seed) % 3;
        stack.frames[i] = (struct swi_raw_frame){.pc = 0x1000 | (kind & 1) << 63,
                                                 .flags = kind == 2 ? SWI_FRAME_RETURN : 0};
    }
    return stack;
}

#endif
