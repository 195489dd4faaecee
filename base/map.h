/* Memory that we map ourselves, because the host may hold malloc's lock. All signal-safe. */
#ifndef SWI_BASE_MAP_H
#define SWI_BASE_MAP_H

#include "base/util.h"

/* Zeroed pages, resident only once touched, or NULL. `name` shows in /proc/PID/maps as
 * [anon:NAME] where the kernel allows; it may be NULL. While a log is being made, they may come
 * from base/reserve.h. */
void *swi_map(size_t size, const char *name);

/* The same for memory that we write all the time. A forked child does not get it, so fork() has
 * less to copy and we take no copy-on-write faults afterwards. Never from the reserve. */
void *swi_map_unforked(size_t size, const char *name);

/* Takes NULL too. */
void swi_unmap(void *memory, size_t size);

/* Grows a mapping, or makes one from NULL. It may move. On failure the old one stays. */
void *swi_remap(void *memory, size_t old_size, size_t new_size);

size_t swi_page_size(void);

#endif
