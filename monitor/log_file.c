/* Fault logs on disk. */
#include "monitor/log_file.h"

#include "base/clock.h"
#include "base/sys.h"
#include "base/writer.h"
#include "fault/analysis/signature.h"
#include "monitor/state.h"
#include "process/stderr.h"
#include "report/text/words.h"

#include <sys/stat.h>

enum { NAME_ATTEMPTS = 100, PRUNE_ROUNDS = 16 };

/* How long a log on stderr waits for its reader to take more, and how long in all. */
enum { READER_STALL_MS = 1000, READER_TOTAL_MS = 5000 };

/* What follows the prefix in our names; 0 stands for a digit. */
static const char stamp_shape[] = "-00000000-000000.000-0";

static void make_name(struct swi_log_name *name, const struct swi_fault_event *fault,
                      unsigned attempt)
{
    struct swi_words words;
    /* A later millisecond, where the name is taken, keeps one shape and the order. */
    const char *date =
        swi_date_words(&words, fault->at_ns + (uint64_t)swi_realtime_offset() + attempt * SWI_MS);
    swi_format(name->text, sizeof name->text, "%s-%.4s%.2s%.2s-%.2s%.2s%.6s-%d.log",
               swi_fault_prefix(fault->kind), date, date + 5, date + 8, date + 11, date + 14,
               date + 17, swi_getpid());
}

static int write_and_close(int fd, const char *text, size_t size)
{
    struct swi_writer out = swi_writer_to_fd(fd, NULL, 0);
    swi_put(&out, text, size);
    int result = swi_writer_flush(&out);
    swi_close(&fd);
    return result;
}

/* The draft's name is hidden, and its O_EXCL keeps other writers from the final name too. */
static int publish(int dir_fd, const char *name, bool replace, const char *text, size_t size)
{
    char draft[SWI_LOG_NAME_BYTES + 24];
    swi_format(draft, sizeof draft, ".%s.%d", name, replace ? swi_gettid() : 0);
    int fd = swi_open(dir_fd, draft, O_WRONLY | O_CREAT | O_EXCL | O_NOFOLLOW);
    if (fd < 0)
        return fd;
    int result = write_and_close(fd, text, size);
    if (result == 0 && !replace && swi_sys(SYS_faccessat, dir_fd, name, F_OK) == 0)
        result = -EEXIST;
    if (result == 0)
        result = (int)swi_sys(SYS_renameat, dir_fd, draft, dir_fd, name);
    if (result < 0)
        swi_sys(SYS_unlinkat, dir_fd, draft, 0);
    return result;
}

struct log_count {
    const char *prefix;
    const char *newest; /* never the one to go, even if the clock has been set back */
    size_t count;
    char oldest[SWI_LOG_NAME_BYTES];
};

static bool is_ours(const char *name, const char *prefix)
{
    size_t length = strlen(prefix);
    if (strncmp(name, prefix, length) != 0 || strlen(name) >= SWI_LOG_NAME_BYTES)
        return false;
    name += length;
    for (const char *shape = stamp_shape; *shape; shape++, name++)
        if (*shape == '0' ? *name < '0' || *name > '9' : *name != *shape)
            return false;
    return strcmp(name + strspn(name, "0123456789"), ".log") == 0;
}

static void count_log(void *context, const char *name)
{
    struct log_count *log_count = context;
    if (!is_ours(name, log_count->prefix))
        return;
    log_count->count++;
    if (strcmp(name, log_count->newest) != 0 &&
        (!log_count->oldest[0] || strcmp(name, log_count->oldest) < 0))
        memcpy(log_count->oldest, name, strlen(name) + 1);
}

/* By prefix, so that a storm of hangs does not push out a crash. */
static void prune(int dir_fd, const char *prefix, const char *newest, unsigned max_logs)
{
    for (int round = 0; round < PRUNE_ROUNDS; round++) {
        struct log_count log_count = {.prefix = prefix, .newest = newest};
        swi_each_entry(dir_fd, count_log, &log_count);
        if (log_count.count <= max_logs || swi_sys(SYS_unlinkat, dir_fd, log_count.oldest, 0) < 0)
            return;
    }
}

static int open_dir(const struct swi_log_dir *dir)
{
    int fd = swi_open(AT_FDCWD, dir->path, O_RDONLY | O_DIRECTORY);
    /* A drop box may be written to but not listed. */
    return fd == -EACCES ? swi_open(AT_FDCWD, dir->path, O_PATH | O_DIRECTORY) : fd;
}

