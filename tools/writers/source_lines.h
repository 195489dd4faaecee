/* The lines at the top of a report that say where in the program's source a fault is. */
#ifndef SWI_TOOLS_WRITERS_SOURCE_LINES_H
#define SWI_TOOLS_WRITERS_SOURCE_LINES_H

#include "base/writer.h"
#include "fault/analysis/analysis.h"

/* `flags` are swi_text_flag. */
void swi_write_source_lines(struct swi_writer *out, const struct swi_analysis *analysis,
                            unsigned flags);

#endif
