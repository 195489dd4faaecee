/* Writes JSON. */
#include "base/json.h"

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

static void put_quoted(struct swi_writer *out, const char *text)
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

static void begin_value(struct swi_json *json, const char *key)
{
    if (json->needs_comma)
        swi_put_char(json->out, ',');
    if (json->depth && json->depth <= json->line_depth)
        swi_print(json->out, "\n%*s", json->spaced ? 2 * (int)json->depth : 0, "");
    else if (json->needs_comma && json->spaced)
        swi_put_char(json->out, ' ');
    if (key) {
        put_quoted(json->out, key);
        swi_put_string(json->out, json->spaced ? ": " : ":");
    }
    json->needs_comma = true;
}

static void begin_level(struct swi_json *json, const char *key, bool is_object)
{
    begin_value(json, key);
    swi_put_char(json->out, is_object ? '{' : '[');
    json->is_object = json->is_object << 1 | is_object;
    json->depth++;
    json->needs_comma = false;
}

void swi_json_object(struct swi_json *json, const char *key)
{
    begin_level(json, key, true);
}

void swi_json_array(struct swi_json *json, const char *key)
{
    begin_level(json, key, false);
}

void swi_json_end(struct swi_json *json)
{
    swi_put_char(json->out, json->is_object & 1 ? '}' : ']');
    json->is_object >>= 1;
    json->needs_comma = --json->depth > 0;
    if (!json->depth)
        swi_put_char(json->out, '\n');
}

void swi_json_string(struct swi_json *json, const char *key, const char *text)
{
    begin_value(json, key);
    if (text)
        put_quoted(json->out, text);
    else
        swi_put_string(json->out, "null");
}

void swi_json_optional(struct swi_json *json, const char *key, const char *text)
{
    if (text && *text)
        swi_json_string(json, key, text);
}

void swi_json_print(struct swi_json *json, const char *key, const char *format, ...)
{
    va_list args;
    begin_value(json, key);
    va_start(args, format);
    swi_vprint(json->out, format, args);
    va_end(args);
}

void swi_json_uint(struct swi_json *json, const char *key, uint64_t value)
{
    swi_json_print(json, key, "%llu", (unsigned long long)value);
}

void swi_json_int(struct swi_json *json, const char *key, int64_t value)
{
    swi_json_print(json, key, "%lld", (long long)value);
}

void swi_json_bool(struct swi_json *json, const char *key, bool value)
{
    swi_json_print(json, key, "%s", value ? "true" : "false");
}

void swi_json_hex(struct swi_json *json, const char *key, uint64_t value)
{
    swi_json_print(json, key, "\"0x%llx\"", (unsigned long long)value);
}
