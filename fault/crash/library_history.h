/* Remembers where this process's latest libraries were loaded, so that a crash can name one that is
 * gone. It reads the loader's list without the loader's lock. Signal-safe. */
#ifndef SWI_FAULT_CRASH_LIBRARY_HISTORY_H
#define SWI_FAULT_CRASH_LIBRARY_HISTORY_H

#include "base/util.h"

enum { SWI_LIBRARY_PATH_BYTES = 240 };

/* Adds the libraries that are new. Takes three reads of memory if there are none. */
void swi_library_history_update(void);

/* The same, but at most each 50 ms. For one thread only. */
void swi_library_history_poll(uint64_t now_ns);

/* Whether the last library that was seen at `address` has been unloaded. A long path keeps its end.
 */
bool swi_find_unloaded_library(uint64_t address, char path[SWI_LIBRARY_PATH_BYTES]);

void swi_library_history_reset_after_fork(void);

#endif
