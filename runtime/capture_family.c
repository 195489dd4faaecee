/* Finds, judges, moves and removes the capture files of a run. */
#include "runtime/capture_family.h"

#include "base/clock.h"
#include "base/index.h"
#include "base/sort.h"
#include "base/sys.h"
#include "process/proc.h"
#include "runtime/capture_file.h"

#include <sys/stat.h>

/* A file takes at least a block of the disk. Pruning happens about once for each 32nd of a bound.
 */
enum { DISK_BLOCK_BYTES = 4096, PRUNE_STEPS = 32 };

struct child {
    char suffix[24]; /* ".PID", or ".PID-N" where that was taken */
    uint64_t pid;
    bool is_idle; /* it is a child's file indeed, and nobody writes it */
    bool is_written;
    bool is_unfinished;
    uint64_t disk_bytes;
    uint64_t changed_ns;
};

struct family {
    int dir_fd;
    const char *name;
    SWI_VEC(struct child) children;
};

struct swi_file_name swi_name_with_suffix(const char *name, const char *suffix)
{
    struct swi_file_name joined;
    struct swi_writer out = swi_writer_to_buffer(joined.text, sizeof joined.text);
    swi_put_string(&out, name);
    swi_put_string(&out, suffix);
    return joined;
}

struct swi_file_name swi_name_with_tag(const char *name, const char *tag)
{
    const char *dot = strrchr(name, '.');
    size_t stem = dot ? (size_t)(dot - name) + 1 : 0;
    struct swi_file_name tagged;
    struct swi_writer out = swi_writer_to_buffer(tagged.text, sizeof tagged.text);
    swi_put(&out, name, stem);
    swi_print(&out, "%s.", tag);
    swi_put_string(&out, name + stem);
    return tagged;
}

int swi_open_folder_of(const char *path, const char **name)
{
    char folder[PATH_MAX];
    *name = strrchr(path, '/') + 1;
    *(char *)mempcpy(folder, path, (size_t)(*name - path)) = '\0';
    int fd = swi_open(AT_FDCWD, folder, O_RDONLY | O_DIRECTORY);
    /* A drop box may be written to but not listed. */
    return fd == -EACCES ? swi_open(AT_FDCWD, folder, O_PATH | O_DIRECTORY) : fd;
}

/* The pid as /proc has it, or 0 for a process that has ended. */
static uint64_t identify(const char *stat_path, uint64_t *start_ticks)
{
    char buffer[1024];
    struct swi_proc_stat stat;
    long length = swi_read_file(AT_FDCWD, stat_path, buffer, sizeof buffer);
    struct swi_cursor text = swi_cursor(buffer, length < 0 ? 0 : (size_t)length);
    if (!swi_proc_parse_stat(text, &stat) || stat.state == 'Z' || stat.state == 'X')
        return 0;
    *start_ticks = stat.start_ticks;
    return swi_take_number(&text, 10);
}

void swi_sign_status(struct swi_capture_status *status)
{
    status->writer_pid = identify("/proc/self/stat", &status->writer_start_ticks);
}

static enum swi_writer_kind writer_in(const struct swi_capture_status *status)
{
    char path[48];
    struct swi_capture_status living = {0};
    swi_format(path, sizeof path, "/proc/%lu/stat", status->writer_pid);
    if (!status->writer_pid || !identify(path, &living.writer_start_ticks) ||
        living.writer_start_ticks != status->writer_start_ticks)
        return SWI_WRITER_NONE;
    swi_sign_status(&living);
    return living.writer_pid == status->writer_pid ? SWI_WRITER_SELF : SWI_WRITER_OTHER;
}

enum swi_writer_kind swi_writer_of(int fd)
{
    struct swi_capture_status status;
    return swi_read_capture_status(fd, 0, &status) ? writer_in(&status) : SWI_WRITER_NONE;
}

