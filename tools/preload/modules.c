/* Tells which module an address lies in. dladdr() would also go through all the module's symbols,
 * and a few such searches of libc are a tenth of what we add to a short program. */
#include "tools/preload/preload.h"

#include <link.h>

static bool holds(const struct dl_phdr_info *module, uintptr_t address)
{
    for (size_t i = 0; i < module->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &module->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD &&
            address - module->dlpi_addr - segment->p_vaddr < segment->p_memsz)
            return true;
    }
    return false;
}

static int holds_both(struct dl_phdr_info *module, size_t size, void *pair)
{
    (void)size;
    const uintptr_t *addresses = pair;
    return holds(module, addresses[0]) && holds(module, addresses[1]);
}

bool swi_preload_in_one_module(const void *first, const void *second)
{
    return dl_iterate_phdr(holds_both, (uintptr_t[]){(uintptr_t)first, (uintptr_t)second});
}
