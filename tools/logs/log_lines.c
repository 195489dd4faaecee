/* Takes a fault log's text apart into lines and fields. */
#include "tools/logs/log_lines.h"

#include "fault/text/log_text.h"
#include "report/input.h"

enum { HEADING_LINES_MAX = 64 };

static bool is_blank(uint8_t byte)
{
    return byte == ' ' || byte == '\t';
}

/* Steps over blanks and a word, if a blank follows that. */
static bool take_word(struct swi_cursor *line)
{
    struct swi_cursor ahead = *line;
    swi_take_blanks(&ahead);
    size_t start = ahead.offset;
    while (swi_cursor_left(&ahead) && !is_blank(ahead.start[ahead.offset]))
        ahead.offset++;
    if (ahead.offset == start || !swi_cursor_left(&ahead))
        return false;
    *line = ahead;
    return true;
}

/* The verdict's line tells the prefix: the title may follow an unfinished line of the program's. */
struct swi_log_lines swi_log_lines(struct swi_cursor log)
{
    struct swi_log_lines lines = {0};
    struct swi_cursor prefix = {.failed = true};
    for (lines.text = log; swi_cursor_left(&log);) {
        struct swi_cursor line = swi_take_line(&log);
        prefix = swi_take_before(&line, SWI_LOG_VERDICT);
        if (!prefix.failed)
            break;
        lines.text = log;
    }
    while (take_word(&prefix))
        lines.prefix_words++;
    lines.prefix_bytes = swi_cursor_left(&prefix);
    return lines;
}

bool swi_next_log_line(struct swi_log_lines *lines, struct swi_cursor *line)
{
    if (!swi_cursor_left(&lines->text))
        return false;
    *line = swi_take_line(&lines->text);
    while (line->size && is_blank(line->start[line->size - 1]))
        line->size--;
    size_t words = 0;
    while (words < lines->prefix_words && take_word(line))
        words++;
    size_t left = swi_cursor_left(line);
    swi_take(line, words < lines->prefix_words ? left : SWI_MIN(lines->prefix_bytes, left));
    return true;
}

struct swi_cursor swi_log_field(struct swi_log_lines lines, const char *label)
{
    struct swi_cursor line;
    for (int i = 0; i < HEADING_LINES_MAX && swi_next_log_line(&lines, &line); i++)
        if (swi_take_literal(&line, label))
            return line;
    return (struct swi_cursor){.failed = true};
}

static struct swi_cursor take_up_to(struct swi_cursor *text, size_t at, const char *delimiter)
{
    if (at == SIZE_MAX)
        return (struct swi_cursor){.failed = true};
    struct swi_cursor before = swi_take_cursor(text, at);
    swi_take(text, strlen(delimiter));
    return before;
}

struct swi_cursor swi_take_before(struct swi_cursor *text, const char *delimiter)
{
    return take_up_to(text, swi_find(text, delimiter), delimiter);
}

struct swi_cursor swi_take_before_last(struct swi_cursor *text, const char *delimiter)
{
    size_t last = SIZE_MAX;
    struct swi_cursor rest = *text;
    while (!swi_take_before(&rest, delimiter).failed)
        last = rest.offset - text->offset - strlen(delimiter);
    return take_up_to(text, last, delimiter);
}

uint32_t swi_profile_add_rest(struct swi_profile *profile, struct swi_cursor text)
{
    size_t size = swi_cursor_left(&text);
    return size ? swi_profile_add_text(profile, swi_take(&text, size), size) : 0;
}
