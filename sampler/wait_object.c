/* What a blocked call waits for, as one number. */
#include "sampler/wait_object.h"

#include <sys/syscall.h>

static uint64_t of_descriptor(int32_t fd)
{
    return fd < 0 ? 0 : (uint64_t)fd + 1;
}

uint64_t swi_wait_object(const struct swi_proc_syscall *call, const struct swi_memory *memory)
{
    int32_t fd;
    switch (call->number) {
    case SYS_futex:
        return call->args[0];
    case SYS_read:
    case SYS_readv:
    case SYS_pread64:
    case SYS_preadv:
    case SYS_write:
    case SYS_writev:
    case SYS_pwrite64:
    case SYS_pwritev:
    case SYS_recvfrom:
    case SYS_recvmsg:
    case SYS_recvmmsg:
    case SYS_sendto:
    case SYS_sendmsg:
    case SYS_sendmmsg:
    case SYS_sendfile:
    case SYS_accept:
    case SYS_accept4:
    case SYS_connect:
    case SYS_flock:
    case SYS_fcntl:
    case SYS_ioctl:
    case SYS_fsync:
    case SYS_fdatasync:
    case SYS_epoll_pwait:
#ifdef SYS_epoll_wait
    case SYS_epoll_wait:
#endif
        return of_descriptor((int32_t)call->args[0]);
    case SYS_ppoll:
#ifdef SYS_poll
    case SYS_poll:
#endif
        return (uint32_t)call->args[1] == 1 &&
                       swi_memory_read(memory, call->args[0], &fd, sizeof fd)
                   ? of_descriptor(fd)
                   : 0;
    default:
        return 0;
    }
}
