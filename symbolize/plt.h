/* Names the PLT stubs of x86-64 and AArch64 files by the GOT slot that each jumps through. This
 * goes by the file's machine, not by ours. Signal-safe. */
#ifndef SWI_SYMBOLIZE_PLT_H
#define SWI_SYMBOLIZE_PLT_H

#include "symbolize/symtab.h"

/* The address that an aarch64 `adrp` at pc and an `ldr` from its result read. */
static inline uint64_t swi_aarch64_slot(uint64_t pc, uint32_t page, uint32_t load)
{
    uint64_t sign = UINT64_C(1) << 20;
    uint64_t pages = (((page >> 3 & 0x1ffffc) | (page >> 29 & 3)) ^ sign) - sign;
    return (((pc >> 12) + pages) << 12) + (uint64_t)(load >> 10 & 0xfff) * sizeof(uint64_t);
}

/* Whether these are `adrp x16, page; ldr x17, [x16, offset]`. */
static inline bool swi_aarch64_starts_stub(uint32_t page, uint32_t load)
{
    return (page & 0x9f00001f) == 0x90000010 && (load & 0xffc003ff) == 0xf9400211;
}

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
