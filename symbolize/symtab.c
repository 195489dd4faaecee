/* Finds the symbol tables of an ELF file and reads their entries. */
#include "symbolize/symtab.h"

enum {
    MAX_DYNAMIC_ENTRIES = 4096,
    MAX_HASH_WORDS = 1 << 22,
    MAX_CHAIN = 1024,
    SYMBOLS_A_READ = 1024,
    NAME_BYTES_A_READ = 128,
};

/* Addresses in the ELF file, or 0. */
struct dynamic {
    uint64_t symbols;
    uint64_t strings;
    uint64_t strings_size;
    uint64_t hash;
    uint64_t gnu_hash;
};

static size_t entry_bytes(const struct swi_elf *elf)
{
    return elf->is_64 ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
}

/* glibc adds the bias to these pointers in memory; musl does not, nor anyone in the vDSO. */
static uint64_t unrelocated(const struct swi_elf *elf, uint64_t pointer)
{
    uint64_t place;
    return swi_elf_place(elf, pointer - elf->bias, &place) ? pointer - elf->bias : pointer;
}

static struct dynamic read_dynamic(const struct swi_elf *elf)
{
    struct dynamic found = {0};
    const struct swi_elf_segment *segment = swi_elf_segment(elf, PT_DYNAMIC);
    struct swi_memory memory = swi_elf_memory(elf);
    uint8_t buffer[sizeof(Elf64_Dyn)];
    size_t size = elf->is_64 ? sizeof(Elf64_Dyn) : sizeof(Elf32_Dyn);
    for (size_t i = 0; segment && i < MAX_DYNAMIC_ENTRIES; i++) {
        if (!swi_memory_read(&memory, segment->address + i * size, buffer, size))
            break;
        struct swi_cursor in = swi_cursor(buffer, size);
        uint64_t tag = swi_elf_take_word(elf, &in);
        uint64_t value = swi_elf_take_word(elf, &in);
        if (tag == DT_NULL)
            break;
        if (tag == DT_SYMTAB)
            found.symbols = unrelocated(elf, value);
        else if (tag == DT_STRTAB)
            found.strings = unrelocated(elf, value);
        else if (tag == DT_STRSZ)
            found.strings_size = value;
        else if (tag == DT_HASH)
            found.hash = unrelocated(elf, value);
        else if (tag == DT_GNU_HASH)
            found.gnu_hash = unrelocated(elf, value);
    }
    return found;
}

/* The last symbol ends the chain that starts latest. */
static uint64_t count_by_gnu_hash(const struct swi_elf *elf, uint64_t at)
{
    struct swi_memory memory = swi_elf_memory(elf);
    struct {
        uint32_t buckets, first_symbol, bloom_words, bloom_shift;
    } header;
    if (!swi_memory_read(&memory, at, &header, sizeof header) || header.buckets > MAX_HASH_WORDS)
        return 0;
    at += sizeof header + (uint64_t)header.bloom_words * (elf->is_64 ? 8 : 4);
    uint32_t word;
    uint64_t last = 0;
    for (uint32_t i = 0; i < header.buckets; i++, at += sizeof word) {
        if (!swi_memory_read(&memory, at, &word, sizeof word))
            return 0;
        last = SWI_MAX(last, word);
    }
    if (last < header.first_symbol)
        return header.first_symbol;
    at += (last - header.first_symbol) * sizeof word;
    for (uint64_t i = 0; i < MAX_HASH_WORDS; i++) {
        if (!swi_memory_read(&memory, at + i * sizeof word, &word, sizeof word))
            break;
        if (word & 1)
            return last + i + 1;
    }
    return 0;
}

static bool place_of(const struct swi_elf *elf, uint64_t address, uint64_t *place)
{
    return address && swi_elf_place(elf, address, place);
}

