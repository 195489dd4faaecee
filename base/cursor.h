/* The one way to read bytes that we did not write. A read past the end gives zero and sets
 * `failed`, which stays set, so a parser checks once after a group of reads. Numbers are
 * little-endian and may be unaligned. Signal-safe. */
#ifndef SWI_BASE_CURSOR_H
#define SWI_BASE_CURSOR_H

#include "base/util.h"

#include <string.h>

struct swi_cursor {
    const uint8_t *start;
    size_t size;
    size_t offset;
    bool failed;
};

static inline struct swi_cursor swi_cursor(const void *bytes, size_t size)
{
    return (struct swi_cursor){.start = bytes, .size = size};
}

static inline size_t swi_cursor_left(const struct swi_cursor *cursor)
{
    return cursor->failed ? 0 : cursor->size - cursor->offset;
}

/* Steps over `size` bytes and returns them, or NULL. */
static inline const void *swi_take(struct swi_cursor *cursor, uint64_t size)
{
    if (cursor->failed || !cursor->start || size > cursor->size - cursor->offset) {
        cursor->failed |= size != 0;
        return NULL;
    }
    cursor->offset += size;
    return cursor->start + cursor->offset - size;
}

/* An unsigned number of at most 8 bytes. */
static inline uint64_t swi_take_uint(struct swi_cursor *cursor, size_t size)
{
    uint64_t value = 0;
    const void *bytes = swi_take(cursor, size);
    if (bytes)
        memcpy(&value, bytes, size);
    return value;
}

static inline uint8_t swi_take_u8(struct swi_cursor *cursor)
{
    return (uint8_t)swi_take_uint(cursor, 1);
}

static inline uint16_t swi_take_u16(struct swi_cursor *cursor)
{
    return (uint16_t)swi_take_uint(cursor, 2);
}

static inline uint32_t swi_take_u32(struct swi_cursor *cursor)
{
    return (uint32_t)swi_take_uint(cursor, 4);
}

static inline uint64_t swi_take_u64(struct swi_cursor *cursor)
{
    return swi_take_uint(cursor, 8);
}

/* `count` items of `item_size` bytes, safe against overflow. */
const void *swi_take_array(struct swi_cursor *cursor, uint64_t count, size_t item_size);

/* The next `size` bytes as a cursor of their own; a failed one if they are not there. */
struct swi_cursor swi_take_cursor(struct swi_cursor *cursor, uint64_t size);

uint64_t swi_take_uleb(struct swi_cursor *cursor);
int64_t swi_take_sleb(struct swi_cursor *cursor);

/* A NUL-terminated string; "" on failure. */
const char *swi_take_string(struct swi_cursor *cursor);

/* Text: the bytes up to `delimiter` or the end. The delimiter is stepped over. */
struct swi_cursor swi_take_until(struct swi_cursor *cursor, char delimiter);

/* Text: steps over `literal` if it comes next. Never fails the cursor. */
bool swi_take_literal(struct swi_cursor *cursor, const char *literal);

/* Text: steps over spaces and tabs. */
void swi_take_blanks(struct swi_cursor *cursor);

/* Text: blanks, then a number in base 10 or 16 (where 0x may lead). Fails without a digit and on
 * overflow. */
uint64_t swi_take_number(struct swi_cursor *cursor, unsigned base);

#endif
