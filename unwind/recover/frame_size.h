/* How far the frame pointer lies above sp at an instruction, as read from its function's code. */
#ifndef SWI_UNWIND_RECOVER_FRAME_SIZE_H
#define SWI_UNWIND_RECOVER_FRAME_SIZE_H

#include "unwind/sites.h"

enum { SWI_SLACK_UNBOUNDED = UINT16_MAX };

struct swi_frame_size {
    uint64_t entry; /* of the function, also for an instruction of its cold part; 0 if unknown */
    uint32_t least : 31;
    /* No path that could be followed leads to the instruction, so the size is only probable. */
    uint32_t inferred : 1;
    /* How much larger it may be: 0 for a fixed frame, the alignment for a realigned one, and
     * SWI_SLACK_UNBOUNDED with an alloca. */
    uint16_t slack;
    /* The local that holds the address of the only alloca, from the frame pointer; else 0. */
    int16_t alloca_local;
};

struct swi_frame_size swi_frame_size_at(struct swi_unwinder *unwinder, uint64_t instruction);

#endif
