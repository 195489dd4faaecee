/* Finds a module's binary, its debug file and its image in memory, and proves that each is of the
 * module's build. Signal-safe. */
#ifndef SWI_SYMBOLIZE_LOCATE_H
#define SWI_SYMBOLIZE_LOCATE_H

#include "process/maps.h"
#include "symbolize/elf.h"
#include "symbolize/symbols.h"

/* What an earlier search for the same module learned. A zeroed one knows nothing. */
struct swi_locate_hints {
    uint32_t binary; /* 1 + the number of the place where it was; 0 if not known */
    uint32_t debug;
    uint64_t checked_file; /* stands for the debug file whose CRC was right */
};

/* Set the first three, and zero the rest. */
struct swi_locator {
    const struct swi_symbols_module *module;
    const char *const *dirs;
    struct swi_locate_hints *hints;
    char build_id[SWI_BUILD_ID_HEX_BYTES]; /* the module's, else that of the binary found */
    char link[256];                        /* from .gnu_debuglink */
    uint32_t link_crc;
    char path[SWI_PATH_BYTES]; /* of the file that was found last */
};

/* Call this one first. On success the caller closes *elf. The error is that of the module's own
 * path. */
int swi_locate_binary(struct swi_locator *locator, struct swi_elf *elf, struct swi_error *error);

/* A debug file that has the named section. `binary` may be NULL. */
bool swi_locate_debug(struct swi_locator *locator, const struct swi_elf *binary,
                      const char *section, struct swi_elf *elf);

/* The module's image, if it is still loaded. */
bool swi_locate_loaded(const struct swi_symbols_module *module, struct swi_elf *elf);

#endif
