/* Fault logs on disk. */
#include "watch/log_file.h"

#include "base/clock.h"
#include "base/sys.h"
#include "base/writer.h"
#include "report/words.h"

#include <unistd.h>

enum { NAME_ATTEMPTS = 100, PRUNE_ROUNDS = 16 };

/* What follows the prefix in our names; 0 stands for a digit. */
static const char stamp_shape[] = "-00000000-000000.000-0";

static void make_name(struct swi_log_name *name, const struct swi_fault *fault, unsigned attempt)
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

struct census {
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
    struct census *census = context;
    if (!is_ours(name, census->prefix))
        return;
    census->count++;
    if (strcmp(name, census->newest) != 0 &&
        (!census->oldest[0] || strcmp(name, census->oldest) < 0))
        memcpy(census->oldest, name, strlen(name) + 1);
}

/* By prefix, so that a storm of hangs does not push out a crash. */
static void prune(int dir_fd, const char *prefix, const char *newest, unsigned max_logs)
{
    for (int round = 0; round < PRUNE_ROUNDS; round++) {
        struct census census = {.prefix = prefix, .newest = newest};
        swi_each_entry(dir_fd, count_log, &census);
        if (census.count <= max_logs || swi_sys(SYS_unlinkat, dir_fd, census.oldest, 0) < 0)
            return;
    }
}

static int open_dir(const struct swi_log_dir *dir)
{
    int fd = swi_open(AT_FDCWD, dir->path, O_RDONLY | O_DIRECTORY);
    /* A drop box may be written to but not listed. */
    return fd == -EACCES ? swi_open(AT_FDCWD, dir->path, O_PATH | O_DIRECTORY) : fd;
}

int swi_log_save(const struct swi_log_dir *dir, const struct swi_fault *fault, const char *text,
                 size_t size, struct swi_log_name *name)
{
    int dir_fd = open_dir(dir);
    if (dir_fd < 0)
        return dir_fd;
    int result = name->text[0] ? publish(dir_fd, name->text, true, text, size) : -EEXIST;
    for (unsigned attempt = 0; !name->text[0] && result == -EEXIST && attempt < NAME_ATTEMPTS;
         attempt++) {
        make_name(name, fault, attempt);
        result = publish(dir_fd, name->text, false, text, size);
        if (result < 0)
            name->text[0] = '\0';
        else
            prune(dir_fd, swi_fault_prefix(fault->kind), name->text, dir->max_logs);
    }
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

void swi_log_to_stderr(const struct swi_log_dir *dir, const struct swi_log_name *name, int error,
                       const char *verdict, const struct swi_bytes *text)
{
    char buffer[4096];
    struct swi_writer out = swi_writer_to_fd(STDERR_FILENO, buffer, sizeof buffer);
    if (error) {
        swi_print(&out, "stackwatch: cannot write a fault log in %s: %s; here it is:\n", dir->path,
                  swi_strerror(error));
        swi_put(&out, text->at, text->count);
    } else {
        swi_print(&out, "stackwatch: %s\nstackwatch: fault log: %s/%s\n", verdict, dir->path,
                  name->text);
    }
    swi_writer_flush(&out);
}
