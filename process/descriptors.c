/* Reads /proc/PID/fd and /proc/PID/fdinfo. */
#include "process/descriptors.h"

#include "base/index.h"
#include "base/sys.h"
#include "base/writer.h"
#include "process/seccomp_probe.h"

#include <sys/stat.h>

const char *swi_fd_path(struct swi_fd fd, const char *folder, char path[SWI_PROC_PATH_BYTES])
{
    char file[24];
    return swi_thread_path(&(struct swi_process){.pid = fd.pid}, fd.proc_tid,
                           swi_format(file, sizeof file, "%s/%d", folder, fd.number), path);
}

const char *swi_fd_target(struct swi_fd fd, char target[SWI_FD_TARGET_BYTES])
{
    char path[SWI_PROC_PATH_BYTES];
    swi_read_link(AT_FDCWD, swi_fd_path(fd, "fd", path), target, SWI_FD_TARGET_BYTES);
    return target;
}

struct swi_file_key swi_file_key_of(const char *target)
{
    struct swi_cursor text = swi_cursor(target, strlen(target));
    if (*target == '/') {
        const char *name = strrchr(target, '/');
        return (struct swi_file_key){SWI_FILE_PATH, swi_hash_bytes(name, strlen(name))};
    }
    if (swi_take_literal(&text, "pipe:["))
        return (struct swi_file_key){SWI_FILE_PIPE, swi_take_number(&text, 10)};
    if (swi_take_literal(&text, "socket:["))
        return (struct swi_file_key){SWI_FILE_SOCKET, swi_take_number(&text, 10)};
    return (struct swi_file_key){.type = strstr(target, "pidfd") ? SWI_FILE_PIDFD : SWI_FILE_OTHER};
}

void swi_fd_each_info(struct swi_fd fd, bool (*visit)(void *context, struct swi_cursor line),
                      void *context)
{
    char buffer[1024];
    swi_each_line_at(swi_fd_path(fd, "fdinfo", buffer), buffer, sizeof buffer, visit, context);
}

struct info_search {
    const char *label;
    int64_t value;
};

static bool find_label(void *context, struct swi_cursor line)
{
    struct info_search *search = context;
    if (!swi_take_literal(&line, search->label))
        return true;
    uint64_t value = swi_take_number(&line, 10);
    search->value = line.failed ? -1 : (int64_t)value;
    return false;
}

int64_t swi_fd_info(struct swi_fd fd, const char *label)
{
    struct info_search search = {label, -1};
    swi_fd_each_info(fd, find_label, &search);
    return search.value;
}

/* The link's own mode tells, and has neither bit for O_PATH. */
bool swi_fd_allows(struct swi_fd fd, bool writing)
{
    char path[SWI_PROC_PATH_BYTES];
    struct stat link = {0};
    swi_sys(SYS_newfstatat, AT_FDCWD, swi_fd_path(fd, "fd", path), &link, AT_SYMLINK_NOFOLLOW);
    return link.st_mode & (writing ? S_IWUSR : S_IRUSR);
}

/* struct statx, which musl has lacked until lately. */
struct file_status {
    uint32_t unused[7];
    uint16_t mode, padding;
    uint64_t inode;
    uint64_t unused_too[12];
    uint64_t device;
    uint64_t spare[14];
};

/* stat() would ask the server of an NFS or FUSE file, and a dead server is a cause of hangs. */
struct swi_file_id swi_fd_file_id(struct swi_fd fd)
{
    enum { FROM_CACHE = 0x4000, TYPE_AND_INODE = 0x101 };
    _Static_assert(sizeof(struct file_status) == 256, "the kernel's size");
    char path[SWI_PROC_PATH_BYTES];
    struct file_status status = {0};
    if (swi_call_is_safe(SWI_CALL_STATX))
        swi_sys(SYS_statx, AT_FDCWD, swi_fd_path(fd, "fd", path), FROM_CACHE, TYPE_AND_INODE,
                &status);
    return (struct swi_file_id){status.device, status.inode, S_ISFIFO(status.mode)};
}
