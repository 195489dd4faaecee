/* Spells text as a JSON string. */
#include "tools/writers/json_string.h"

/* Puts the character that starts with a byte above 0x7f, and returns its length. One that is
 * broken, or would steer a terminal, is spelled as in every report: \xNN. */
static size_t put_json_multibyte(struct swi_writer *out, const char *text)
{
    char shown[4 * 4 + 1];
    size_t length = 1;
    while (length < 4 && (text[length] & 0xc0) == 0x80)
        length++;
    struct swi_writer escaper = swi_writer_to_buffer(shown, sizeof shown);
    swi_put_text(&escaper, text, length);
    for (const char *at = shown; *at; at++) {
        if (*at == '\\')
            swi_put_char(out, '\\');
        swi_put_char(out, *at);
    }
    return length;
}

static bool is_plain_in_json(unsigned char byte)
{
    return byte >= ' ' && byte < 0x7f && byte != '"' && byte != '\\' && byte != '<';
}

void swi_put_json_string(struct swi_writer *out, const char *text)
{
    swi_put_char(out, '"');
    while (*text) {
        size_t plain = 0;
        while (is_plain_in_json((unsigned char)text[plain]))
            plain++;
        swi_put(out, text, plain);
        text += plain;
        if (*text & 0x80)
            text += put_json_multibyte(out, text);
        else if (*text)
            swi_print(out, "\\u%04x", (unsigned)*text++);
    }
    swi_put_char(out, '"');
}
