/* What the writers in this folder share about frames and names, beyond text.h. Signal-safe. */
#ifndef SWI_REPORT_TEXT_FRAMES_H
#define SWI_REPORT_TEXT_FRAMES_H

#include "report/text/text.h"

static inline bool swi_frame_is_mark(const struct swi_frame *frame)
{
    return swi_pc_is_mark(frame->pc) && !frame->module;
}

/* The last part of a module's path. */
const char *swi_module_name(const struct swi_profile *profile, uint32_t module);

/* The thread's name, escaped; thread-TID if it has none. */
void swi_put_thread_name(struct swi_writer *out, const struct swi_profile *profile,
                         uint32_t thread);

/* " at FILE:LINE" and " (inlined)", as far as they apply. The label of a script frame has its place
 * already. */
void swi_put_frame_source(struct swi_writer *out, const struct swi_profile *profile, uint32_t frame,
                          bool whole_path);

/* Whether the source line of a stack's innermost frame is in a header of the system or a compiler.
 */
bool swi_is_in_system_header(const struct swi_profile *profile, uint32_t stack);

enum { SWI_LONGEST_CYCLE = 32 };

/* Whether to fold a cycle of `length` frames that follows itself `again` times. */
static inline bool swi_is_worth_folding(unsigned length, unsigned again)
{
    return again >= 2 && again * length >= 8;
}

/* The line that stands for those repeats, the first frame of which has this number. */
void swi_put_repeats(struct swi_writer *out, unsigned number, unsigned length, unsigned again);

/* Folded stacks have no way to escape their separator, so it becomes ':'. */
void swi_replace_semicolons(struct swi_bytes *text);

#endif
