/* Source files, lines and inlined calls, from DWARF. */
#ifndef SWI_TOOLS_LINES_H
#define SWI_TOOLS_LINES_H

#include "tools/debuginfo.h"

/* Gives each frame whose debug file is at hand its place in the source. With `inline_frames`,
 * samples get stacks that hold the inlined calls too. Returns 0 or -ENOMEM. */
int swi_add_source_lines(struct swi_profile *profile, struct swi_debuginfo *debuginfo,
                         bool inline_frames);

#endif
