/* Tells the program's own frames from those of its runtime and of the system's libraries. Pure. */
#ifndef SWI_FAULT_ANALYSIS_PROGRAM_FRAMES_H
#define SWI_FAULT_ANALYSIS_PROGRAM_FRAMES_H

#include "table/profile.h"

enum swi_frame_owner {
    SWI_OWNER_RUNTIME, /* see runtime_frames.h; also a frame that is not code */
    SWI_OWNER_LIBRARY, /* any other shared library in the system's folders */
    SWI_OWNER_PROGRAM,
};

/* Whose code a stack's innermost frame is. */
enum swi_frame_owner swi_owner_of(const struct swi_profile *profile, uint32_t stack);

/* Whether a frame is the program's or a library's. */
bool swi_is_programs_frame(const struct swi_profile *profile, uint32_t frame);

/* The part of a stack that ends at its innermost frame outside the runtime, or 0. */
uint32_t swi_part_outside_runtime(const struct swi_profile *profile, uint32_t stack);

/* The part of a stack that ends at the program's own innermost frame. Where there is none but
 * main(), a library's frame stands in, and where there is none of those, all of the stack. */
uint32_t swi_programs_part(const struct swi_profile *profile, uint32_t stack);

#endif
