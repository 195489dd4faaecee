/* Unpacks .gnu_debugdata and keeps the latest ones. */
#include "symbolize/debugdata.h"

#include "base/index.h"
#include "base/map.h"

#ifdef SWI_HAVE_LZMA

#include <lzma.h>

/* xz -9 asks for a dictionary of 64 MiB, of which only as much is touched as comes out. */
enum { DECODER_LIMIT_BYTES = 80 << 20, SIZE_PREFIX_BYTES = 64, FIRST_BYTES = 64 << 10 };

static void *allocate(void *context, size_t count, size_t item_size)
{
    (void)context;
    size_t size = count * item_size + SIZE_PREFIX_BYTES; /* liblzma's count is always 1 */
    char *memory = swi_map(size, NULL);
    if (!memory)
        return NULL;
    memcpy(memory, &size, sizeof size);
    return memory + SIZE_PREFIX_BYTES;
}

static void release(void *context, void *memory)
{
    (void)context;
    if (!memory)
        return;
    size_t size;
    char *start = (char *)memory - SIZE_PREFIX_BYTES;
    memcpy(&size, start, sizeof size);
    swi_unmap(start, size);
}

static bool make_room(lzma_stream *stream, struct swi_debugdata *data)
{
    size_t size = SWI_MAX(2 * data->mapped, (size_t)FIRST_BYTES);
    uint8_t *bytes = size > SWI_DEBUGDATA_MAX_BYTES
                         ? NULL
                         : swi_remap((void *)data->bytes.start, data->mapped, size);
    if (!bytes)
        return false;
    stream->next_out = bytes + data->mapped;
    stream->avail_out = size - data->mapped;
    data->bytes.start = bytes;
    data->mapped = size;
    return true;
}

static bool unpack(const struct swi_memory *file, const struct swi_elf_section *section,
                   struct swi_debugdata *data)
{
    static const lzma_allocator allocator = {allocate, release, NULL};
    lzma_stream stream = {.allocator = &allocator};
    uint8_t input[8 << 10];
    lzma_ret state = lzma_stream_decoder(&stream, DECODER_LIMIT_BYTES, 0);
    while (state == LZMA_OK && (stream.avail_out || make_room(&stream, data))) {
        if (!stream.avail_in) {
            stream.next_in = input;
            stream.avail_in = file->read(file->context, section->offset + stream.total_in, input,
                                         SWI_MIN(sizeof input, section->size - stream.total_in));
        }
        state = lzma_code(&stream, LZMA_RUN);
    }
    data->bytes.size = stream.total_out;
    lzma_end(&stream);
    return state == LZMA_STREAM_END;
}

#else

static bool unpack(const struct swi_memory *file, const struct swi_elf_section *section,
                   const struct swi_debugdata *data)
{
    (void)file;
    (void)section;
    (void)data;
    return false;
}

#endif

static void discard(struct swi_debugdata *data)
{
    swi_unmap((void *)data->bytes.start, data->mapped);
    *data = (struct swi_debugdata){.key = data->key};
}

static void keep_only(struct swi_debugdata_cache *cache, size_t count)
{
    while (cache->count > count)
        discard(&cache->at[--cache->count]);
}

void swi_debugdata_deinit(struct swi_debugdata_cache *cache)
{
    keep_only(cache, 0);
}

static void trim(struct swi_debugdata_cache *cache)
{
    size_t kept = 1;
    size_t bytes = cache->at[0].bytes.size;
    for (; kept < cache->count; kept++) {
        bytes += cache->at[kept].bytes.size;
        if (bytes > SWI_DEBUGDATA_KEPT_BYTES)
            break;
    }
    keep_only(cache, kept);
}

bool swi_debugdata_open(struct swi_debugdata_cache *cache, uint64_t key,
                        const struct swi_elf *binary, struct swi_elf *inner)
{
    struct swi_elf_section section;
    if (!swi_elf_find_section(binary, SHT_PROGBITS, ".gnu_debugdata", &section) ||
        section.size > SWI_DEBUGDATA_MAX_BYTES)
        return false;
    struct swi_debugdata data = {.key = swi_hash_mix(key, section.size)};
    size_t i = 0;
    while (i < cache->count && cache->at[i].key != data.key)
        i++;
    if (i < cache->count) {
        data = cache->at[i];
    } else {
        keep_only(cache, SWI_DEBUGDATA_KEPT_FILES - 1);
        i = cache->count++;
        if (!unpack(&binary->source, &section, &data))
            discard(&data);
    }
    memmove(&cache->at[1], &cache->at[0], i * sizeof data);
    cache->at[0] = data;
    trim(cache);
    return swi_elf_init(inner, swi_buffer_memory(&cache->at[0].bytes)) == 0;
}
