/* Knows the frames of language runtimes, by module, function and source file. Pure. */
#ifndef SWI_FAULT_ANALYSIS_RUNTIME_FRAMES_H
#define SWI_FAULT_ANALYSIS_RUNTIME_FRAMES_H

#include "table/profile.h"

/* Whether a frame belongs to libc, a standard library, an allocator, a logger's way to die, or us,
 * even where that is linked or inlined into the program. A fault there is its caller's. */
bool swi_is_runtime_frame(const struct swi_profile *profile, uint32_t frame);

#endif
