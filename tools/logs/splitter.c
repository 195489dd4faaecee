/* Cuts a stream of text at the titles of fault logs. */
#include "tools/logs/splitter.h"

#include "fault/text/log_text.h"
#include "report/input.h"
#include "tools/logs/json_lines.h"

#include <errno.h>

enum {
    LINE_BYTES_MAX = 1 << 20,
    LOG_BYTES_MAX =
        64 << 20,          /* what follows a title is the program's other output, at some point */
    VERDICT_WITHIN = 2048, /* bytes of the title; other output may come between the two */
};

static void drop_front(struct swi_bytes *bytes, size_t size)
{
    if (size)
        memmove(bytes->at, bytes->at + size, bytes->count - size);
    bytes->count -= size;
}

/* A title ends its line, and a verdict follows it. A note that quotes one is thus no log. */
static bool is_title(struct swi_cursor rest)
{
    swi_take_blanks(&rest);
    if (!swi_take_literal(&rest, "\r") && !swi_take_literal(&rest, "\n"))
        return false;
    rest = swi_take_cursor(&rest, SWI_MIN(swi_cursor_left(&rest), (size_t)VERDICT_WITHIN));
    return swi_find(&rest, SWI_LOG_VERDICT) != SIZE_MAX;
}

/* The offset of the first title from `from` on, or SIZE_MAX. */
static size_t find_title(const struct swi_bytes *text, size_t from)
{
    struct swi_cursor rest = swi_cursor(text->at, text->count);
    swi_take(&rest, from);
    for (size_t at; (at = swi_find(&rest, SWI_LOG_TITLE)) != SIZE_MAX;) {
        swi_take(&rest, at + strlen(SWI_LOG_TITLE));
        if (is_title(rest))
            return rest.offset - strlen(SWI_LOG_TITLE);
    }
    return SIZE_MAX;
}

static void hand_over(const struct swi_log_splitter *splitter, size_t start, size_t end,
                      bool is_log)
{
    if (start < end)
        splitter->sink(splitter->context, swi_cursor(splitter->text.at + start, end - start),
                       is_log);
}

/* Keeps what may still turn out to be part of a log. */
static void hand_over_whole_logs(struct swi_log_splitter *splitter, bool is_last)
{
    struct swi_bytes *text = &splitter->text;
    size_t start = find_title(text, 0);
    bool has_log = start != SIZE_MAX;
    if (!has_log)
        start = swi_sub_saturating(text->count, is_last ? 0 : 2 * VERDICT_WITHIN);
    hand_over(splitter, 0, start, false);
    for (size_t next; has_log && (next = find_title(text, start + 1)) != SIZE_MAX; start = next)
        hand_over(splitter, start, next, true);
    if (has_log && (is_last || text->count - start > LOG_BYTES_MAX)) {
        hand_over(splitter, start, text->count, true);
        start = text->count;
    }
    drop_front(text, start);
}

static struct swi_cursor decode(struct swi_log_splitter *splitter, struct swi_cursor part)
{
    if (!splitter->has_begun) {
        splitter->is_big_endian = swi_take_literal(&part, "\xfe\xff");
        splitter->is_utf16 = splitter->is_big_endian || swi_take_literal(&part, "\xff\xfe");
        swi_take_literal(&part, "\xef\xbb\xbf");
    }
    splitter->decoded.count = 0;
    return splitter->is_utf16 ? swi_from_utf16(part, splitter->is_big_endian, &splitter->decoded)
                              : part;
}

int swi_split_logs(struct swi_log_splitter *splitter, const void *bytes, size_t size, bool is_last)
{
    struct swi_bytes *pending = &splitter->unfinished_line;
    struct swi_writer to_pending = swi_writer_to_bytes(pending);
    struct swi_writer to_text = swi_writer_to_bytes(&splitter->text);
    struct swi_cursor part = decode(splitter, swi_cursor(bytes, size));
    size_t left = swi_cursor_left(&part);
    swi_put(&to_pending, swi_take(&part, left), left);
    size_t whole = pending->count;
    while (!is_last && whole && pending->at[whole - 1] != '\n' && pending->at[whole - 1] != '\r')
        whole--;
    if (pending->count - whole > LINE_BYTES_MAX)
        whole = pending->count;
    if (whole)
        swi_unwrap_json_lines(&to_text, swi_cursor(pending->at, whole));
    drop_front(pending, whole);
    hand_over_whole_logs(splitter, is_last);
    splitter->has_begun = !is_last;
    return part.failed || to_pending.error || to_text.error ? -ENOMEM : 0;
}

void swi_log_splitter_deinit(struct swi_log_splitter *splitter)
{
    swi_vec_deinit(&splitter->decoded);
    swi_vec_deinit(&splitter->unfinished_line);
    swi_vec_deinit(&splitter->text);
}
