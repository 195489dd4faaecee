/* Names the global variables that threads wait on. Signal-safe on the terms of
 * symbolize/symbols.h. */
#ifndef SWI_FAULT_WAITS_LOCK_NAMES_H
#define SWI_FAULT_WAITS_LOCK_NAMES_H

#include "symbolize/symbols.h"
#include "table/profile.h"

void swi_name_locks(struct swi_profile *profile, const struct swi_fault_record *record,
                    struct swi_symbolizer *symbolizer);

/* Names what the record's heaviest shares waited for. */
void swi_name_shares(struct swi_profile *profile, const struct swi_fault_record *record,
                     struct swi_symbolizer *symbolizer);

/* Both, for every record of a log that has been read back: by build id, and with no process. */
void swi_name_stored_locks(struct swi_profile *profile, struct swi_symbolizer *symbolizer);

#endif
