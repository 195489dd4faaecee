/* Memory set aside for fault logs. swi_map() and swi_remap() fall back on it when the kernel
 * refuses, but only for a thread that has opened it. It is not resident until used. Signal-safe. */
#ifndef SWI_BASE_RESERVE_H
#define SWI_BASE_RESERVE_H

#include "base/util.h"

enum { SWI_RESERVE_BYTES = 8 << 20, SWI_RESERVE_HELPER_BYTES = 3 << 20 };

/* Maps it, once and for good. One thread at a time. Without memory, the reserve stays empty. */
void swi_reserve_create(void);

/* Opens it to the calling thread, which passes the result to swi_reserve_close(). They may nest.
 * Blocks stay valid after the close. */
int swi_reserve_open(void);
void swi_reserve_close(int ticket);

/* Names a thread (0: none) that may use the reserve while any thread has it open, but only
 * SWI_RESERVE_HELPER_BYTES of it: a large history must leave room for the stacks and their names.
 */
void swi_reserve_set_helper(int tid);

/* Frees every block, since their users did not come along. */
void swi_reserve_reset_after_fork(void);

/* For base/map.c. Blocks are zeroed and aligned to 4 KiB. */
void *swi_reserve_take(size_t size);
bool swi_reserve_grow_in_place(void *block, size_t old_size, size_t new_size);
void swi_reserve_give_back(void *block, size_t size);
bool swi_reserve_holds(const void *memory);

#endif