static bool find_by_segments(const struct swi_elf *elf, struct swi_symtab *table)
{
    struct dynamic dynamic = read_dynamic(elf);
    struct swi_memory memory = swi_elf_memory(elf);
    *table = (struct swi_symtab){.elf = elf, .strings_size = dynamic.strings_size};
    uint32_t buckets_and_chains[2];
    if (dynamic.hash &&
        swi_memory_read(&memory, dynamic.hash, buckets_and_chains, sizeof buckets_and_chains))
        table->count = buckets_and_chains[1];
    else if (dynamic.gnu_hash)
        table->count = count_by_gnu_hash(elf, dynamic.gnu_hash);
    return table->count && table->count <= SWI_MAX_SYMBOLS &&
           place_of(elf, dynamic.symbols, &table->symbols) &&
           place_of(elf, dynamic.strings, &table->strings);
}

static bool from_section(const struct swi_elf *elf, const struct swi_elf_section *symbols,
                         struct swi_symtab *table)
{
    struct swi_elf_section strings;
    if (!swi_elf_section_at(elf, symbols->link, &strings) || strings.type != SHT_STRTAB)
        return false;
    *table = (struct swi_symtab){.elf = elf,
                                 .symbols = symbols->offset,
                                 .strings = strings.offset,
                                 .count = symbols->size / entry_bytes(elf),
                                 .strings_size = strings.size};
    return table->count && table->count <= SWI_MAX_SYMBOLS;
}

bool swi_symtab_at(const struct swi_elf *elf, uint32_t index, struct swi_symtab *table)
{
    struct swi_elf_section symbols;
    return swi_elf_section_at(elf, index, &symbols) && from_section(elf, &symbols, table);
}

bool swi_symtab_find(const struct swi_elf *elf, uint32_t type, struct swi_symtab *table)
{
    struct swi_elf_section symbols;
    if (swi_elf_find_section(elf, type, NULL, &symbols))
        return from_section(elf, &symbols, table);
    return type == SHT_DYNSYM && find_by_segments(elf, table);
}

static struct swi_symtab_entry decode(const struct swi_elf *elf, const void *bytes)
{
    Elf64_Sym raw;
    if (elf->is_64) {
        memcpy(&raw, bytes, sizeof raw);
    } else {
        Elf32_Sym small;
        memcpy(&small, bytes, sizeof small);
        raw = (Elf64_Sym){.st_name = small.st_name,
                          .st_info = small.st_info,
                          .st_shndx = small.st_shndx,
                          .st_value = small.st_value,
                          .st_size = small.st_size};
    }
    uint8_t type = ELF64_ST_TYPE(raw.st_info);
    bool thumb = elf->machine == EM_ARM && type == STT_FUNC && (raw.st_value & 1);
    return (struct swi_symtab_entry){
        .start = raw.st_value - thumb,
        .size = raw.st_size,
        .name = raw.st_name,
        .type = type,
        .local = ELF64_ST_BIND(raw.st_info) == STB_LOCAL,
        .defined = raw.st_shndx != SHN_UNDEF &&
                   (raw.st_shndx < SHN_LORESERVE || raw.st_shndx == SHN_XINDEX),
    };
}

bool swi_symtab_entry(const struct swi_symtab *table, uint64_t index,
                      struct swi_symtab_entry *entry)
{
    uint8_t buffer[sizeof(Elf64_Sym)];
    size_t size = entry_bytes(table->elf);
    if (index >= table->count ||
        !swi_memory_read(&table->elf->source, table->symbols + index * size, buffer, size))
        return false;
    *entry = decode(table->elf, buffer);
    return true;
}

bool swi_symtab_each(const struct swi_symtab *table,
                     bool (*visit)(void *context, const struct swi_symtab_entry *entry),
                     void *context)
{
    uint8_t buffer[SYMBOLS_A_READ * sizeof(Elf64_Sym)];
    const struct swi_memory *source = &table->elf->source;
    size_t size = entry_bytes(table->elf);
    for (uint64_t first = 0; first < table->count; first += SYMBOLS_A_READ) {
        size_t wanted = SWI_MIN(table->count - first, (uint64_t)SYMBOLS_A_READ) * size;
        size_t got = source->read(source->context, table->symbols + first * size, buffer, wanted);
        for (size_t at = 0; at + size <= got; at += size) {
            struct swi_symtab_entry entry = decode(table->elf, buffer + at);
            if (entry.defined && entry.name && !visit(context, &entry))
                return true;
        }
        if (got < wanted)
            return false;
    }
    return true;
}

