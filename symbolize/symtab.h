/* Finds the symbol tables of an ELF file and reads their entries. Signal-safe. */
#ifndef SWI_SYMBOLIZE_SYMTAB_H
#define SWI_SYMBOLIZE_SYMTAB_H

#include "symbolize/elf.h"

enum { SWI_MAX_SYMBOLS = 1 << 26, SWI_SYMBOL_NAME_BYTES = 16 << 10 };

struct swi_symtab {
    const struct swi_elf *elf;
    uint64_t symbols; /* places in elf->source */
    uint64_t strings;
    uint64_t count;
    uint64_t strings_size;
};

struct swi_symtab_entry {
    uint64_t start;
    uint64_t size;
    uint32_t name;
    uint8_t type;
    bool local;
    bool defined; /* in a section of the file */
};

/* type is SHT_SYMTAB or SHT_DYNSYM. The latter is found without section headers too. */
bool swi_symtab_find(const struct swi_elf *elf, uint32_t type, struct swi_symtab *table);

/* The table that is section `index`. */
bool swi_symtab_at(const struct swi_elf *elf, uint32_t index, struct swi_symtab *table);

bool swi_symtab_entry(const struct swi_symtab *table, uint64_t index,
                      struct swi_symtab_entry *entry);

/* One pass over the defined symbols, until `visit` returns false. False if the table is cut. */
bool swi_symtab_each(const struct swi_symtab *table,
                     bool (*visit)(void *context, const struct swi_symtab_entry *entry),
                     void *context);

/* Finds a name that the file defines and exports, through its hash table as the loader would. */
bool swi_symtab_find_export(const struct swi_elf *elf, const char *name,
                            struct swi_symtab_entry *entry);

/* Reads a name, cut to fit, with any version suffix. "" if it cannot be read. size is not 0. */
void swi_symtab_name(const struct swi_symtab *table, uint32_t name, char *buffer, size_t size);

#endif
