/* Looks clock_gettime up in the vDSO. dlsym() would take the loader's lock, and musl's cannot. */
#include "base/vdso.h"

#include <elf.h>
#include <string.h>
#include <sys/auxv.h>

swi_clock_reader *swi_vdso_clock_reader(void)
{
    const char *image = (const char *)getauxval(AT_SYSINFO_EHDR);
    if (!image)
        return NULL;
    /* The kernel maps the whole file, section headers included. */
    const Elf64_Ehdr *header = (const void *)image;
    const Elf64_Shdr *sections = (const void *)(image + header->e_shoff);
    for (const Elf64_Shdr *table = sections; table < sections + header->e_shnum; table++) {
        const Elf64_Sym *symbols = (const void *)(image + table->sh_offset);
        for (size_t i = 0; table->sh_type == SHT_DYNSYM && i < table->sh_size / sizeof *symbols;
             i++) {
            const char *name = image + sections[table->sh_link].sh_offset + symbols[i].st_name;
            if (strcmp(name, "__vdso_clock_gettime") == 0 ||
                strcmp(name, "__kernel_clock_gettime") == 0)
                return (swi_clock_reader *)((uintptr_t)image + symbols[i].st_value -
                                            table->sh_addr + table->sh_offset);
        }
    }
    return NULL;
}
