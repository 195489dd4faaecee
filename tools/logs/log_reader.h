/* Reads one fault log into a profile. */
#ifndef SWI_TOOLS_LOGS_LOG_READER_H
#define SWI_TOOLS_LOGS_LOG_READER_H

#include "base/cursor.h"
#include "base/error.h"
#include "table/profile.h"

/* `log` comes from tools/logs/splitter.h, and `profile` is empty. Where the embedded capture has no
 * record of the fault, as in a log of 0.1.0, or is missing, one is made from the text.
 * Returns 0 or a negative errno. */
int swi_read_log(struct swi_profile *profile, struct swi_cursor log, struct swi_error *error);

#endif
