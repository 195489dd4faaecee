/* Finds the fault logs in a stream of text, such as a service's whole stderr, and holds only one at
 * a time. It takes UTF-8, UTF-16 with a byte order mark, and lines that are wrapped in JSON. */
#ifndef SWI_TOOLS_LOGS_SPLITTER_H
#define SWI_TOOLS_LOGS_SPLITTER_H

#include "base/cursor.h"
#include "base/vec.h"

/* Gets a log, from its title up to the next log's, as UTF-8; or, with `is_log` false, text that
 * comes before the first. The text lasts until it returns. */
typedef void swi_log_sink(void *context, struct swi_cursor text, bool is_log);

/* Set the first two members, and leave the rest zeroed. */
struct swi_log_splitter {
    swi_log_sink *sink;
    void *context;
    bool has_begun, is_utf16, is_big_endian;
    struct swi_bytes decoded, unfinished_line, text;
};

/* Takes the next part of the stream, of an even size unless it is the last. After the last part it
 * is ready for another stream. Returns 0 or -ENOMEM. */
int swi_split_logs(struct swi_log_splitter *splitter, const void *bytes, size_t size, bool is_last);

void swi_log_splitter_deinit(struct swi_log_splitter *splitter);

#endif
