/* Text as people save it. */
#include "report/input.h"

#include "base/writer.h"

void swi_put_utf8(struct swi_writer *out, uint32_t code)
{
    static const uint8_t leads[] = {0, 0xc0, 0xe0, 0xf0};
    unsigned more = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
    swi_put_char(out, (char)(leads[more] | code >> 6 * more));
    while (more--)
        swi_put_char(out, (char)(0x80 | (code >> 6 * more & 0x3f)));
}

static uint32_t take_unit(struct swi_cursor *text, bool big_endian)
{
    uint16_t unit = swi_take_u16(text);
    return big_endian ? __builtin_bswap16(unit) : unit;
}

struct swi_cursor swi_from_utf16(struct swi_cursor text, bool big_endian, struct swi_bytes *storage)
{
    struct swi_writer out = swi_writer_to_bytes(storage);
    while (swi_cursor_left(&text) >= 2) {
        uint32_t code = take_unit(&text, big_endian);
        struct swi_cursor ahead = text;
        uint32_t low = take_unit(&ahead, big_endian);
        if (code >> 10 == 0xd800 >> 10 && low >> 10 == 0xdc00 >> 10) {
            code = 0x10000 + ((code & 0x3ff) << 10 | (low & 0x3ff));
            text = ahead;
        }
        swi_put_utf8(&out, code);
    }
    return (struct swi_cursor){(const uint8_t *)storage->at, storage->count, 0, out.error != 0};
}

struct swi_cursor swi_plain_text(const void *bytes, size_t size, struct swi_bytes *storage)
{
    struct swi_cursor text = swi_cursor(bytes, size);
    if (swi_take_literal(&text, "\xff\xfe"))
        return swi_from_utf16(text, false, storage);
    if (swi_take_literal(&text, "\xfe\xff"))
        return swi_from_utf16(text, true, storage);
    swi_take_literal(&text, "\xef\xbb\xbf");
    return text;
}

struct swi_cursor swi_take_line(struct swi_cursor *text)
{
    size_t left = swi_cursor_left(text);
    size_t size = 0;
    while (size < left && text->start[text->offset + size] != '\n' &&
           text->start[text->offset + size] != '\r')
        size++;
    struct swi_cursor line = swi_take_cursor(text, size);
    swi_take_literal(text, "\r");
    swi_take_literal(text, "\n");
    return line;
}

size_t swi_find(const struct swi_cursor *cursor, const char *needle)
{
    if (!swi_cursor_left(cursor))
        return SIZE_MAX;
    const uint8_t *here = cursor->start + cursor->offset;
    const uint8_t *found = memmem(here, swi_cursor_left(cursor), needle, strlen(needle));
    return found ? (size_t)(found - here) : SIZE_MAX;
}
