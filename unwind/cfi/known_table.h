/* An imaginary function with its unwind table, to check an interpreter against. */
#ifndef SWI_UNWIND_CFI_KNOWN_TABLE_H
#define SWI_UNWIND_CFI_KNOWN_TABLE_H

#include "unwind/cfi/rule.h"

struct swi_known_table {
    struct swi_memory memory;
    struct swi_fde fde; /* only its address and its code are set */
    uint64_t pc;
};

extern const struct swi_known_table swi_known_table;

/* Whether `rule` is the one in force at swi_known_table.pc. */
bool swi_is_known_rule(const struct swi_rule *rule);

#endif
