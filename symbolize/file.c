/* Opens files whose paths come from outside, and reads them with pread. */
#include "symbolize/file.h"

#include "base/crc32.h"
#include "base/error.h"
#include "base/sys.h"

#include <string.h>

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

const char *swi_open_strerror(int code)
{
    return code == -ENODEV ? "not a regular file" : swi_strerror(code);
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

static size_t read_cached(void *context, uint64_t address, void *buffer, size_t size)
{
    struct swi_read_cache *cache = context;
    const struct swi_memory *source = &cache->source;
    if (size > SWI_CACHE_BLOCK_BYTES || address + size < address)
        return source->read(source->context, address, buffer, size);
    size_t done = 0;
    while (done < size) {
        uint64_t block = (address + done) / SWI_CACHE_BLOCK_BYTES;
        size_t into = (address + done) % SWI_CACHE_BLOCK_BYTES;
        size_t slot = block % SWI_CACHE_BLOCKS;
        if (cache->tags[slot] != block + 1) {
            cache->tags[slot] = block + 1;
            cache->sizes[slot] = source->read(source->context, block * SWI_CACHE_BLOCK_BYTES,
                                              cache->blocks[slot], SWI_CACHE_BLOCK_BYTES);
        }
        size_t piece = SWI_MIN(size - done, swi_sub_saturating(cache->sizes[slot], into));
        if (!piece)
            break;
        memcpy((char *)buffer + done, cache->blocks[slot] + into, piece);
        done += piece;
    }
    return done;
}

struct swi_memory swi_cached_memory(struct swi_read_cache *cache, struct swi_memory source)
{
    cache->source = source;
    memset(cache->tags, 0, sizeof cache->tags);
    return (struct swi_memory){read_cached, cache};
}

bool swi_memory_crc32(const struct swi_memory *memory, uint64_t size, uint32_t *crc)
{
    uint8_t buffer[16 << 10];
    *crc = 0;
    for (uint64_t at = 0; at < size; at += sizeof buffer) {
        size_t piece = SWI_MIN(sizeof buffer, size - at);
        if (!swi_memory_read(memory, at, buffer, piece))
            return false;
        *crc = swi_crc32(*crc, buffer, piece);
    }
    return true;
}
