/* Calls libdw through dlopen, so that neither building nor running needs it. Only its lowest
 * layer is used, which reads the one file that it is given and never asks a debuginfod server. */
#include "trace/lines.h"

#include "base/sys.h"
#include "symbolize/file.h"

#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

/* From libelf.h and libdw.h. ELF_C_READ does not map the file, which might shrink. */
enum { ELF_C_READ = 1, DWARF_C_READ = 0, ELF_VERSION = 1 };

struct die {
    void *opaque[4];
};

static struct {
    unsigned (*elf_version)(unsigned);
    struct Elf *(*elf_begin)(int, int, struct Elf *);
    int (*elf_end)(struct Elf *);
    struct Dwarf *(*dwarf_begin_elf)(struct Elf *, int, void *);
    int (*dwarf_end)(struct Dwarf *);
    struct die *(*dwarf_addrdie)(struct Dwarf *, uint64_t, struct die *);
    int (*dwarf_nextcu)(struct Dwarf *, uint64_t, uint64_t *, size_t *, void *, void *, void *);
    struct die *(*dwarf_offdie)(struct Dwarf *, uint64_t, struct die *);
    int (*dwarf_haspc)(struct die *, uint64_t);
    void *(*dwarf_getsrc_die)(struct die *, uint64_t);
    int (*dwarf_lineno)(void *, int *);
    const char *(*dwarf_linesrc)(void *, void *, void *);
} dw;

static bool loaded;

static void load(void)
{
    void *library = dlopen("libdw.so.1", RTLD_NOW | RTLD_LOCAL);
#define FIND(name) ((dw.name = (__typeof__(dw.name))dlsym(library, #name)) != NULL)
    loaded = library && FIND(elf_version) && FIND(elf_begin) && FIND(elf_end) &&
             FIND(dwarf_begin_elf) && FIND(dwarf_end) && FIND(dwarf_addrdie) &&
             FIND(dwarf_nextcu) && FIND(dwarf_offdie) && FIND(dwarf_haspc) &&
             FIND(dwarf_getsrc_die) && FIND(dwarf_lineno) && FIND(dwarf_linesrc) &&
             dw.elf_version(ELF_VERSION);
#undef FIND
    if (!loaded)
        dlerror(); /* or the host's next dlerror() would tell of our failure */
}

bool swi_lines_load(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return loaded;
}

bool swi_lines_open(struct swi_lines *lines, const char *path)
{
    struct stat status;
    *lines = (struct swi_lines){.fd = swi_open_regular(path, true, &status)};
    if (lines->fd >= 0)
        lines->elf = dw.elf_begin(lines->fd, ELF_C_READ, NULL);
    if (lines->elf)
        lines->dwarf = dw.dwarf_begin_elf(lines->elf, DWARF_C_READ, NULL);
    if (!lines->dwarf)
        swi_lines_close(lines);
    return lines->dwarf != NULL;
}

void swi_lines_close(struct swi_lines *lines)
{
    dw.dwarf_end(lines->dwarf);
    dw.elf_end(lines->elf);
    swi_close(&lines->fd);
}

/* clang writes no .debug_aranges, without which dwarf_addrdie finds nothing. */
static bool find_unit(struct Dwarf *dwarf, uint64_t address, struct die *unit)
{
    if (dw.dwarf_addrdie(dwarf, address, unit))
        return true;
    size_t header;
    for (uint64_t at = 0, next; !dw.dwarf_nextcu(dwarf, at, &next, &header, 0, 0, 0); at = next)
        if (dw.dwarf_offdie(dwarf, at + header, unit) && dw.dwarf_haspc(unit, address) > 0)
            return true;
    return false;
}

const char *swi_lines_find(const struct swi_lines *lines, uint64_t address, uint32_t *line)
{
    struct die unit;
    int number = 0;
    void *row = find_unit(lines->dwarf, address, &unit) ? dw.dwarf_getsrc_die(&unit, address) : 0;
    if (!row || dw.dwarf_lineno(row, &number))
        return NULL;
    *line = (uint32_t)number;
    return dw.dwarf_linesrc(row, NULL, NULL);
}
