/* A frame as the unwinder finds it and the stack table keeps it, and the frames that are not code.
 */
#ifndef SWI_TABLE_FRAME_H
#define SWI_TABLE_FRAME_H

#include "base/util.h"

/* Frames that are not code have these numbers as their pc. Stored files hold them, so only
 * append. SWI_MARK_TRUNCATED stands in the root's place, and SWI_MARK_GAP between two frames; each
 * of the others is a whole stack, for time that no sample covers. */
enum swi_mark {
    SWI_MARK_TRUNCATED = 1,
    SWI_MARK_KERNEL = 2,     /* in the kernel, where user-only perf events do not fire */
    SWI_MARK_RUNNABLE = 3,   /* waiting for a CPU */
    SWI_MARK_BLOCKED = 4,    /* blocked, but never caught there */
    SWI_MARK_CPU = 5,        /* running, with no source on the thread */
    SWI_MARK_LOST = 6,       /* a sample was taken, then dropped or rejected */
    SWI_MARK_TABLE_FULL = 7, /* the stack gave way to newer ones */
    SWI_MARK_STOPPED = 8,    /* the process was stopped, frozen or in a debugger */
    SWI_MARK_GAP = 9,        /* one or more frames that left no trace in memory */
    SWI_MARK_END,
    SWI_MARK_LIMIT = 256, /* pcs from 1 up to here are reserved; pc 0 is a null call */
};

static inline bool swi_pc_is_mark(uint64_t pc)
{
    return pc > 0 && pc < SWI_MARK_LIMIT;
}

/* "[truncated]", "[kernel, stack unknown]" and so on. */
const char *swi_mark_name(uint64_t pc);

enum swi_frame_flag {
    /* pc is a return address, so the instruction to name lies before it. Without this flag pc is
     * the instruction itself: a leaf, or a frame that a signal interrupted. */
    SWI_FRAME_RETURN = 1,
    SWI_FRAME_KERNEL = 2,
    /* A frame of interpreted code, such as a Python function. It comes with its name, file and
     * line, and its pc is no address: see table/script_frames.h. */
    SWI_FRAME_SCRIPT = 4,
    /* The interpreter's own native code, in a stack that has script frames to show instead. */
    SWI_FRAME_VM = 8,
};

struct swi_raw_frame {
    uint64_t pc;
    uint32_t module; /* swi_code_region.module; 0 for none. A script frame has its line here. */
    uint32_t flags;  /* swi_frame_flag */
};

/* A script frame has no address. In its place stand two ids of symbolize/script_names.h. */
static inline struct swi_raw_frame swi_raw_script_frame(uint32_t function, uint32_t file,
                                                        uint32_t line)
{
    return (struct swi_raw_frame){(uint64_t)function << 32 | file, line, SWI_FRAME_SCRIPT};
}

static inline uint32_t swi_raw_function(const struct swi_raw_frame *frame)
{
    return (uint32_t)(frame->pc >> 32);
}

static inline uint32_t swi_raw_file(const struct swi_raw_frame *frame)
{
    return (uint32_t)frame->pc;
}

enum { SWI_DEPTH_DEFAULT = 512, SWI_DEPTH_MAX = 4096 };

#endif
