/* What the readers share: text as people save it, and the joining of clocks. Signal-safe. */
#ifndef SWI_REPORT_INPUT_H
#define SWI_REPORT_INPUT_H

#include "base/cursor.h"
#include "table/profile.h"

/* Far above the sampler's SWI_DEPTH_MAX, with room for inlined frames. */
enum { SWI_READ_MAX_DEPTH = 1 << 16 };

/* An offset for times that are CLOCK_REALTIME already, since 0 means unknown. */
#define SWI_OFFSET_OF_REALTIME INT64_C(-1)

/* The bytes as UTF-8 without a byte order mark. UTF-16 is converted into `storage`, which the
 * caller deinits. A failed cursor means that memory ran out. */
struct swi_cursor swi_plain_text(const void *bytes, size_t size, struct swi_bytes *storage);

/* The next line, without its LF, CRLF or CR. */
struct swi_cursor swi_take_line(struct swi_cursor *text);

/* How far ahead of the cursor `needle` starts, or SIZE_MAX. */
size_t swi_find(const struct swi_cursor *cursor, const char *needle);

/* Prepares `profile` for samples whose clock has this offset from CLOCK_REALTIME, and returns what
 * to add to their times. That is 0 unless it holds samples of another boot or machine. */
uint64_t swi_join_clock(struct swi_profile *profile, int64_t realtime_offset_ns);

#endif
