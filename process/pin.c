/* Does for a plugin with libstackwatch.a what -z nodelete does for the shared library. */
#include "process/pin.h"

#include "base/util.h"

#include <dlfcn.h>
#include <elf.h>
#include <errno.h>
#include <sys/auxv.h>

/* The linker's name for the ELF header of the module that this file ends up in. */
extern const Elf64_Ehdr __ehdr_start __attribute__((visibility("hidden")));

static bool is_in_program(void)
{
    return getauxval(AT_PHDR) == (uintptr_t)&__ehdr_start + __ehdr_start.e_phoff;
}

void swi_pin_library(void)
{
    static bool pinned;
    if (__atomic_load_n(&pinned, __ATOMIC_RELAXED) || is_in_program())
        return;
    int saved_errno = errno;
    Dl_info module;
    if (dladdr(&pinned, &module) &&
        !dlopen(module.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE))
        dlerror(); /* the host's next call must not find an error of ours */
    __atomic_store_n(&pinned, true, __ATOMIC_RELAXED);
    errno = saved_errno;
}
