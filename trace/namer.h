/* Names the frames of one batch of stacks after another, and remembers the answers, so that a file
 * is read again only for addresses that are new. It also keeps mangled names, and finds lines.
 * A zeroed one is ready. For a thread with detached descriptors. */
#ifndef SWI_TRACE_NAMER_H
#define SWI_TRACE_NAMER_H

#include "report/naming.h"

struct swi_namer {
    bool wants_lines; /* set only after swi_libdw_load() has succeeded */
    struct swi_symbolizer *symbolizer;
    struct swi_profile known;                 /* frames by module and address in its file */
    SWI_VEC(struct swi_frame_detail) details; /* of `known`, by frame */
};

/* Fills in the frames of `batch`, and details[frame] with strings of `batch`. What cannot be
 * named stays 0. */
void swi_namer_name(struct swi_namer *namer, struct swi_profile *batch,
                    struct swi_frame_detail *details);

void swi_namer_deinit(struct swi_namer *namer);

#endif
