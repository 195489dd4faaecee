/* Opens files whose paths come from outside, and reads them with pread. Signal-safe. */
#ifndef SWI_SYMBOLIZE_FILE_H
#define SWI_SYMBOLIZE_FILE_H

#include "process/memory.h"

#include <sys/stat.h>

/* Returns a descriptor or a negative errno: -ENODEV for what is not a regular file. */
int swi_open_regular(const char *path, bool follow_link, struct stat *status);

/* Words for a failure of that. */
const char *swi_open_strerror(int code);

/* A view in which addresses are file offsets. */
struct swi_memory swi_file_memory(int fd);

enum { SWI_CACHE_BLOCKS = 32, SWI_CACHE_BLOCK_BYTES = 1024 };

struct swi_read_cache {
    struct swi_memory source;
    uint64_t tags[SWI_CACHE_BLOCKS]; /* 1 + the number of the block held; 0 for none */
    size_t sizes[SWI_CACHE_BLOCKS];
    uint8_t blocks[SWI_CACHE_BLOCKS][SWI_CACHE_BLOCK_BYTES];
};

/* Empties the cache and returns a view of `source` in which small reads go through it. */
struct swi_memory swi_cached_memory(struct swi_read_cache *cache, struct swi_memory source);

/* The CRC-32 of .gnu_debuglink, over the first `size` bytes. False if they cannot be read. */
bool swi_memory_crc32(const struct swi_memory *memory, uint64_t size, uint32_t *crc);

#endif
