/* Output files that appear whole or not at all. */
#include "tools/cli.h"

#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Creates an empty file with a fresh name beside output->path. */
static int open_named(struct swi_output *output)
{
    char copy[PATH_MAX];
    memcpy(copy, output->path, sizeof copy);
    int length = snprintf(output->temporary, PATH_MAX, "%s/.stackwatch-XXXXXX", dirname(copy));
    errno = ENAMETOOLONG;
    int fd = length < PATH_MAX ? mkostemp(output->temporary, O_CLOEXEC) : -1;
    if (fd < 0)
        output->temporary[0] = 0;
    return fd;
}

/* A file without a name leaves nothing behind, however we end. Naming it later needs /proc. */
static int open_unnamed(const struct swi_output *output)
{
    char copy[PATH_MAX];
    memcpy(copy, output->path, sizeof copy);
    if (access("/proc/self/fd", F_OK))
        return -1;
    return open(dirname(copy), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600);
}

/* /dev/stdout and its kin may lead to a regular file, which the shell has opened for us. */
static bool names_a_descriptor(const char *path)
{
    return swi_starts_with(path, "/dev/std") || swi_starts_with(path, "/dev/fd/") ||
           swi_starts_with(path, "/proc/self/fd/");
}

static int open_path(struct swi_output *output, const char *path)
{
    struct stat status;
    bool exists = stat(path, &status) == 0;
    if (exists && (!S_ISREG(status.st_mode) || names_a_descriptor(path)))
        return open(path, O_WRONLY | O_APPEND | O_CLOEXEC | O_NOCTTY);
    if (exists ? access(path, W_OK) || !realpath(path, output->path) : errno != ENOENT || !*path)
        return -1;
    if (!exists)
        (void)snprintf(output->path, sizeof output->path, "%s", path);
    int fd = open_unnamed(output);
    return fd >= 0 ? fd : open_named(output);
}

int swi_output_open(struct swi_output *output, const char *path)
{
    bool to_stdout = !path || strcmp(path, "-") == 0;
    output->name = to_stdout ? "standard output" : path;
    output->path[0] = output->temporary[0] = 0;
    int fd = to_stdout ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3) : open_path(output, path);
    if (fd < 0)
        return swi_complain("cannot write %s: %s", output->name, strerror(errno));
    output->writer = swi_writer_to_fd(fd, output->buffer, sizeof output->buffer);
    return SWI_EXIT_OK;
}

/* link() cannot replace a file, so the unnamed one gets a fresh name first. */
static int give_name(struct swi_output *output)
{
    char handle[32];
    swi_format(handle, sizeof handle, "/proc/self/fd/%d", output->writer.fd);
    int placeholder = open_named(output);
    if (placeholder < 0)
        return -1;
    close(placeholder);
    unlink(output->temporary);
    return linkat(AT_FDCWD, handle, AT_FDCWD, output->temporary, AT_SYMLINK_FOLLOW);
}

static int publish(struct swi_output *output)
{
    if (fdatasync(output->writer.fd) && errno != EINVAL)
        return -errno;
    if ((!output->temporary[0] && give_name(output)) || rename(output->temporary, output->path))
        return -errno;
    output->temporary[0] = 0;
    return 0;
}

int swi_output_close(struct swi_output *output, int status)
{
    int failure = status ? 0 : swi_writer_flush(&output->writer);
    if (!status && !failure && output->path[0])
        failure = publish(output);
    close(output->writer.fd);
    if (output->temporary[0])
        unlink(output->temporary);
    return failure ? swi_complain("cannot write %s: %s", output->name, strerror(-failure)) : status;
}
