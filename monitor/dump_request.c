/* The page through which `stackwatch dump` asks for a log. */
#include "monitor/dump_request.h"

#include "base/sys.h"
#include "process/seccomp_probe.h"

#include <sys/mman.h>

void swi_doorbell_open(struct swi_doorbell *doorbell)
{
    const size_t size = sizeof *doorbell->page;
    *doorbell = (struct swi_doorbell){.fd = -1};
    if (!swi_call_is_safe(SWI_CALL_MEMFD_CREATE))
        return;
    int fd = (int)swi_sys(SYS_memfd_create, SWI_DOORBELL_NAME, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    /* Sealed, because a file that shrank would raise SIGBUS in the host. */
    bool made = fd >= 0 && swi_sys(SYS_ftruncate, fd, size) == 0 &&
                swi_sys(SYS_fcntl, fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0;
    long page = made ? swi_sys(SYS_mmap, 0, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0) : -1;
    if (page < 0) {
        swi_close(&fd);
        return;
    }
    swi_sys(SYS_madvise, page, size, MADV_DONTFORK);
    *doorbell = (struct swi_doorbell){(void *)page, fd};
}

void swi_doorbell_close(struct swi_doorbell *doorbell)
{
    if (!doorbell->page)
        return;
    swi_sys(SYS_munmap, doorbell->page, sizeof *doorbell->page);
    swi_close(&doorbell->fd);
    doorbell->page = NULL;
}
