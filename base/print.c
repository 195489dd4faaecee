/* Formatting for swi_writer. snprintf is not signal-safe, and passes escape codes through. */
#include "base/writer.h"

#include <string.h>

static const char hex_digits[] = "0123456789abcdef";

static bool steers_display(uint32_t code)
{
    return code < 0xa0 || (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
}

/* The length of the printable UTF-8 character that `text` starts with, or 0. */
static size_t printable_length(const uint8_t *text, size_t size)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    if (text[0] < 0x80)
        return text[0] >= ' ' && text[0] != 0x7f;
    size_t length = text[0] >= 0xf0 ? 4 : text[0] >= 0xe0 ? 3 : 2;
    if (text[0] < 0xc0 || text[0] > 0xf4 || length > size)
        return 0;
    uint32_t code = text[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (text[i] & 0x3fU);
    }
    bool valid = code >= least[length] && code <= 0x10ffff && (code < 0xd800 || code > 0xdfff);
    return valid && !steers_display(code) ? length : 0;
}

void swi_put_text(struct swi_writer *out, const char *text, size_t size)
{
    const uint8_t *bytes = (const uint8_t *)text;
    size_t written = 0;
    for (size_t at = 0; at < size;) {
        size_t length = printable_length(bytes + at, size - at);
        if (length) {
            at += length;
            continue;
        }
        const char escape[] = {'\\', 'x', hex_digits[bytes[at] >> 4], hex_digits[bytes[at] & 15]};
        swi_put(out, text + written, at - written);
        swi_put(out, escape, sizeof escape);
        written = ++at;
    }
    if (written < size)
        swi_put(out, text + written, size - written);
}

struct field {
    size_t width;
    size_t precision; /* SIZE_MAX: none given */
    bool left;
    bool zeros;
    bool wide;
};

static void pad(struct swi_writer *out, char with, size_t width, size_t taken)
{
    for (; taken < width; taken++)
        swi_put_char(out, with);
}

/* Prints value with a point before its last `decimals` digits. */
static void put_number(struct swi_writer *out, const struct field *field, uint64_t value,
                       bool negative, unsigned base, size_t decimals)
{
    char digits[32];
    size_t at = sizeof digits;
    for (size_t count = 0; value || count <= decimals; count++, value /= base) {
        if (decimals && count == decimals)
            digits[--at] = '.';
        digits[--at] = hex_digits[value % base];
    }
    size_t length = sizeof digits - at + negative;
    if (!field->left && !field->zeros)
        pad(out, ' ', field->width, length);
    if (negative)
        swi_put_char(out, '-');
    if (!field->left && field->zeros)
        pad(out, '0', field->width, length);
    swi_put(out, digits + at, sizeof digits - at);
    if (field->left)
        pad(out, ' ', field->width, length);
}

static void put_double(struct swi_writer *out, const struct field *field, double value)
{
    size_t decimals = field->precision == SIZE_MAX ? 6 : SWI_MIN(field->precision, (size_t)9);
    double scaled = value < 0 ? -value : value;
    for (size_t i = 0; i < decimals; i++)
        scaled *= 10;
    /* Written so that NaN, for which every comparison is false, prints as zero. */
    uint64_t digits = scaled >= 0x1p64   ? UINT64_MAX
                      : scaled >= 0x1p52 ? (uint64_t)scaled /* whole already */
                      : scaled >= 0      ? (uint64_t)(2 * scaled + 1) / 2
                                         : 0;
    put_number(out, field, digits, value < 0 && digits, 10, decimals);
}

static void put_padded_text(struct swi_writer *out, const struct field *field, const char *text)
{
    if (!text)
        text = "";
    size_t size = field->precision == SIZE_MAX ? strlen(text) : strnlen(text, field->precision);
    if (!field->left)
        pad(out, ' ', field->width, size);
    uint64_t before = out->total;
    swi_put_text(out, text, size);
    if (field->left)
        pad(out, ' ', field->width, (size_t)(out->total - before));
}

static size_t take_size(const char **format, va_list *args)
{
    if (**format == '*') {
        ++*format;
        int size = va_arg(*args, int);
        return size < 0 ? 0 : (size_t)size;
    }
    size_t size = 0;
    for (; **format >= '0' && **format <= '9'; ++*format)
        size = size * 10 + (size_t)(**format - '0');
    return size;
}

static struct field take_field(const char **format, va_list *args)
{
    struct field field = {.precision = SIZE_MAX};
    for (; **format == '-' || **format == '0'; ++*format)
        *(**format == '-' ? &field.left : &field.zeros) = true;
    field.width = take_size(format, args);
    if (**format == '.') {
        ++*format;
        field.precision = take_size(format, args);
    }
    for (; **format == 'l' || **format == 'z'; ++*format)
        field.wide = true;
    return field;
}

static void put_argument(struct swi_writer *out, const struct field *field, char kind,
                         va_list *args)
{
    if (kind == 'd') {
        int64_t value = field->wide ? va_arg(*args, int64_t) : (int64_t)va_arg(*args, int);
        put_number(out, field, value < 0 ? -(uint64_t)value : (uint64_t)value, value < 0, 10, 0);
    } else if (kind == 'u' || kind == 'x') {
        uint64_t value = field->wide ? va_arg(*args, uint64_t) : (uint64_t)va_arg(*args, unsigned);
        put_number(out, field, value, false, kind == 'u' ? 10 : 16, 0);
    } else if (kind == 'f') {
        put_double(out, field, va_arg(*args, double));
    } else if (kind == 's') {
        put_padded_text(out, field, va_arg(*args, const char *));
    } else if (kind == 'c') {
        swi_put_char(out, (char)va_arg(*args, int));
    } else {
        swi_put_char(out, kind);
    }
}

void swi_vprint(struct swi_writer *out, const char *format, va_list args)
{
    va_list rest;
    va_copy(rest, args);
    for (const char *percent; (percent = strchr(format, '%'));) {
        swi_put(out, format, (size_t)(percent - format));
        format = percent + 1;
        struct field field = take_field(&format, &rest);
        if (*format)
            put_argument(out, &field, *format++, &rest);
    }
    swi_put_string(out, format);
    va_end(rest);
}

void swi_print(struct swi_writer *out, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    swi_vprint(out, format, args);
    va_end(args);
}

char *swi_format(char *buffer, size_t size, const char *format, ...)
{
    struct swi_writer out = swi_writer_to_buffer(buffer, size);
    va_list args;
    va_start(args, format);
    swi_vprint(&out, format, args);
    va_end(args);
    return buffer;
}
