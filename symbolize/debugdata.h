/* Unpacks .gnu_debugdata, the xz-compressed symbol table that some distributions leave in stripped
 * files, and keeps the latest ones. Signal-safe. */
#ifndef SWI_SYMBOLIZE_DEBUGDATA_H
#define SWI_SYMBOLIZE_DEBUGDATA_H

#include "symbolize/elf.h"

enum {
    SWI_DEBUGDATA_MAX_BYTES = 64 << 20,
    SWI_DEBUGDATA_KEPT_BYTES = 1 << 20, /* in all, unless the latest alone is larger */
    SWI_DEBUGDATA_KEPT_FILES = 16,
};

/* A zeroed one is empty. */
struct swi_debugdata_cache {
    size_t count;
    struct swi_debugdata {
        uint64_t key;
        struct swi_cursor bytes; /* empty if the section is damaged */
        size_t mapped;
    } at[SWI_DEBUGDATA_KEPT_FILES]; /* the latest first */
};

void swi_debugdata_deinit(struct swi_debugdata_cache *cache);

/* Makes *inner the file inside `binary`, valid until the next call. `key` stands for the binary.
 * False if there is none, or it is damaged or too large, or liblzma was left out. */
bool swi_debugdata_open(struct swi_debugdata_cache *cache, uint64_t key,
                        const struct swi_elf *binary, struct swi_elf *inner);

#endif
