/* System calls that bypass libc. They leave errno alone, are no cancellation points, and cannot
 * be interposed by a sanitizer or a preloaded library. All return a negative errno on failure,
 * and all are signal-safe. */
#ifndef SWI_BASE_SYS_H
#define SWI_BASE_SYS_H

#include "base/arch/arch.h"
#include "base/util.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/syscall.h>

/* Calls that old headers lack. They have one number on every architecture. */
enum { SWI_SYS_FSOPEN = 430, SWI_SYS_CLOSE_RANGE = 436 };

#define SWI_SYS_ARGS(number, a, b, c, d, e, f, ...)                                                \
    swi_syscall6(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))

/* swi_sys(SYS_read, fd, buffer, size) */
#define swi_sys(...) SWI_SYS_ARGS(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)

/* Always close-on-exec. A file that this creates has mode 0600. */
static inline int swi_open(int dir_fd, const char *path, int flags)
{
    return (int)swi_sys(SYS_openat, dir_fd, path, flags | O_CLOEXEC | O_NOCTTY, 0600);
}

/* Closes *fd if it is open, and marks it closed. */
static inline void swi_close(int *fd)
{
    if (*fd >= 0)
        swi_sys(SYS_close, *fd);
    *fd = -1;
}

static inline long swi_pread(int fd, void *buffer, size_t size, uint64_t offset)
{
    return swi_sys(SYS_pread64, fd, buffer, size, offset);
}

static inline int swi_getpid(void)
{
    return (int)swi_sys(SYS_getpid);
}

static inline int swi_gettid(void)
{
    return (int)swi_sys(SYS_gettid);
}

#endif
