/* Opens files whose paths come from outside, and reads them with pread. */
#include "symbolize/file.h"

#include "base/sys.h"

int swi_open_regular(const char *path, bool follow_link, struct stat *status)
{
    *status = (struct stat){0};
    /* Look first: merely opening a device or a FIFO has effects. */
    long result =
        swi_sys(SYS_newfstatat, AT_FDCWD, path, status, follow_link ? 0 : AT_SYMLINK_NOFOLLOW);
    if (result < 0)
        return (int)result;
    if (!S_ISREG(status->st_mode))
        return S_ISLNK(status->st_mode) ? -ELOOP : -ENODEV;
    int fd = swi_open(AT_FDCWD, path, O_RDONLY | O_NONBLOCK | (follow_link ? 0 : O_NOFOLLOW));
    if (fd >= 0 && (swi_sys(SYS_fstat, fd, status) < 0 || !S_ISREG(status->st_mode))) {
        swi_close(&fd);
        return -ENODEV;
    }
    return fd;
}

static size_t read_file(void *fd, uint64_t offset, void *buffer, size_t size)
{
    size_t done = 0;
    while (done < size) {
        long got = swi_pread((int)(intptr_t)fd, (char *)buffer + done, size - done, offset + done);
        if (got > 0)
            done += (size_t)got;
        else if (got != -EINTR)
            break;
    }
    return done;
}

struct swi_memory swi_file_memory(int fd)
{
    return (struct swi_memory){read_file, (void *)(intptr_t)fd};
}
