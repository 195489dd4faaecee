/* Samples every thread of another process for a while, from outside. */
#ifndef SWI_TOOLS_INSPECT_WATCH_H
#define SWI_TOOLS_INSPECT_WATCH_H

#include "base/idmap.h"
#include "fault/process_reader.h"

/* Adds the samples to the reader's profile, and to `wakeups` how often each thread has woken, by
 * tid. Ends early if the process does. Returns 0 or a negative errno. */
int swi_watch_process(struct swi_process_reader *reader, uint64_t length_ns,
                      struct swi_idmap *wakeups);

#endif
