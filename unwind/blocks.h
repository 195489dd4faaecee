/* A few cached blocks in front of a view of memory, where each read may be a system call. */
#ifndef SWI_UNWIND_BLOCKS_H
#define SWI_UNWIND_BLOCKS_H

#include "process/memory.h"

enum { SWI_BLOCK_BYTES = 2048, SWI_BLOCK_COUNT = 8 };

struct swi_blocks {
    struct swi_memory view; /* read through this */
    struct swi_memory source;
    size_t fetches;
    uint64_t address[SWI_BLOCK_COUNT];
    size_t size[SWI_BLOCK_COUNT];
    uint8_t bytes[SWI_BLOCK_COUNT][SWI_BLOCK_BYTES];
};

/* Starts empty. `blocks` must not move afterwards. */
void swi_blocks_init(struct swi_blocks *blocks, struct swi_memory source);

#endif
