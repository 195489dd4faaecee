/* CRC-32, a byte at a time. */
#include "base/crc32.h"

#define BIT(crc) ((crc) >> 1 ^ ((crc)&1 ? 0xedb88320U : 0))
#define NIBBLE(crc) BIT(BIT(BIT(BIT(crc))))

/* A byte's entry is that of its low half and that of its high half together, so two small tables
 * do, and the compiler can fill them. */
#define LOW(n) NIBBLE(NIBBLE(n##U))
#define HIGH(n) NIBBLE(n##U)
#define TABLE(X)                                                                                   \
    {                                                                                              \
        X(0), X(1), X(2), X(3), X(4), X(5), X(6), X(7), X(8), X(9), X(10), X(11), X(12), X(13),    \
            X(14), X(15)                                                                           \
    }

uint32_t swi_crc32(uint32_t crc, const void *bytes, size_t size)
{
    static const uint32_t low[] = TABLE(LOW);
    static const uint32_t high[] = TABLE(HIGH);
    crc = ~crc;
    for (const uint8_t *at = bytes; size > 0; size--) {
        crc ^= *at++;
        crc = crc >> 8 ^ low[crc & 15] ^ high[crc >> 4 & 15];
    }
    return ~crc;
}
