/* The page through which `stackwatch dump` asks for a log. */
#include "monitor/dump_request.h"

#include "base/sys.h"
#include "process/seccomp_probe.h"

#include <sys/mman.h>

void swi_dump_request_open(struct swi_dump_request *dump_request)
{
    const size_t size = sizeof *dump_request->page;
    *dump_request = (struct swi_dump_request){.fd = -1};
    if (!swi_call_is_safe(SWI_CALL_MEMFD_CREATE))
        return;
    int fd = (int)swi_sys(SYS_memfd_create, SWI_DUMP_REQUEST_NAME, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    /* Sealed, because a file that shrank would raise SIGBUS in the host. */
    bool made = fd >= 0 && swi_sys(SYS_ftruncate, fd, size) == 0 &&
                swi_sys(SYS_fcntl, fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0;
    long page = made ? swi_sys(SYS_mmap, 0, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0) : -1;
    if (page < 0) {
        swi_close(&fd);
        return;
    }
    swi_sys(SYS_madvise, page, size, MADV_DONTFORK);
    *dump_request = (struct swi_dump_request){(void *)page, fd};
}

void swi_dump_request_close(struct swi_dump_request *dump_request)
{
    if (!dump_request->page)
        return;
    swi_sys(SYS_munmap, dump_request->page, sizeof *dump_request->page);
    swi_close(&dump_request->fd);
    dump_request->page = NULL;
}
