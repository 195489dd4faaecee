/* Serves small reads from aligned blocks, of which the oldest gives way. */
#include "unwind/blocks.h"

#include <string.h>

static size_t find_or_fetch(struct swi_blocks *blocks, uint64_t address)
{
    for (size_t slot = 0; slot < SWI_MIN(blocks->fetches, SWI_BLOCK_COUNT); slot++)
        if (blocks->address[slot] == address)
            return slot;
    size_t slot = blocks->fetches++ % SWI_BLOCK_COUNT;
    blocks->address[slot] = address;
    blocks->size[slot] =
        blocks->source.read(blocks->source.context, address, blocks->bytes[slot], SWI_BLOCK_BYTES);
    return slot;
}

static size_t read_blocks(void *context, uint64_t address, void *buffer, size_t size)
{
    struct swi_blocks *blocks = context;
    uint8_t *to = buffer;
    for (size_t done = 0; done < size;) {
        size_t offset = (address + done) % SWI_BLOCK_BYTES;
        size_t slot = find_or_fetch(blocks, address + done - offset);
        /* A view made of files may begin in the middle of a block. */
        if (offset >= blocks->size[slot])
            return done + blocks->source.read(blocks->source.context, address + done, to + done,
                                              size - done);
        size_t piece = SWI_MIN(size - done, blocks->size[slot] - offset);
        memcpy(to + done, blocks->bytes[slot] + offset, piece);
        done += piece;
    }
    return size;
}

void swi_blocks_init(struct swi_blocks *blocks, struct swi_memory source)
{
    blocks->view = (struct swi_memory){read_blocks, blocks};
    blocks->source = source;
    blocks->fetches = 0;
}
