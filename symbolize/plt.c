/* Names PLT stubs. */
#include "symbolize/plt.h"

enum { STUB_BYTES = 16, MAX_RELOCATION_STEPS = 1 << 23 };

void swi_plt_init(struct swi_plt *plt, const struct swi_elf *elf)
{
    static const char *const stubs[] = {".plt", ".plt.sec", ".plt.got"};
    static const char *const relocations[] = {".rela.plt", ".rela.dyn"};
    *plt = (struct swi_plt){.elf = elf, .steps_left = MAX_RELOCATION_STEPS};
    if (!elf->is_64 || (elf->machine != EM_X86_64 && elf->machine != EM_AARCH64))
        return;
    for (size_t i = 0; i < SWI_COUNT_OF(stubs); i++)
        if (!swi_elf_find_section(elf, SHT_PROGBITS, stubs[i], &plt->stubs[i]))
            plt->stubs[i].size = 0;
    for (size_t i = 0; i < SWI_COUNT_OF(relocations); i++)
        if (!swi_elf_find_section(elf, SHT_RELA, relocations[i], &plt->relocations[i]))
            plt->relocations[i].size = 0;
}

/* [endbr64] [bnd] jmp *slot(%rip) */
static uint64_t x86_slot(const struct swi_memory *code, const struct swi_elf_section *stubs,
                         uint64_t address, uint64_t *start)
{
    uint8_t bytes[STUB_BYTES];
    size_t size = stubs->entry_size == STUB_BYTES / 2 ? STUB_BYTES / 2 : STUB_BYTES;
    *start = address - (address - stubs->address) % size;
    struct swi_cursor in = swi_cursor(bytes, code->read(code->context, *start, bytes, size));
    swi_take_literal(&in, "\xf3\x0f\x1e\xfa");
    swi_take_literal(&in, "\xf2");
    if (!swi_take_literal(&in, "\xff\x25"))
        return 0;
    int64_t distance = (int32_t)swi_take_u32(&in);
    return in.failed ? 0 : *start + in.offset + (uint64_t)distance;
}

/* adrp x16, page; ldr x17, [x16, offset]; add x16, x16, offset; [autia1716] br x17 */
static uint64_t aarch64_slot(const struct swi_memory *code, uint64_t address, uint64_t *start)
{
    const uint32_t br_x17 = 0xd61f0220;
    *start = address & ~UINT64_C(3);
    for (int back = 0; back < 5; back++, *start -= sizeof(uint32_t)) {
        uint32_t words[2] = {0}; /* the last stub may end its segment */
        if (!code->read(code->context, *start, words, sizeof words) || (back && words[0] == br_x17))
            return 0;
        if (swi_aarch64_starts_stub(words[0], words[1]))
            return swi_aarch64_slot(*start, words[0], words[1]);
    }
    return 0;
}

static void find_relocation(struct swi_plt *plt, uint64_t slot)
{
    plt->last_slot = slot;
    plt->last_symbol = 0;
    for (size_t i = 0; i < SWI_COUNT_OF(plt->relocations); i++) {
        const struct swi_elf_section *section = &plt->relocations[i];
        Elf64_Rela entry;
        for (uint64_t at = 0; at < section->size && plt->steps_left; at += sizeof entry) {
            plt->steps_left--;
            if (!swi_memory_read(&plt->elf->source, section->offset + at, &entry, sizeof entry))
                break;
            if (entry.r_offset == slot) {
                plt->last_symbol = ELF64_R_SYM(entry.r_info);
                plt->last_table = section->link;
                return;
            }
        }
    }
}

static const struct swi_elf_section *stubs_at(const struct swi_plt *plt, uint64_t address)
{
    for (size_t i = 0; i < SWI_COUNT_OF(plt->stubs); i++)
        if (address - plt->stubs[i].address < plt->stubs[i].size)
            return &plt->stubs[i];
    return NULL;
}

bool swi_plt_holds(const struct swi_plt *plt, uint64_t address)
{
    return stubs_at(plt, address) != NULL;
}

bool swi_plt_find(struct swi_plt *plt, uint64_t address, uint64_t *start, char *name, size_t size)
{
    struct swi_memory code = swi_elf_memory(plt->elf);
    const struct swi_elf_section *stubs = stubs_at(plt, address);
    if (!stubs)
        return false;
    uint64_t slot = plt->elf->machine == EM_X86_64 ? x86_slot(&code, stubs, address, start)
                                                   : aarch64_slot(&code, address, start);
    if (!slot)
        return false;
    if (slot != plt->last_slot)
        find_relocation(plt, slot);
    struct swi_symtab table;
    struct swi_symtab_entry target;
    if (!plt->last_symbol || !swi_symtab_at(plt->elf, plt->last_table, &table) ||
        !swi_symtab_entry(&table, plt->last_symbol, &target))
        return false;
    swi_symtab_name(&table, target.name, name, size);
    return *name != '\0';
}
