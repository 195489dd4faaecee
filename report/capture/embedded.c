/* A capture as base64 inside a log. Zeros pad it to whole lines, so its data are exactly the runs
 * of LINE_DIGITS digits, whatever a logger puts around or between them. */
#include "report/capture/embedded.h"

#include "report/capture/capture.h"
#include "report/input.h"

enum { LINE_DIGITS = 76, LINE_BYTES = LINE_DIGITS / 4 * 3 };

static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

static void put_line(struct swi_writer *out, const char *bytes, size_t size)
{
    uint8_t padded[LINE_BYTES] = {0};
    char line[LINE_DIGITS + 1];
    memcpy(padded, bytes, size);
    for (size_t group = 0; group < LINE_DIGITS / 4; group++) {
        const uint8_t *three = padded + 3 * group;
        uint32_t bits = (uint32_t)three[0] << 16 | (uint32_t)three[1] << 8 | three[2];
        for (size_t i = 0; i < 4; i++)
            line[4 * group + i] = digits[bits >> (18 - 6 * i) & 63];
    }
    line[LINE_DIGITS] = '\n';
    swi_put(out, line, sizeof line);
}

int swi_write_embedded_capture(struct swi_writer *out, const struct swi_profile *profile)
{
    struct swi_bytes capture = {0};
    struct swi_writer to_capture = swi_writer_to_bytes(&capture);
    int result = swi_write_capture(&to_capture, profile);
    result = result ? result : to_capture.error;
    if (!result) {
        swi_put_string(out, SWI_EMBEDDED_BEGIN "\n");
        for (size_t at = 0; at < capture.count; at += LINE_BYTES)
            put_line(out, capture.at + at, SWI_MIN(capture.count - at, (size_t)LINE_BYTES));
        swi_put_string(out, SWI_EMBEDDED_END "\n");
    }
    swi_vec_deinit(&capture);
    return result;
}

/* 64 for a byte that is no digit. */
static unsigned digit_value(uint8_t byte)
{
    if (byte >= 'A' && byte <= 'Z')
        return byte - (unsigned)'A';
    if (byte >= 'a' && byte <= 'z')
        return byte - (unsigned)'a' + 26;
    if (byte >= '0' && byte <= '9')
        return byte - (unsigned)'0' + 52;
    return byte == '+' ? 62 : byte == '/' ? 63 : 64;
}

static void decode_run(const uint8_t *run, struct swi_writer *out)
{
    uint8_t bytes[LINE_BYTES];
    for (size_t group = 0; group < LINE_DIGITS / 4; group++) {
        uint32_t bits = 0;
        for (size_t i = 0; i < 4; i++)
            bits = bits << 6 | digit_value(run[4 * group + i]);
        for (size_t i = 0; i < 3; i++)
            bytes[3 * group + i] = (uint8_t)(bits >> (16 - 8 * i));
    }
    swi_put(out, bytes, sizeof bytes);
}

bool swi_take_embedded(struct swi_cursor *text, struct swi_writer *out)
{
    size_t begin = swi_find(text, SWI_EMBEDDED_BEGIN);
    if (begin == SIZE_MAX)
        return false;
    swi_take(text, begin + strlen(SWI_EMBEDDED_BEGIN));
    /* One that is cut has no end marker, and stops where the next begins. */
    size_t size = SWI_MIN(swi_find(text, SWI_EMBEDDED_BEGIN), swi_cursor_left(text));
    struct swi_cursor block = swi_take_cursor(text, size);
    size_t end = swi_find(&block, SWI_EMBEDDED_END);
    size = SWI_MIN(size, end);
    for (size_t at = 0, run = 0; at <= size; at++) {
        bool is_digit = at < size && digit_value(block.start[at]) < 64;
        if (!is_digit && run == LINE_DIGITS)
            decode_run(block.start + at - run, out);
        run = is_digit ? run + 1 : 0;
    }
    return true;
}
