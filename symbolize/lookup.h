/* Names sorted addresses from ELF files that are open already. It opens nothing, so a buffer will
 * do for a file. Signal-safe, given SWI_SYMBOLS_STACK_BYTES of stack. */
#ifndef SWI_SYMBOLIZE_LOOKUP_H
#define SWI_SYMBOLIZE_LOOKUP_H

#include "symbolize/elf.h"
#include "symbolize/symbols.h"

struct swi_query {
    const uint64_t *addresses; /* in rising order */
    size_t count;
    bool data; /* objects instead of functions */
    swi_symbol_sink *sink;
    void *context;
};

/* The index of the first address that is not below `address`; the count if there is none. */
size_t swi_query_search(const struct swi_query *query, uint64_t address);

/* `binary` gives symbols, unwind tables and stubs; `debug` gives symbols. Either may be NULL.
 * Returns 0, or a negative errno with a reason that does not name the file. */
int swi_lookup(const struct swi_elf *binary, const struct swi_elf *debug,
               const struct swi_query *query, struct swi_error *error);

#endif
