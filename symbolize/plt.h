/* Names the PLT stubs of x86-64 and AArch64 files by the GOT slot that each jumps through. This
 * goes by the file's machine, not by ours. Signal-safe. */
#ifndef SWI_SYMBOLIZE_PLT_H
#define SWI_SYMBOLIZE_PLT_H

#include "symbolize/symtab.h"

struct swi_plt {
    const struct swi_elf *elf;
    struct swi_elf_section stubs[3]; /* one that is absent has size 0 */
    struct swi_elf_section relocations[2];
    uint64_t steps_left;
    uint64_t last_slot;
    uint64_t last_symbol;
    uint32_t last_table;
};

void swi_plt_init(struct swi_plt *plt, const struct swi_elf *elf);

/* Whether the address is in a section of stubs. */
bool swi_plt_holds(const struct swi_plt *plt, uint64_t address);

/* The start of the stub that holds `address`, and the name of its target. False if there is none.
 */
bool swi_plt_find(struct swi_plt *plt, uint64_t address, uint64_t *start, char *name, size_t size);

#endif
