/* The checksum of a chunk. It is zlib's CRC-32, which is too little to make hosts load zlib for. */
#include "report/chunk.h"

static uint32_t crc_add(uint32_t crc, const uint32_t table[16], const uint8_t *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        crc ^= bytes[i];
        crc = crc >> 4 ^ table[crc & 15];
        crc = crc >> 4 ^ table[crc & 15];
    }
    return crc;
}

uint32_t swi_chunk_crc(const struct swi_chunk_header *header, const void *stored)
{
    uint32_t table[16];
    for (uint32_t nibble = 0; nibble < 16; nibble++) {
        table[nibble] = nibble;
        for (int bit = 0; bit < 4; bit++)
            table[nibble] = table[nibble] >> 1 ^ (table[nibble] & 1 ? 0xedb88320U : 0);
    }
    uint32_t crc =
        crc_add(UINT32_MAX, table, (const uint8_t *)header, offsetof(struct swi_chunk_header, crc));
    return ~crc_add(crc, table, stored, header->stored_size);
}
