/* Takes the text out of a collector's JSON records. It needs only one string of each, so it is no
 * JSON parser. */
#include "tools/logs/json_lines.h"

#include "report/input.h"

static const struct wrapper {
    const char *key;
    const char *ending; /* Docker keeps the newline, and splits a long line over several records */
} wrappers[] = {{"\"log\"", ""}, {"\"MESSAGE\"", "\n"}};

static uint32_t take_code_unit(struct swi_cursor *in)
{
    struct swi_cursor digits = swi_take_cursor(in, 4);
    return (uint32_t)swi_take_number(&digits, 16);
}

static void put_code_point(struct swi_writer *out, struct swi_cursor *in)
{
    uint32_t code = take_code_unit(in);
    if (code >> 10 == 0xd800 >> 10 && swi_take_literal(in, "\\u"))
        code = 0x10000 + ((code & 0x3ff) << 10 | (take_code_unit(in) & 0x3ff));
    swi_put_utf8(out, code);
}

static void put_escaped(struct swi_writer *out, struct swi_cursor *in)
{
    static const char letters[] = "bfnrt";
    char letter = (char)swi_take_u8(in);
    const char *known = letter ? strchr(letters, letter) : NULL;
    if (letter == 'u')
        put_code_point(out, in);
    else if (known)
        swi_put_char(out, "\b\f\n\r\t"[known - letters]);
    else
        swi_put_char(out, letter);
}

static void put_string(struct swi_writer *out, struct swi_cursor in)
{
    for (char byte; swi_cursor_left(&in) && (byte = (char)swi_take_u8(&in)) != '"';) {
        if (byte == '\\')
            put_escaped(out, &in);
        else
            swi_put_char(out, byte);
    }
}

/* A quote inside a string is escaped, so the key cannot be found in one. */
static bool unwrap(struct swi_writer *out, struct swi_cursor line, const struct wrapper *wrapper)
{
    size_t at = swi_find(&line, wrapper->key);
    if (at == SIZE_MAX)
        return false;
    swi_take(&line, at + strlen(wrapper->key));
    swi_take_blanks(&line);
    bool has_value = swi_take_literal(&line, ":");
    swi_take_blanks(&line);
    if (!has_value || !swi_take_literal(&line, "\""))
        return false;
    put_string(out, line);
    swi_put_string(out, wrapper->ending);
    return true;
}

void swi_unwrap_json_lines(struct swi_writer *out, struct swi_cursor lines)
{
    if (swi_find(&lines, wrappers[0].key) == SIZE_MAX &&
        swi_find(&lines, wrappers[1].key) == SIZE_MAX) {
        swi_put(out, lines.start + lines.offset, swi_cursor_left(&lines));
        return;
    }
    while (swi_cursor_left(&lines)) {
        struct swi_cursor line = swi_take_line(&lines);
        if (line.size && line.start[0] == '{' &&
            (unwrap(out, line, &wrappers[0]) || unwrap(out, line, &wrappers[1])))
            continue;
        swi_put(out, line.start, line.size);
        swi_put_char(out, '\n');
    }
}