static bool is_written(int fd)
{
    struct flock lock = {.l_type = F_RDLCK};
    return (swi_sys(SYS_fcntl, fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK) ||
           swi_writer_of(fd) != SWI_WRITER_NONE;
}

/* For a file without a status. */
static bool lacks_end_mark(int fd)
{
    char magic[SWI_CAPTURE_MAGIC_BYTES] = "";
    struct swi_chunk_header last = {0};
    long size = swi_sys(SYS_lseek, fd, 0, SEEK_END);
    swi_pread(fd, magic, sizeof magic, 0);
    swi_pread(fd, &last, sizeof last, (uint64_t)size - sizeof last);
    return memcmp(magic, SWI_CAPTURE_MAGIC, sizeof magic) == 0 &&
           (last.flags != SWI_CHUNK_END || last.stored_size);
}

bool swi_is_unfinished(int fd)
{
    struct swi_capture_status status;
    if (!swi_read_capture_status(fd, 0, &status))
        return lacks_end_mark(fd);
    return !(status.flags & SWI_STATUS_FINISHED) && status.size > SWI_STATUS_BYTES;
}

static void add_if_named_like_child(void *context, const char *name)
{
    struct family *family = context;
    size_t length = strlen(family->name);
    if (strncmp(name, family->name, length) != 0 || name[length] != '.')
        return;
    const char *suffix = name + length;
    size_t size = strlen(suffix);
    struct child *child;
    if (size < sizeof child->suffix && strspn(suffix + 1, "0123456789-") == size - 1 &&
        (child = swi_vec_push(&family->children))) {
        struct swi_cursor digits = swi_cursor(suffix + 1, size - 1);
        child->pid = swi_take_number(&digits, 10);
        memcpy(child->suffix, suffix, size);
    }
}

static struct family list_family(int dir_fd, const char *name)
{
    struct family family = {.dir_fd = dir_fd, .name = name};
    swi_each_entry(dir_fd, add_if_named_like_child, &family);
    return family;
}

/* Anything but a regular file is left unopened, since that may have effects. */
static int open_to_judge(int dir_fd, const char *name, struct stat *info)
{
    if (swi_sys(SYS_newfstatat, dir_fd, name, info, AT_SYMLINK_NOFOLLOW) < 0 ||
        !S_ISREG(info->st_mode))
        return -ENOENT;
    return swi_open(dir_fd, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
}

static void judge_children(struct family *family)
{
    for (size_t i = 0; i < family->children.count; i++) {
        struct child *child = &family->children.at[i];
        struct swi_file_name name = swi_name_with_suffix(family->name, child->suffix);
        struct swi_capture_status status;
        struct stat info = {0};
        int fd = open_to_judge(family->dir_fd, name.text, &info);
        if (swi_read_capture_status(fd, 0, &status) && child->pid &&
            status.child_pid == child->pid) {
            child->is_written = is_written(fd);
            child->is_idle = !child->is_written;
            child->is_unfinished = child->is_idle && swi_is_unfinished(fd);
            child->disk_bytes = SWI_MAX((uint64_t)info.st_size, (uint64_t)DISK_BLOCK_BYTES);
            child->changed_ns =
                (uint64_t)info.st_mtim.tv_sec * SWI_SECOND + (uint64_t)info.st_mtim.tv_nsec;
        }
        swi_close(&fd);
    }
}

static bool remove_child(const struct family *family, const struct child *child)
{
    struct swi_file_name name = swi_name_with_suffix(family->name, child->suffix);
    return swi_sys(SYS_unlinkat, family->dir_fd, name.text, 0) == 0;
}

static void remove_children_of(int dir_fd, const char *name)
{
    struct family family = list_family(dir_fd, name);
    judge_children(&family);
    for (size_t i = 0; i < family.children.count; i++)
        if (family.children.at[i].is_idle)
            remove_child(&family, &family.children.at[i]);
    swi_vec_deinit(&family.children);
}

static int move(const struct family *family, const char *suffix, const char *new_name)
{
    struct swi_file_name from = swi_name_with_suffix(family->name, suffix);
    struct swi_file_name to = swi_name_with_suffix(new_name, suffix);
    struct stat info = {0};
    int fd = open_to_judge(family->dir_fd, to.text, &info);
    bool is_taken = fd >= 0 && is_written(fd);
    swi_close(&fd);
    if (is_taken)
        return -EBUSY;
    return (int)swi_sys(SYS_renameat, family->dir_fd, from.text, family->dir_fd, to.text);
}

static int keep_as_previous(const struct family *family, struct swi_writer *notices)
{
    struct swi_file_name previous = swi_name_with_tag(family->name, "previous");
    int result = move(family, "", previous.text);
    if (result < 0)
        return result;
    remove_children_of(family->dir_fd, previous.text);
    size_t moved = 0;
    for (size_t i = 0; i < family->children.count; i++)
        if (family->children.at[i].is_idle)
            moved += move(family, family->children.at[i].suffix, previous.text) == 0;
    swi_print(notices, "stackwatch: the last run left an unfinished capture; it is kept as %s%s\n",
              previous.text, moved ? " with its children's files" : "");
    return 1;
}

int swi_clear_earlier_run(int dir_fd, const char *name, bool is_unfinished,
                          struct swi_writer *notices)
{
    struct family family = list_family(dir_fd, name);
    const struct child *written = NULL;
    judge_children(&family);
    for (size_t i = 0; i < family.children.count; i++) {
        is_unfinished |= family.children.at[i].is_unfinished;
        written = family.children.at[i].is_written ? &family.children.at[i] : written;
    }
    int result = is_unfinished ? keep_as_previous(&family, notices) : 0;
    for (size_t i = 0; !is_unfinished && i < family.children.count; i++)
        if (family.children.at[i].is_idle)
            remove_child(&family, &family.children.at[i]);
    if (written)
        swi_print(notices,
                  "stackwatch: warning: %s%s stays, since a process of an earlier run writes it\n",
                  name, written->suffix);
    swi_vec_deinit(&family.children);
    return result;
}

static int newest_first(const void *left, const void *right, void *context)
{
    const struct child *a = left;
    const struct child *b = right;
    (void)context;
    return a->changed_ns != b->changed_ns ? SWI_ORDER(b->changed_ns, a->changed_ns)
                                          : SWI_ORDER(b->pid, a->pid);
}

static bool remove_oldest(struct family *family, uint64_t max_bytes)
{
    uint64_t bytes = 0;
    size_t count = 0;
    bool removed = false;
    judge_children(family);
    swi_sort(family->children.at, family->children.count, sizeof(struct child), newest_first, NULL);
    for (size_t i = 0; i < family->children.count; i++) {
        const struct child *child = &family->children.at[i];
        if (!child->is_idle)
            continue;
        bytes += child->disk_bytes;
        if (++count > SWI_CHILD_FILES_MAX || bytes > max_bytes)
            removed |= remove_child(family, child);
    }
    return removed;
}

/* Children share no counter, so chance decides whose turn it is. */
static bool is_our_turn(uint64_t max_bytes, uint64_t added_bytes)
{
    uint64_t weight = SWI_MAX(added_bytes, max_bytes / SWI_CHILD_FILES_MAX);
    uint64_t chance = swi_hash_mix(swi_now(), (uint64_t)swi_getpid());
    return chance % (max_bytes / PRUNE_STEPS) < SWI_MAX(weight, (uint64_t)DISK_BLOCK_BYTES);
}

bool swi_prune_children(const char *path, uint64_t max_bytes, uint64_t added_bytes)
{
    if (!max_bytes || !is_our_turn(max_bytes, added_bytes))
        return false;
    const char *name;
    int dir_fd = swi_open_folder_of(path, &name);
    struct family family = list_family(dir_fd, name);
    bool removed = remove_oldest(&family, max_bytes);
    swi_vec_deinit(&family.children);
    swi_close(&dir_fd);
    return removed;
}
