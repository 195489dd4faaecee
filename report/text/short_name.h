/* Short names of functions, for verdicts, signatures and other places with little room. Pure. */
#ifndef SWI_REPORT_TEXT_SHORT_NAME_H
#define SWI_REPORT_TEXT_SHORT_NAME_H

#include "base/writer.h"
#include "table/profile.h"

enum { SWI_SHORT_NAME_BYTES = 256 };

/* A demangled name without its return type, parameters, template arguments, lambda numbers and the
 * optimizer's suffixes: "shop::Catalog::lookup", "main::{lambda}", "parse" for "parse.isra.0".
 * Names of other languages keep their spelling. Returns `buffer`, which holds the host's own bytes.
 */
const char *swi_short_name(const char *name, char buffer[SWI_SHORT_NAME_BYTES]);

/* The short name of a frame's function, or "" if it has no name. The standard library's wrapper of
 * a lambda, as std::function and std::thread make it, holds the lambda's code and gets its name. */
const char *swi_frame_short_name(const struct swi_profile *profile, uint32_t frame,
                                 char buffer[SWI_SHORT_NAME_BYTES]);

/* swi_put_frame_label() with the short name. */
void swi_put_short_label(struct swi_writer *out, const struct swi_profile *profile, uint32_t frame);

#endif
