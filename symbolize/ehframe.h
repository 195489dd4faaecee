/* Finds the .eh_frame entry that covers a pc. Signal-safe. */
#ifndef SWI_SYMBOLIZE_EHFRAME_H
#define SWI_SYMBOLIZE_EHFRAME_H

#include "symbolize/code.h"

/* The range of the function, or part of one, that holds pc. False if no entry covers it. */
bool swi_ehframe_function(const struct swi_memory *memory, const struct swi_code_region *region,
                          uint64_t pc, uint64_t *start, uint64_t *end);

#endif
