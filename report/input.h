/* What the readers share: text as people save it. Signal-safe. */
#ifndef SWI_REPORT_INPUT_H
#define SWI_REPORT_INPUT_H

#include "base/cursor.h"
#include "base/writer.h"
#include "table/profile.h"

/* Far above the sampler's SWI_DEPTH_MAX, with room for inlined frames. */
enum { SWI_READ_MAX_DEPTH = 1 << 16 };

/* The bytes as UTF-8 without a byte order mark. UTF-16 is converted into `storage`, which the
 * caller deinits. A failed cursor means that memory ran out. */
struct swi_cursor swi_plain_text(const void *bytes, size_t size, struct swi_bytes *storage);

/* Appends the text to `storage` as UTF-8, and returns all of that. */
struct swi_cursor swi_from_utf16(struct swi_cursor text, bool big_endian,
                                 struct swi_bytes *storage);

void swi_put_utf8(struct swi_writer *out, uint32_t code);

/* The next line, without its LF, CRLF or CR. */
struct swi_cursor swi_take_line(struct swi_cursor *text);

/* How far ahead of the cursor `needle` starts, or SIZE_MAX. */
size_t swi_find(const struct swi_cursor *cursor, const char *needle);

#endif
