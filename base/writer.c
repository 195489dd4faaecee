/* Buffered output to a descriptor, a fixed buffer or growing memory. */
#include "base/writer.h"

#include "base/sys.h"

#include <poll.h>
#include <string.h>
#include <time.h>

struct swi_writer swi_writer_to_fd(int fd, char *buffer, size_t size)
{
    return (struct swi_writer){
        .buffer = buffer, .capacity = size, .fd = fd, .error = fd < 0 ? -EBADF : 0};
}

struct swi_writer swi_writer_to_buffer(char *buffer, size_t size)
{
    if (!size)
        return (struct swi_writer){.fd = -1, .error = -ENOSPC};
    buffer[0] = '\0';
    return (struct swi_writer){.buffer = buffer, .capacity = size - 1, .fd = -1};
}

struct swi_writer swi_writer_to_bytes(struct swi_bytes *bytes)
{
    return (struct swi_writer){.bytes = bytes, .fd = -1};
}

static bool wait_until_writable(int fd)
{
    struct pollfd wanted = {.fd = fd, .events = POLLOUT};
    struct timespec patience = {.tv_sec = 1};
    long ready = swi_sys(SYS_ppoll, &wanted, 1, &patience);
    return ready > 0 || ready == -EINTR;
}

static int write_all(int fd, const char *data, size_t size)
{
    while (size) {
        long written = swi_sys(SYS_write, fd, data, size);
        if (written == -EINTR || (written == -EAGAIN && wait_until_writable(fd)))
            continue;
        if (written <= 0)
            return written ? (int)written : -EIO;
        data += written;
        size -= (size_t)written;
    }
    return 0;
}

int swi_writer_flush(struct swi_writer *out)
{
    if (out->fd >= 0 && !out->error) {
        out->error = write_all(out->fd, out->buffer, out->used);
        out->used = 0;
    }
    return out->error;
}

static void put_to_fd(struct swi_writer *out, const void *data, size_t size)
{
    if (size > out->capacity - out->used && swi_writer_flush(out) < 0)
        return;
    if (size > out->capacity) {
        out->error = write_all(out->fd, data, size);
        return;
    }
    memcpy(out->buffer + out->used, data, size);
    out->used += size;
}

static void put_to_buffer(struct swi_writer *out, const void *data, size_t size)
{
    size_t fits = SWI_MIN(size, out->capacity - out->used);
    memcpy(out->buffer + out->used, data, fits);
    out->used += fits;
    out->buffer[out->used] = '\0';
    if (fits < size)
        out->error = -ENOSPC;
}

void swi_put(struct swi_writer *out, const void *data, size_t size)
{
    out->total += size;
    if (out->error || !size)
        return;
    if (out->bytes)
        out->error = swi_vec_copy_in(out->bytes, 1, data, size) ? 0 : -ENOMEM;
    else if (out->fd >= 0)
        put_to_fd(out, data, size);
    else
        put_to_buffer(out, data, size);
}

void swi_put_string(struct swi_writer *out, const char *text)
{
    swi_put(out, text, strlen(text));
}

void swi_put_char(struct swi_writer *out, char byte)
{
    swi_put(out, &byte, 1);
}

void swi_put_uleb(struct swi_writer *out, uint64_t value)
{
    uint8_t bytes[10];
    size_t size = 0;
    for (; value >= 0x80; value >>= 7)
        bytes[size++] = (uint8_t)(value | 0x80);
    bytes[size++] = (uint8_t)value;
    swi_put(out, bytes, size);
}