void swi_symtab_name(const struct swi_symtab *table, uint32_t name, char *buffer, size_t size)
{
    const struct swi_memory *source = &table->elf->source;
    uint64_t left = swi_sub_saturating(table->strings_size, name);
    for (size_t done = 0; done < size - 1;) {
        size_t wanted = SWI_MIN(size - 1 - done, (size_t)NAME_BYTES_A_READ);
        size_t got = source->read(source->context, table->strings + name + done, buffer + done,
                                  SWI_MIN(wanted, left - done));
        if (!got) {
            *buffer = '\0';
            return;
        }
        if (memchr(buffer + done, '\0', got))
            return;
        done += got;
    }
    buffer[size - 1] = '\0';
}

struct export_search {
    struct swi_symtab table;
    struct swi_memory memory;
    const char *name;
    struct swi_symtab_entry *entry;
};

static uint32_t hash_word(const struct export_search *search, uint64_t table, uint64_t index)
{
    uint32_t word;
    return swi_memory_read(&search->memory, table + index * sizeof word, &word, sizeof word) ? word
                                                                                             : 0;
}

static bool is_sought(const struct export_search *search, uint32_t index)
{
    char name[NAME_BYTES_A_READ];
    if (!swi_symtab_entry(&search->table, index, search->entry) || !search->entry->defined)
        return false;
    swi_symtab_name(&search->table, search->entry->name, name, sizeof name);
    return strcmp(name, search->name) == 0;
}

static bool search_gnu_hash(const struct export_search *search, uint64_t table)
{
    uint32_t hash = 5381;
    for (const char *c = search->name; *c; c++)
        hash = hash * 33 + (uint8_t)*c;
    uint32_t count = hash_word(search, table, 0);
    uint32_t first = hash_word(search, table, 1);
    uint64_t buckets = 4 + hash_word(search, table, 2) * (uint64_t)(search->table.elf->is_64 + 1);
    uint32_t index = count ? hash_word(search, table, buckets + hash % count) : 0;
    for (size_t i = 0; index && index >= first && i < MAX_CHAIN; i++, index++) {
        uint32_t word = hash_word(search, table, buckets + count + index - first);
        if ((word | 1) == (hash | 1) && is_sought(search, index))
            return true;
        if (word & 1)
            break;
    }
    return false;
}

static bool search_sysv_hash(const struct export_search *search, uint64_t table)
{
    uint32_t hash = 0;
    for (const char *c = search->name; *c; c++) {
        hash = (hash << 4) + (uint8_t)*c;
        hash = (hash ^ (hash >> 24 & 0xf0)) & 0x0fffffff;
    }
    uint64_t count = hash_word(search, table, 0);
    uint32_t index = count ? hash_word(search, table, 2 + hash % count) : 0;
    for (size_t i = 0; index && i < MAX_CHAIN; i++) {
        if (is_sought(search, index))
            return true;
        index = hash_word(search, table, 2 + count + index);
    }
    return false;
}

bool swi_symtab_find_export(const struct swi_elf *elf, const char *name,
                            struct swi_symtab_entry *entry)
{
    struct dynamic dynamic = read_dynamic(elf);
    struct export_search search = {
        {.elf = elf, .count = SWI_MAX_SYMBOLS, .strings_size = dynamic.strings_size},
        swi_elf_memory(elf),
        name,
        entry};
    if (!place_of(elf, dynamic.symbols, &search.table.symbols) ||
        !place_of(elf, dynamic.strings, &search.table.strings))
        return false;
    return dynamic.gnu_hash ? search_gnu_hash(&search, dynamic.gnu_hash)
                            : dynamic.hash && search_sysv_hash(&search, dynamic.hash);
}
