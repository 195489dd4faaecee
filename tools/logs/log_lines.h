/* The lines of a fault log's text, without what a collector has put before each. */
#ifndef SWI_TOOLS_LOGS_LOG_LINES_H
#define SWI_TOOLS_LOGS_LOG_LINES_H

#include "base/cursor.h"
#include "table/profile.h"

struct swi_log_lines {
    struct swi_cursor text;
    /* The prefix is so many words, and then so many more bytes. Its times vary in length. */
    size_t prefix_words, prefix_bytes;
};

/* `log` starts at its title. */
struct swi_log_lines swi_log_lines(struct swi_cursor log);

/* The next line, without its prefix and its trailing blanks. False at the end. */
bool swi_next_log_line(struct swi_log_lines *lines, struct swi_cursor *line);

/* What follows `label` in the first line of the heading that starts so; else a failed cursor. */
struct swi_cursor swi_log_field(struct swi_log_lines lines, const char *label);

/* Takes the text before `delimiter`, and steps over that. Without one it takes nothing, and gives a
 * failed cursor. */
struct swi_cursor swi_take_before(struct swi_cursor *text, const char *delimiter);

/* The same, before the last `delimiter`. */
struct swi_cursor swi_take_before_last(struct swi_cursor *text, const char *delimiter);

/* What is left of the cursor, as a string of the profile. */
uint32_t swi_profile_add_rest(struct swi_profile *profile, struct swi_cursor text);

#endif
