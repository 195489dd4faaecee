/* Tells the program's own frames from those of its runtime. Pure. */
#ifndef SWI_FAULT_ANALYSIS_PROGRAM_FRAMES_H
#define SWI_FAULT_ANALYSIS_PROGRAM_FRAMES_H

#include "table/profile.h"

/* Whether a frame is code outside libc, the C++ runtime and our own libraries. */
bool swi_is_programs_frame(const struct swi_profile *profile, uint32_t frame);

/* The part of a stack that ends at its innermost such frame; all of it if there is none. */
uint32_t swi_programs_part(const struct swi_profile *profile, uint32_t stack);

#endif