/* Only if it is this user's, and no link. */
static int open_user_dir(int dir_fd, const char *name)
{
    struct stat info = {0};
    int fd = swi_open(dir_fd, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
    if (swi_sys(SYS_fstat, fd, &info) == 0 && info.st_uid == swi_sys(SYS_geteuid))
        return fd;
    swi_close(&fd);
    return -EACCES;
}

struct saving {
    const struct swi_log_dir *dir;
    const struct swi_fault_event *fault;
    const char *text;
    size_t size;
};

static int save_in(int dir_fd, const struct saving *log, struct swi_log_name *name)
{
    int result = name->text[0] ? publish(dir_fd, name->text, true, log->text, log->size) : -EEXIST;
    for (unsigned attempt = 0; !name->text[0] && result == -EEXIST && attempt < NAME_ATTEMPTS;
         attempt++) {
        make_name(name, log->fault, attempt);
        result = publish(dir_fd, name->text, false, log->text, log->size);
        if (result < 0)
            name->text[0] = '\0';
        else
            prune(dir_fd, swi_fault_prefix(log->fault->kind), name->text, log->dir->max_logs);
    }
    return result;
}

static int save_as_user(int dir_fd, const struct saving *log, struct swi_log_name *name)
{
    char user_dir[16];
    struct swi_log_name file = {0};
    const char *slash = strchr(name->text, '/');
    swi_format(file.text, sizeof file.text, "%s", slash ? slash + 1 : "");
    swi_format(user_dir, sizeof user_dir, SWI_LOG_USER_DIR, (unsigned)swi_sys(SYS_geteuid));
    int fd = open_user_dir(dir_fd, user_dir);
    int result = fd < 0 ? fd : save_in(fd, log, &file);
    swi_close(&fd);
    if (result == 0)
        swi_format(name->text, sizeof name->text, "%s/%s", user_dir, file.text);
    return result;
}

int swi_log_save(const struct swi_log_dir *dir, const struct swi_fault_event *fault,
                 const char *text, size_t size, struct swi_log_name *name)
{
    const struct saving log = {dir, fault, text, size};
    int dir_fd = open_dir(dir);
    if (dir_fd < 0)
        return dir_fd;
    int result = strchr(name->text, '/') ? -EACCES : save_in(dir_fd, &log, name);
    if (result == -EACCES)
        result = save_as_user(dir_fd, &log, name);
    swi_close(&dir_fd);
    return result;
}

int swi_log_append(const struct swi_log_dir *dir, const struct swi_log_name *name,
                   const struct swi_bytes *text, size_t max_bytes)
{
    char path[SWI_LOG_DIR_BYTES + SWI_LOG_NAME_BYTES];
    swi_log_path(path, sizeof path, dir, name);
    int fd = swi_open(AT_FDCWD, path, O_WRONLY | O_APPEND | O_NOFOLLOW | O_NONBLOCK);
    if (fd < 0)
        return fd;
    long size = swi_sys(SYS_lseek, fd, 0, SEEK_END);
    bool fits = size >= 0 && (size_t)size + text->count <= max_bytes;
    int result = write_and_close(fd, text->at, fits ? text->count : 0);
    return fits ? result : -EFBIG;
}

void swi_log_path(char *path, size_t size, const struct swi_log_dir *dir,
                  const struct swi_log_name *name)
{
    struct swi_writer out = swi_writer_to_buffer(path, size);
    if (!name->text[0])
        return;
    swi_put_string(&out, dir->path);
    swi_put_char(&out, '/');
    swi_put_string(&out, name->text);
}

static void send_log(const char *heading, const struct swi_bytes *text)
{
    /* A reader that let the last log down is not waited for until it takes something. */
    bool was_stuck = __atomic_load_n(&swi_monitor.stderr_is_stuck, __ATOMIC_RELAXED);
    struct swi_stderr out =
        swi_stderr_open(was_stuck ? SWI_STDERR_LINE_MS : READER_STALL_MS, READER_TOTAL_MS);
    swi_stderr_put(&out, heading, strlen(heading));
    out.stall_ms = READER_STALL_MS;
    swi_stderr_put(&out, text->at, text->count);
    __atomic_store_n(&swi_monitor.stderr_is_stuck, swi_stderr_close(&out) == -ETIMEDOUT,
                     __ATOMIC_RELAXED);
}

void swi_log_to_stderr(const struct swi_log_dir *dir, const struct swi_log_name *name, int error,
                       const char *verdict, const struct swi_bytes *text)
{
    char lines[4096];
    if (error) {
        send_log(swi_format(lines, sizeof lines,
                            "stackwatch: cannot write a fault log in %s: %s; here it is:\n",
                            dir->path, swi_strerror(error)),
                 text);
        return;
    }
    swi_format(lines, sizeof lines, "stackwatch: %s\nstackwatch: fault log: %s/%s\n", verdict,
               dir->path, name->text);
    swi_stderr_say(lines, strlen(lines));
}
