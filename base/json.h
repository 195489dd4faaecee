/* Writes JSON, and keeps track of its punctuation. Signal-safe.
 *
 * Each call writes one value. `key` is its name inside an object, and NULL anywhere else. Strings
 * are safe inside a script element and on a terminal, whatever the host put in them. */
#ifndef SWI_BASE_JSON_H
#define SWI_BASE_JSON_H

#include "base/writer.h"

/* Set the first three members, and leave the rest zeroed. It nests up to 64 levels. */
struct swi_json {
    struct swi_writer *out;
    unsigned line_depth; /* values nested up to this deep start a line; with 0, none does */
    bool spaced;         /* a space follows each colon and comma */
    bool needs_comma;
    unsigned depth;
    uint64_t is_object; /* a bit for each open level, the innermost lowest */
};

void swi_json_object(struct swi_json *json, const char *key);
void swi_json_array(struct swi_json *json, const char *key);

/* Closes the innermost object or array. The outermost is followed by a newline. */
void swi_json_end(struct swi_json *json);

/* NULL gives null. */
void swi_json_string(struct swi_json *json, const char *key, const char *text);

/* Leaves the member out if `text` is NULL or empty. */
void swi_json_optional(struct swi_json *json, const char *key, const char *text);

/* A number, true, false or null, as swi_print() spells it. */
void swi_json_print(struct swi_json *json, const char *key, const char *format, ...)
    SWI_PRINTF(3, 4);

void swi_json_uint(struct swi_json *json, const char *key, uint64_t value);
void swi_json_int(struct swi_json *json, const char *key, int64_t value);
void swi_json_bool(struct swi_json *json, const char *key, bool value);

/* A string such as "0x7f3a", since many readers round numbers above 2^53. */
void swi_json_hex(struct swi_json *json, const char *key, uint64_t value);

#endif
