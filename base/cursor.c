/* Bounds-checked reading of variable-length binary and text fields. */
#include "base/cursor.h"

const void *swi_take_array(struct swi_cursor *cursor, uint64_t count, size_t item_size)
{
    uint64_t size;
    return swi_take(cursor, __builtin_mul_overflow(count, item_size, &size) ? UINT64_MAX : size);
}

struct swi_cursor swi_take_cursor(struct swi_cursor *cursor, uint64_t size)
{
    const void *bytes = swi_take(cursor, size);
    return cursor->failed ? (struct swi_cursor){.failed = true} : swi_cursor(bytes, size);
}

static uint64_t take_leb(struct swi_cursor *cursor, bool is_signed)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint8_t byte = swi_take_u8(cursor);
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte & 0x80)
            continue;
        if (is_signed && (byte & 0x40) && shift + 7 < 64)
            value |= UINT64_MAX << (shift + 7);
        return cursor->failed ? 0 : value;
    }
    cursor->failed = true;
    return 0;
}

uint64_t swi_take_uleb(struct swi_cursor *cursor)
{
    return take_leb(cursor, false);
}

int64_t swi_take_sleb(struct swi_cursor *cursor)
{
    return (int64_t)take_leb(cursor, true);
}

/* How far off the next `byte` is; all that is left if there is none. */
static size_t distance_to(const struct swi_cursor *cursor, char byte)
{
    size_t left = swi_cursor_left(cursor);
    if (!left)
        return 0;
    const uint8_t *here = cursor->start + cursor->offset;
    const uint8_t *found = memchr(here, byte, left);
    return found ? (size_t)(found - here) : left;
}

const char *swi_take_string(struct swi_cursor *cursor)
{
    const char *text = swi_take(cursor, distance_to(cursor, '\0') + 1);
    return text ? text : "";
}

struct swi_cursor swi_take_until(struct swi_cursor *cursor, char delimiter)
{
    struct swi_cursor field = swi_take_cursor(cursor, distance_to(cursor, delimiter));
    if (swi_cursor_left(cursor))
        cursor->offset++;
    return field;
}

bool swi_take_literal(struct swi_cursor *cursor, const char *literal)
{
    size_t size = strlen(literal);
    if (!size || size > swi_cursor_left(cursor) ||
        memcmp(cursor->start + cursor->offset, literal, size) != 0)
        return false;
    cursor->offset += size;
    return true;
}

static int peek(const struct swi_cursor *cursor)
{
    return swi_cursor_left(cursor) ? cursor->start[cursor->offset] : -1;
}

void swi_take_blanks(struct swi_cursor *cursor)
{
    while (peek(cursor) == ' ' || peek(cursor) == '\t')
        cursor->offset++;
}

static unsigned digit_value(int byte)
{
    if (byte >= '0' && byte <= '9')
        return (unsigned)(byte - '0');
    byte |= 'a' - 'A';
    return byte >= 'a' && byte <= 'f' ? (unsigned)(byte - 'a' + 10) : 16;
}

uint64_t swi_take_number(struct swi_cursor *cursor, unsigned base)
{
    swi_take_blanks(cursor);
    if (base == 16)
        swi_take_literal(cursor, "0x");
    if (digit_value(peek(cursor)) >= base)
        cursor->failed = true;
    uint64_t value = 0;
    for (unsigned digit; (digit = digit_value(peek(cursor))) < base; cursor->offset++)
        if (__builtin_mul_overflow(value, base, &value) ||
            __builtin_add_overflow(value, digit, &value))
            cursor->failed = true;
    return cursor->failed ? 0 : value;
}
