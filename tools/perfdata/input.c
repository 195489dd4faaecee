/* The bytes of a perf.data. It is read, not mapped: mapped pages would count as our memory, and a
 * file that shrinks would raise SIGBUS. */
#include "tools/perfdata/input.h"

#include "base/writer.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

void swi_window_compact(struct swi_window *window)
{
    memmove(window->bytes, window->bytes + window->start, window->end - window->start);
    window->end -= window->start;
    window->start = 0;
}

void swi_bytes_open(struct swi_perfdata_bytes *input, struct swi_recording *recording,
                    const struct swi_perfdata_input *source)
{
    *input = (struct swi_perfdata_bytes){.recording = recording,
                                         .source = source,
                                         .fd = source->fd,
                                         .limit = UINT64_MAX,
                                         .window.bytes = malloc(SWI_WINDOW_BYTES)};
    swi_recording_got(recording, input->window.bytes);
    struct stat file;
    off_t offset = lseek(source->fd, 0, SEEK_CUR);
    if (fstat(source->fd, &file) || !S_ISREG(file.st_mode) || offset < (off_t)source->head_size)
        return;
    input->seekable = true;
    input->base = (uint64_t)offset - source->head_size;
    input->size = swi_sub_saturating((uint64_t)file.st_size, input->base);
    recording->written_s = file.st_mtime;
}

void swi_bytes_close(struct swi_perfdata_bytes *input)
{
    if (input->source && input->fd != input->source->fd)
        close(input->fd);
    free(input->window.bytes);
}

/* One read, at `position` if the input can seek. 0 at the end and on failure. */
static size_t read_some(struct swi_perfdata_bytes *input, uint64_t position, void *to, size_t size)
{
    const struct swi_perfdata_input *source = input->source;
    if (input->seekable && position >= input->size)
        return 0;
    if (!input->seekable && input->head_used < source->head_size) {
        size = SWI_MIN(size, source->head_size - input->head_used);
        memcpy(to, (const char *)source->head + input->head_used, size);
        input->head_used += size;
        return size;
    }
    for (;;) {
        ssize_t got = input->seekable ? pread(input->fd, to, size, (off_t)(input->base + position))
                                      : read(input->fd, to, size);
        if (got >= 0)
            return (size_t)got;
        if (errno == EAGAIN)
            poll(&(struct pollfd){.fd = input->fd, .events = POLLIN}, 1, -1);
        else if (errno != EINTR)
            break;
    }
    swi_recording_fail(input->recording, -errno, "cannot read it: %s", swi_strerror(errno));
    return 0;
}

static bool refill(struct swi_perfdata_bytes *input)
{
    struct swi_window *window = &input->window;
    swi_window_compact(window);
    uint64_t next = input->position + window->end;
    size_t room = SWI_MIN(SWI_WINDOW_BYTES - window->end, input->limit - next);
    size_t got = room ? read_some(input, next, window->bytes + window->end, room) : 0;
    window->end += got;
    if (got && input->source->progress)
        input->source->progress(input->source->context, next + got);
    return got;
}

struct swi_cursor swi_bytes_peek(struct swi_perfdata_bytes *input, size_t size)
{
    while (input->window.end - input->window.start < size && refill(input))
        continue;
    return swi_window_unread(&input->window);
}

bool swi_bytes_skip(struct swi_perfdata_bytes *input, uint64_t size, struct swi_bytes *copy)
{
    while (size) {
        struct swi_cursor unread = swi_bytes_peek(input, 1);
        size_t step = SWI_MIN(size, unread.size);
        if (!step || (copy && !swi_recording_got(input->recording,
                                                 swi_vec_copy_in(copy, 1, unread.start, step))))
            return false;
        input->window.start += step;
        input->position += step;
        size -= step;
    }
    return true;
}

void swi_bytes_select(struct swi_perfdata_bytes *input, uint64_t position, uint64_t size)
{
    input->window.start = input->window.end = 0;
    input->position = position;
    input->limit = position + SWI_MIN(size, UINT64_MAX - position);
}

bool swi_bytes_read_at(struct swi_perfdata_bytes *input, uint64_t position, void *buffer,
                       size_t size)
{
    for (size_t done = 0, got; done < size; done += got) {
        got = read_some(input, position + done, (char *)buffer + done, size - done);
        if (!got)
            return false;
    }
    return true;
}

/* Returns 0 or a negative errno. */
static int copy_all(struct swi_perfdata_bytes *input, int fd)
{
    char buffer[SWI_WINDOW_BYTES / 4];
    struct swi_writer out = swi_writer_to_fd(fd, buffer, sizeof buffer);
    for (struct swi_cursor unread; !out.error && (unread = swi_bytes_peek(input, 1)).size;) {
        swi_put(&out, unread.start, unread.size);
        swi_bytes_skip(input, unread.size, NULL);
    }
    return swi_writer_flush(&out);
}

void swi_bytes_spool(struct swi_perfdata_bytes *input)
{
    if (input->seekable)
        return;
    const char *folder = getenv("TMPDIR");
    folder = folder && *folder ? folder : "/tmp";
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%s/stackwatch-XXXXXX", folder);
    int fd = mkostemp(path, O_CLOEXEC);
    int status = fd < 0 || unlink(path) ? -errno : copy_all(input, fd);
    if (status)
        swi_recording_fail(input->recording, status,
                           "cannot keep a temporary copy in %s: %s; give the file by name, or set "
                           "TMPDIR",
                           folder, swi_strerror(status));
    if (fd < 0)
        return;
    input->fd = fd;
    input->seekable = true;
    input->size = input->position;
    swi_bytes_select(input, 0, input->size);
}
