/* Chooses the functions of a stack that a signature names. Pure. */
#ifndef SWI_FAULT_ANALYSIS_SIGNATURE_FRAMES_H
#define SWI_FAULT_ANALYSIS_SIGNATURE_FRAMES_H

#include "base/writer.h"
#include "table/profile.h"

/* " in parse < load < main": the three innermost distinct functions outside the runtime, and the
 * program's own innermost if those are all a library's. Nothing for an unknown stack. */
void swi_put_signature_frames(struct swi_writer *out, const struct swi_profile *profile,
                              uint32_t stack);

/* The same for a crashed thread, whose stack has overflowed if `overflow` is set. */
void swi_put_crash_frames(struct swi_writer *out, const struct swi_profile *profile, uint32_t stack,
                          int signal, bool overflow);

#endif
