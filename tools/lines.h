/* Source files, lines and inlined calls, from DWARF. */
#ifndef SWI_TOOLS_LINES_H
#define SWI_TOOLS_LINES_H

#include "tools/debuginfo.h"

/* Gives each frame whose debug file is at hand its place in the source. With `inline_frames`,
 * samples get stacks that hold the inlined calls too. Returns 0 or -ENOMEM. */
int swi_add_source_lines(struct swi_profile *profile, struct swi_debuginfo *debuginfo,
                         bool inline_frames);

/* Gives samples and faults stacks in which each frame has `inlined[frame]` inlined calls on top of
 * it. The profile has the frames of those calls already. Returns 0 or -ENOMEM. */
int swi_insert_inlined_frames(struct swi_profile *profile, const uint16_t *inlined);

#endif
