/* Reads little-endian ELF32 and ELF64 of any machine, from a file, a buffer or loaded memory.
 * libelf would allocate, and maps files that may shrink. Signal-safe. */
#ifndef SWI_SYMBOLIZE_ELF_H
#define SWI_SYMBOLIZE_ELF_H

#include "base/cursor.h"
#include "base/error.h"
#include "symbolize/code.h"

#include <elf.h>

enum {
    SWI_BUILD_ID_BYTES = 32, /* a longer one is cut */
    SWI_BUILD_ID_HEX_BYTES = 2 * SWI_BUILD_ID_BYTES + 1,
    SWI_ELF_MAX_SEGMENTS = 64,
    SWI_ELF_MAX_SECTIONS = 1 << 16, /* later ones are not looked at */
};

struct swi_elf_segment {
    uint32_t type;
    uint32_t flags;
    uint64_t offset;
    uint64_t address;
    uint64_t file_size;
    uint64_t memory_size;
    uint64_t align;
};

struct swi_elf_section {
    uint32_t name;
    uint32_t type;
    uint64_t address;
    uint64_t offset;
    uint64_t size;
    uint32_t link;
    uint64_t entry_size;
};

struct swi_elf {
    struct swi_memory source;
    uint64_t header; /* where the ELF header is in `source` */
    uint64_t bias;   /* if loaded: address in `source` minus address in the ELF file */
    uint64_t size;   /* of a file that swi_elf_open() opened */
    int fd;          /* of that file, else -1 */
    bool loaded;
    bool is_64;
    uint16_t machine;
    uint64_t sections_offset;
    uint32_t section_count; /* 0 if loaded: section headers are not mapped */
    uint32_t section_names;
    uint32_t segment_count;
    struct swi_elf_segment segments[SWI_ELF_MAX_SEGMENTS];
};

/* Opens a regular file, and never blocks on a FIFO or opens a device. Closing a file drops the
 * process's fcntl locks on it. Returns 0 or a negative errno; the error names the file. */
int swi_elf_open(struct swi_elf *elf, const char *path, struct swi_error *error);
void swi_elf_close(struct swi_elf *elf);

/* These two hold nothing that needs closing. They return 0 or -ENOEXEC. */
int swi_elf_init(struct swi_elf *elf, struct swi_memory file);
int swi_elf_init_loaded(struct swi_elf *elf, struct swi_memory memory, uint64_t header);

/* A buffer as the `file` of swi_elf_init(). The cursor must outlive the view. */
struct swi_memory swi_buffer_memory(const struct swi_cursor *bytes);

/* Finds where an address in the ELF file lies in `source`. Returns how many bytes its segment has
 * from there on; 0 if it is in none. */
uint64_t swi_elf_place(const struct swi_elf *elf, uint64_t address, uint64_t *place);

/* Reads by address in the ELF file, as if it were loaded with bias 0. Valid as long as *elf. */
struct swi_memory swi_elf_memory(const struct swi_elf *elf);

/* The code and the unwind table, by address in the ELF file; module is 0. */
struct swi_code_region swi_elf_code_region(const struct swi_elf *elf);

/* Lower-case hex, or "". Returns where the id lies in `source`, or 0. */
uint64_t swi_elf_build_id(const struct swi_elf *elf, char hex[SWI_BUILD_ID_HEX_BYTES]);

/* The address in the ELF file of an executable mapping that starts at this file offset, which may
 * be rounded down to a page. The bias is the mapping's start minus that. */
bool swi_elf_offset_to_address(const struct swi_elf *elf, uint64_t offset, uint64_t *address);

/* Whether the two have the same program headers, and section headers at the same place. */
bool swi_elf_same_layout(const struct swi_elf *a, const struct swi_elf *b);

/* The first segment of a type, or NULL. */
const struct swi_elf_segment *swi_elf_segment(const struct swi_elf *elf, uint32_t type);

bool swi_elf_section_at(const struct swi_elf *elf, uint32_t index, struct swi_elf_section *section);

/* The first section of a type, and of a name unless that is NULL. SHT_NULL stands for any type
 * that has bytes in the file. */
bool swi_elf_find_section(const struct swi_elf *elf, uint32_t type, const char *name,
                          struct swi_elf_section *section);

/* An address or a size, as wide as the file's class has it. */
static inline uint64_t swi_elf_take_word(const struct swi_elf *elf, struct swi_cursor *cursor)
{
    return elf->is_64 ? swi_take_u64(cursor) : swi_take_u32(cursor);
}

#endif
