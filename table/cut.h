/* Why a stack does not reach its root. Its SWI_MARK_TRUNCATED frame has the reason in its flags. */
#ifndef SWI_TABLE_CUT_H
#define SWI_TABLE_CUT_H

#include "table/frame.h"

/* Stored files hold these numbers, so only append. */
enum swi_cut {
    SWI_CUT_UNKNOWN,     /* the file that it was read from does not say */
    SWI_CUT_TOO_DEEP,    /* at the limit on frames */
    SWI_CUT_COPY_ENDED,  /* the copy of the stack was too small */
    SWI_CUT_ABSENT_PAGE, /* the kernel stopped copying at a page that was not in memory */
    SWI_CUT_NO_TABLE,    /* in code that no unwind table covers */
    SWI_CUT_NO_REGISTER, /* the table's rule needs a value that the snapshot lacks */
    SWI_CUT_OTHER_STACK, /* a signal frame leads to a stack that was not copied */
    SWI_CUT_BAD_FRAME,   /* the next frame failed a check */
    SWI_CUT_NO_MEMORY,   /* the process's memory is closed to us, its unwind tables included */
    SWI_CUT_COUNT,
};

/* Above all swi_frame_flag bits, and within the 16 that a profile keeps. */
enum { SWI_CUT_SHIFT = 8 };

static inline struct swi_raw_frame swi_cut_frame(enum swi_cut cut)
{
    return (struct swi_raw_frame){.pc = SWI_MARK_TRUNCATED,
                                  .flags = (uint32_t)cut << SWI_CUT_SHIFT};
}

static inline enum swi_cut swi_cut_of(uint32_t flags)
{
    uint32_t cut = flags >> SWI_CUT_SHIFT;
    return cut < SWI_CUT_COUNT ? (enum swi_cut)cut : SWI_CUT_UNKNOWN;
}

#endif
