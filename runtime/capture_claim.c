/* Chooses, locks and clears the file that a capture goes to. */
#include "runtime/capture_claim.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/sys.h"
#include "runtime/capture_family.h"

#include <sys/stat.h>

enum { NAMES_MAX = 1000, ATTEMPTS_MAX = 10 };

#define LOCK_PATIENCE (100 * SWI_MS)

/* The claim of one name. Its steps return -EBUSY if another writer has the file, and -EAGAIN if the
 * name no longer leads to the file that was opened. */
struct attempt {
    struct swi_claim *claim;
    struct swi_capture_file *file;
    int dir_fd;
    struct swi_file_name name;
    bool is_new;
    bool has_cleared; /* the earlier run */
    struct stat info;
};

static int look_up(const struct attempt *attempt, struct stat *info)
{
    return (int)swi_sys(SYS_newfstatat, attempt->dir_fd, attempt->name.text, info,
                        AT_SYMLINK_NOFOLLOW);
}

/* O_NONBLOCK keeps a FIFO from hanging us. */
static int open_file(struct attempt *attempt)
{
    attempt->is_new = look_up(attempt, &attempt->info) < 0;
    attempt->file->is_regular = attempt->is_new || S_ISREG(attempt->info.st_mode);
    int how = attempt->file->is_regular ? O_RDWR : O_WRONLY | O_APPEND;
    int fd = swi_open(attempt->dir_fd, attempt->name.text,
                      how | O_NOFOLLOW | O_NONBLOCK | (attempt->is_new ? O_CREAT | O_EXCL : 0));
    if (fd < 0)
        return fd == (attempt->is_new ? -EEXIST : -ENOENT) ? -EAGAIN : fd;
    attempt->file->fd = fd;
    return 0;
}

/* A file system without locks leaves only the status to go by. */
static bool try_lock(int fd)
{
    long result = swi_sys(SYS_fcntl, fd, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK});
    return result != -EAGAIN && result != -EACCES;
}

static int lock(struct attempt *attempt)
{
    int fd = attempt->file->fd;
    enum swi_writer_kind writer = swi_writer_of(fd);
    if (writer == SWI_WRITER_OTHER)
        return -EBUSY;
    /* Another run may hold the lock of our own file for a moment, until it has read the status. */
    for (uint64_t deadline_ns = swi_now() + LOCK_PATIENCE; !try_lock(fd);) {
        if (writer != SWI_WRITER_SELF || swi_now() > deadline_ns)
            return -EBUSY;
        swi_sleep_until(swi_now() + SWI_MS);
    }
    struct stat named = {0};
    if (swi_sys(SYS_fstat, fd, &attempt->info) < 0 || look_up(attempt, &named) < 0 ||
        named.st_ino != attempt->info.st_ino || !S_ISREG(named.st_mode))
        return -EAGAIN;
    return swi_writer_of(fd) == SWI_WRITER_OTHER ? -EBUSY : 0;
}

static int clear(struct attempt *attempt)
{
    struct swi_writer *notices = &attempt->claim->notices;
    const char *name = attempt->name.text;
    int fd = attempt->file->fd;
    int kept = attempt->has_cleared
                   ? 0
                   : swi_clear_earlier_run(attempt->dir_fd, name, swi_is_unfinished(fd), notices);
    attempt->has_cleared = true;
    if (kept < 0)
        swi_print(notices,
                  "stackwatch: warning: the last run left %s unfinished, and it cannot be moved "
                  "(%s); this run is added to it\n",
                  name, swi_strerror(kept));
    if (kept)
        return kept < 0 ? 0 : -EAGAIN;
    if (attempt->claim->mode == SWI_CLAIM_RECREATE) {
        if (!attempt->is_new && swi_sys(SYS_unlinkat, attempt->dir_fd, name, 0) == 0)
            return -EAGAIN;
        swi_sys(SYS_fchmod, fd, 0600);
    }
    attempt->info.st_size = 0;
    return attempt->is_new ? 0 : (int)swi_sys(SYS_ftruncate, fd, 0);
}

static int sign(const struct attempt *attempt)
{
    struct swi_capture_file *file = attempt->file;
    bool is_child = attempt->claim->mode == SWI_CLAIM_CHILD;
    if (file->inode == attempt->info.st_ino && !attempt->is_new)
        return 0;
    swi_capture_file_attach(file, (uint64_t)attempt->info.st_size, attempt->claim->max_bytes);
    swi_sign_status(&file->status);
    file->status.child_pid = is_child ? (uint64_t)swi_getpid() : 0;
    file->status.flags &= ~(uint64_t)SWI_STATUS_FINISHED;
    /* On a full disk a later write adds the status. But nothing would ever remove a child's file
     * that has none. */
    int result = swi_capture_file_save_status(file);
    if (result < 0 && is_child && attempt->is_new) {
        swi_sys(SYS_unlinkat, attempt->dir_fd, attempt->name.text, 0);
        return result;
    }
    file->inode = attempt->info.st_ino;
    return 0;
}

static int try_once(struct attempt *attempt)
{
    enum swi_claim_mode mode = attempt->claim->mode;
    int result = open_file(attempt);
    if (result < 0 || !attempt->file->is_regular)
        return result;
    result = lock(attempt);
    if (result == 0 && (mode == SWI_CLAIM_REPLACE || mode == SWI_CLAIM_RECREATE))
        result = clear(attempt);
    if (result == 0)
        result = sign(attempt);
    if (result < 0)
        swi_close(&attempt->file->fd);
    return result;
}

/* Processes in different pid namespaces can have one pid. */
static struct swi_file_name choose_name(const char *name, enum swi_claim_mode mode, unsigned number)
{
    char part[32] = "";
    if (mode == SWI_CLAIM_CHILD && number == 1)
        swi_format(part, sizeof part, ".%d", swi_getpid());
    else if (mode == SWI_CLAIM_CHILD)
        swi_format(part, sizeof part, ".%d-%u", swi_getpid(), number);
    else if (number > 1)
        return swi_name_with_tag(name, swi_format(part, sizeof part, "parallel-%u", number));
    return swi_name_with_suffix(name, part);
}

static void change_path(struct swi_claim *claim, const char *old_name, const char *new_name)
{
    size_t folder = (size_t)(old_name - claim->path);
    swi_print(&claim->notices,
              "stackwatch: warning: another run is writing %s; this one is recorded in %s\n",
              old_name, new_name);
    struct swi_writer out = swi_writer_to_buffer(claim->path + folder, PATH_MAX - folder);
    swi_put_string(&out, new_name);
}

int swi_claim_capture(struct swi_capture_file *file, struct swi_claim *claim)
{
    const char *name;
    struct attempt attempt = {claim, file, .dir_fd = swi_open_folder_of(claim->path, &name)};
    int result = attempt.dir_fd < 0 ? attempt.dir_fd : *name ? -EBUSY : -EISDIR;
    for (unsigned number = 1; result == -EBUSY && number <= NAMES_MAX; number++) {
        attempt.name = choose_name(name, claim->mode, number);
        attempt.has_cleared = false;
        result = -EAGAIN;
        for (int i = 0; result == -EAGAIN && i < ATTEMPTS_MAX; i++)
            result = try_once(&attempt);
        if (result == -EAGAIN)
            result = -EBUSY;
        if (result == 0 && number > 1 && claim->mode != SWI_CLAIM_CHILD)
            change_path(claim, name, attempt.name.text);
    }
    swi_close(&attempt.dir_fd);
    return result;
}
