/* Source files, lines and inlined calls, from DWARF. */
#ifndef SWI_TOOLS_LINES_H
#define SWI_TOOLS_LINES_H

#include "symbolize/symbols.h"
#include "table/profile.h"

/* Gives each frame whose debug file is at hand its place in the source. With `inline_frames`,
 * samples get stacks that hold the inlined calls too. Returns 0 or -ENOMEM. */
int swi_add_source_lines(struct swi_profile *profile, struct swi_symbolizer *symbolizer,
                         bool inline_frames);

#endif
