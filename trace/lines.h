/* Source files and lines through libdw, which is loaded at run time if it is there. It allocates.
 * Use it on a thread with detached descriptors. */
#ifndef SWI_TRACE_LINES_H
#define SWI_TRACE_LINES_H

#include "base/util.h"

/* Takes the loader's lock, once. False if libdw is not installed. */
bool swi_lines_load(void);

struct swi_lines {
    int fd;
    struct Elf *elf;
    struct Dwarf *dwarf;
};

/* After a load that succeeded. False if the file has no DWARF; else close it. */
bool swi_lines_open(struct swi_lines *lines, const char *path);
void swi_lines_close(struct swi_lines *lines);

/* By address in the ELF file. The file's name lasts until the close; NULL if unknown. */
const char *swi_lines_find(const struct swi_lines *lines, uint64_t address, uint32_t *line);

#endif
