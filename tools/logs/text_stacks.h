/* Reads a stack back from the frame lines of a fault log. */
#ifndef SWI_TOOLS_LOGS_TEXT_STACKS_H
#define SWI_TOOLS_LOGS_TEXT_STACKS_H

#include "tools/logs/log_lines.h"

/* Takes the frame lines that come next, and adds their stack to the profile of process `pid`. Its
 * frames lie in the profile's modules where those match. Returns 0 if there is no such line. */
uint32_t swi_take_text_stack(struct swi_log_lines *lines, struct swi_profile *profile, int pid);

#endif
