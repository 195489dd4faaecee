/* The files that a recording's processes mapped, and whether the same files are at hand. */
#ifndef SWI_TOOLS_PERFDATA_BINARIES_H
#define SWI_TOOLS_PERFDATA_BINARIES_H

#include "symbolize/elf.h"
#include "symbolize/symbols.h"
#include "tools/perfdata/perfdata.h"
#include "tools/perfdata/recording.h"

/* What the recording knows of a file; 0 where it does not. It has no padding. */
struct swi_file_identity {
    uint32_t path;
    uint32_t build_id;
    uint32_t major;
    uint32_t minor;
    uint64_t inode;
    uint64_t generation;
};

enum swi_binary_state {
    SWI_BINARY_NOT_SOUGHT,
    SWI_BINARY_MISSING,
    SWI_BINARY_DOUBTFUL,   /* something has its name here, and nothing shows that it is the same */
    SWI_BINARY_FOUND,      /* where the symbolizer finds it too */
    SWI_BINARY_COPY,       /* elsewhere: perf's cache, our own vDSO, or the user's choice */
    SWI_BINARY_DEBUG_ONLY, /* symbols, but no code or unwind tables */
};

struct swi_binary {
    struct swi_file_identity identity;
    enum swi_binary_state state;
    uint32_t source;   /* the path here */
    uint32_t build_id; /* the recorded one, else that of the file here */
    bool warned;
    struct swi_elf *elf;         /* while it is open */
    struct swi_code_region code; /* by address in the ELF file */
    uint64_t image_end;          /* the same */
};

enum { SWI_OPEN_BINARIES = 128, SWI_BINARY_PAGES = 1024, SWI_BINARY_PAGE_BYTES = 4096 };

/* Each new pc costs a binary search of an unwind table, mostly through the same pages. */
struct swi_binary_page {
    uint32_t binary;
    uint32_t size;
    uint64_t number;
    uint8_t bytes[SWI_BINARY_PAGE_BYTES];
};

struct swi_binaries {
    struct swi_recording *recording;
    const struct swi_perfdata_input *input;
    SWI_VEC(struct swi_binary) list; /* ids count from 1 */
    struct swi_index index;
    uint32_t open[SWI_OPEN_BINARIES];
    size_t openings;
    bool has_vdso_copy;
    int vdso_fd;
    struct swi_binary_page pages[SWI_BINARY_PAGES];
};

void swi_binaries_deinit(struct swi_binaries *binaries);

/* Its id, or 0 when memory runs out. Touches no file. */
uint32_t swi_binaries_add(struct swi_binaries *binaries, struct swi_file_identity identity);

static inline struct swi_binary *swi_binary(const struct swi_binaries *binaries, uint32_t id)
{
    return &binaries->list.at[id - 1];
}

static inline bool swi_binary_has_code(const struct swi_binary *binary)
{
    return binary->state == SWI_BINARY_FOUND || binary->state == SWI_BINARY_COPY;
}

/* Looks for the file, once, and sets the state. */
void swi_binaries_seek(struct swi_binaries *binaries, uint32_t id);

/* Reads by address in the ELF file, with the result of swi_memory.read. */
size_t swi_binaries_read(struct swi_binaries *binaries, uint32_t id, uint64_t address, void *buffer,
                         size_t size);

/* The address in the ELF file at which a mapping of code starts. False if it cannot be told. */
bool swi_binaries_address(struct swi_binaries *binaries, uint32_t id, uint64_t file_offset,
                          uint64_t size, uint64_t *address);

/* Writes where `perf record` keeps its copy of a file with this build id. */
void swi_perf_cache_path(char *path, size_t size, const char *build_id, const char *name);

#endif
