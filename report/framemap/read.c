/* Finds frame maps in a text, and reads their thread lines. */
#include "report/framemap/framemap.h"

#include "report/framemap/reader.h"

enum { FIRST_FIELDS = 8 }; /* TID FRAMES INDENT COUNT LEVEL PC IS_LEAF N */

static bool take_filled_line(struct swi_cursor *text, struct swi_cursor *line, size_t *number)
{
    while (swi_cursor_left(text)) {
        *line = swi_take_line(text);
        ++*number;
        swi_take_blanks(line);
        if (swi_cursor_left(line))
            return true;
    }
    *line = (struct swi_cursor){0};
    return false;
}

bool swi_map_next_line(struct swi_map_reader *reader)
{
    reader->field_offset = 0;
    return !reader->result && take_filled_line(&reader->text, &reader->line, &reader->line_number);
}

void swi_map_fail(struct swi_map_reader *reader, const char *format, ...)
{
    if (reader->result)
        return;
    char cause[200];
    struct swi_writer out = swi_writer_to_buffer(cause, sizeof cause);
    va_list args;
    va_start(args, format);
    swi_vprint(&out, format, args);
    va_end(args);
    reader->result = swi_fail(reader->error, -EINVAL, "frame map, line %zu, column %zu: %s",
                              reader->line_number, reader->field_offset + 1, cause);
}

bool swi_map_has_field(struct swi_map_reader *reader)
{
    swi_take_blanks(&reader->line);
    reader->field_offset = reader->line.offset;
    return !reader->result && swi_cursor_left(&reader->line);
}

/* Takes a number that a blank or the end of the line follows. */
static bool take_whole_number(struct swi_cursor *line, uint64_t *value)
{
    swi_take_blanks(line);
    struct swi_cursor ahead = *line;
    *value = swi_take_number(line, swi_take_literal(&ahead, "0x") ? 16 : 10);
    size_t end = line->offset;
    swi_take_blanks(line);
    return !line->failed && (line->offset > end || !swi_cursor_left(line));
}

uint64_t swi_map_number(struct swi_map_reader *reader, const char *what, uint64_t limit)
{
    uint64_t value = 0;
    if (!swi_map_has_field(reader))
        swi_map_fail(reader, "the line ends where %s should be", what);
    else if (!take_whole_number(&reader->line, &value))
        swi_map_fail(reader, "%s is not an unsigned 64-bit number", what);
    else if (value > limit)
        swi_map_fail(reader, "%s is %lu, but can be at most %lu", what, value, limit);
    return reader->result ? 0 : value;
}

uint64_t swi_map_signed(struct swi_map_reader *reader, const char *what, uint64_t limit)
{
    swi_map_has_field(reader);
    bool negative = swi_take_literal(&reader->line, "-");
    uint64_t value = swi_map_number(reader, what, limit + negative);
    return negative ? -value : value;
}

void swi_map_end_line(struct swi_map_reader *reader)
{
    if (swi_map_has_field(reader))
        swi_map_fail(reader, "the line goes on after its last field");
}

/* How many of the line's first fields are numbers. */
static size_t leading_numbers(struct swi_cursor *line, uint64_t values[FIRST_FIELDS])
{
    size_t count = 0;
    while (count < FIRST_FIELDS && take_whole_number(line, &values[count]))
        count++;
    return count;
}

static bool is_lone_number(struct swi_cursor line)
{
    uint64_t value;
    return take_whole_number(&line, &value) && !swi_cursor_left(&line);
}

/* Whether the line starts as a thread's does: with a root frame, or with no frame at all. */
static bool is_thread_line(struct swi_cursor line)
{
    uint64_t values[FIRST_FIELDS];
    struct swi_cursor rest = line;
    size_t count = leading_numbers(&rest, values);
    if (count == FIRST_FIELDS)
        return values[2] == 0 || values[4] == 0;
    return count == 2 && values[1] == 0 && take_whole_number(&line, values) && is_lone_number(line);
}

static struct swi_cursor peek_line(const struct swi_map_reader *reader)
{
    struct swi_cursor text = reader->text;
    struct swi_cursor line;
    size_t number = 0;
    take_filled_line(&text, &line, &number);
    return line;
}

bool swi_map_starts_here(const struct swi_map_reader *reader)
{
    if (!is_lone_number(reader->line))
        return false;
    struct swi_cursor next = peek_line(reader);
    return is_thread_line(next) || swi_take_literal(&next, "# " SWI_FRAMEMAP_TRAILER);
}

static bool find_next_map(struct swi_map_reader *reader)
{
    while (swi_map_next_line(reader))
        if (swi_map_starts_here(reader))
            return true;
    return false;
}

/* A text that starts with a lone number and holds no map that looks right is taken for a broken
 * one, so that its error has a position. */
static bool find_first_map(struct swi_map_reader *reader)
{
    struct swi_cursor start = reader->text;
    if (find_next_map(reader))
        return true;
    reader->text = start;
    reader->line_number = 0;
    return swi_map_next_line(reader) && is_lone_number(reader->line);
}

static void check_memory(struct swi_map_reader *reader, bool ok)
{
    if (!ok || reader->profile->out_of_memory)
        reader->result = swi_fail(reader->error, -ENOMEM, "out of memory in a frame map");
}

static void read_times(struct swi_map_reader *reader, struct swi_map_thread *thread,
                       struct swi_map_node *node)
{
    uint64_t count = swi_map_number(reader, "the number of times", UINT32_MAX);
    if (count != (node->is_leaf ? node->own : 0))
        swi_map_fail(reader, "%lu times are given for %s with a count of %u", count,
                     node->is_leaf ? "a leaf" : "an inner frame", node->own);
    node->next_time = reader->times.count;
    for (uint64_t i = 0; i < count && !reader->result; i++) {
        uint64_t time = swi_map_number(reader, "a time", UINT64_MAX);
        check_memory(reader, swi_vec_add(&reader->times, time));
        thread->first_time = SWI_MIN(thread->first_time, time);
    }
}

/* Reads the level, and links the node to its caller. `last` is the node before it, or NULL. */
static void read_level(struct swi_map_reader *reader, struct swi_map_node *node,
                       const struct swi_map_node *last, uint64_t indent)
{
    node->level = (uint32_t)swi_map_number(reader, "a frame's level", SWI_READ_MAX_DEPTH - 1);
    if (indent != 2 * (uint64_t)node->level)
        swi_map_fail(reader, "level %u does not go with the indent %lu", node->level, indent);
    if (!last && node->level)
        swi_map_fail(reader, "the first frame has level %u, not 0", node->level);
    if (last && (last->is_leaf ? node->level > last->level : node->level != last->level + 1))
        swi_map_fail(reader, "level %u cannot follow %s at level %u", node->level,
                     last->is_leaf ? "a leaf" : "an inner frame", last->level);
    if (reader->result || !last || !node->level)
        return;
    struct swi_map_node *nodes = reader->nodes.at;
    node->parent = (size_t)(last - nodes) + 1;
    while (nodes[node->parent - 1].level >= node->level)
        node->parent = nodes[node->parent - 1].parent;
    if (node->own > nodes[node->parent - 1].own)
        swi_map_fail(reader, "with this frame's count of %u, the counts exceed their caller's",
                     node->own);
    nodes[node->parent - 1].own -= node->own;
}

static void read_node(struct swi_map_reader *reader, struct swi_map_thread *thread, bool is_last)
{
    struct swi_map_node *node = swi_vec_push(&reader->nodes);
    check_memory(reader, node != NULL);
    if (!node)
        return;
    uint64_t indent = swi_map_number(reader, "a frame's indent", UINT32_MAX);
    node->own = (uint32_t)swi_map_number(reader, "a frame's count", INT32_MAX);
    if (!node->own)
        swi_map_fail(reader, "a frame's count is 0");
    read_level(reader, node, thread->node_count++ ? node - 1 : NULL, indent);
    node->pc = swi_map_number(reader, "a frame's pc", UINT64_MAX);
    node->flags = swi_pc_is_mark(node->pc) ? 0 : SWI_FRAME_RETURN;
    node->is_leaf = swi_map_number(reader, "a frame's leaf flag", 1);
    if (is_last && !node->is_leaf)
        swi_map_fail(reader, "the thread's last frame is not a leaf");
    read_times(reader, thread, node);
}

static void read_thread(struct swi_map_reader *reader)
{
    struct swi_map_thread *thread = swi_vec_push(&reader->threads);
    check_memory(reader, thread != NULL);
    if (!thread)
        return;
    *thread = (struct swi_map_thread){.first_node = reader->nodes.count, .first_time = UINT64_MAX};
    thread->tid = (int32_t)swi_map_signed(reader, "a tid", INT32_MAX); /* perf.data has -1 */
    uint64_t count = swi_map_number(reader, "the number of frames", UINT32_MAX);
    for (uint64_t i = 0; i < count && !reader->result; i++)
        read_node(reader, thread, i + 1 == count);
    swi_map_end_line(reader);
}

static void read_threads(struct swi_map_reader *reader)
{
    reader->threads.count = reader->nodes.count = reader->times.count = 0;
    uint64_t count = swi_map_number(reader, "the number of threads", UINT32_MAX);
    for (uint64_t i = 0; i < count && !reader->result; i++) {
        bool has_line = swi_map_next_line(reader);
        reader->line_number += !has_line;
        if (!has_line || swi_take_literal(&reader->line, "#"))
            swi_map_fail(reader, "the map ends after %lu of its %lu threads", i, count);
        read_thread(reader);
    }
    if (is_thread_line(peek_line(reader)) && swi_map_next_line(reader))
        swi_map_fail(reader, "this thread is beyond the %lu that the map starts by counting",
                     count);
}

uint32_t swi_map_stack(struct swi_map_reader *reader, const struct swi_map_node *node,
                       uint16_t flags)
{
    struct swi_frame frame = {.pc = node->pc, .module = node->module, .flags = flags};
    uint32_t caller = node->parent ? reader->nodes.at[node->parent - 1].stack : 0;
    return swi_profile_add_stack(reader->profile, caller,
                                 swi_profile_add_frame(reader->profile, &frame));
}

void swi_map_add_callers(struct swi_map_reader *reader, const struct swi_map_thread *thread)
{
    for (size_t i = 0; i < thread->node_count; i++) {
        struct swi_map_node *node = &reader->nodes.at[thread->first_node + i];
        if (!node->is_leaf && !node->stack)
            node->stack = swi_map_stack(reader, node, node->flags);
    }
}

void swi_map_add_time(struct swi_map_reader *reader, struct swi_sample sample, uint64_t time,
                      bool may_continue)
{
    struct swi_profile *profile = reader->profile;
    uint64_t period = profile->events.at[sample.event].period_ns;
    sample.time_ns = time + reader->time_shift;
    sample.cpu = -1;
    if (may_continue && period && !profile->out_of_memory) {
        struct swi_sample *last = &profile->samples.at[profile->samples.count - 1];
        if (last->time_ns + last->count * period == sample.time_ns) {
            last->count += sample.count;
            return;
        }
    }
    swi_profile_add_sample(profile, &sample);
}

/* Adds the samples that no trailer described. Those that end at an inner frame have no times, and
 * get the thread's first. */
static void add_plain_samples(struct swi_map_reader *reader, const struct swi_map_thread *thread)
{
    swi_map_add_callers(reader, thread);
    for (size_t i = 0; i < thread->node_count; i++) {
        const struct swi_map_node *node = &reader->nodes.at[thread->first_node + i];
        if (!node->own)
            continue;
        if (!reader->event)
            reader->event = swi_profile_add_event(reader->profile, "samples", 0);
        struct swi_sample sample = {.count = node->is_leaf ? 1 : node->own,
                                    .thread = thread->id,
                                    .stack = swi_map_stack(reader, node, 0),
                                    .event = reader->event};
        if (!node->is_leaf)
            swi_map_add_time(reader, sample, thread->first_time, false);
        for (uint32_t j = 0; node->is_leaf && j < node->own; j++)
            swi_map_add_time(reader, sample, reader->times.at[node->next_time + j], j > 0);
    }
}

static void read_map(struct swi_map_reader *reader)
{
    reader->time_shift = 0;
    reader->event = 0;
    read_threads(reader);
    if (!reader->result && !swi_map_read_trailer(reader))
        reader->time_shift = swi_join_clock(reader->profile, SWI_OFFSET_OF_REALTIME) -
                             (uint64_t)SWI_OFFSET_OF_REALTIME;
    for (size_t i = 0, birth = 0; i < reader->threads.count && !reader->result; i++) {
        struct swi_map_thread *thread = &reader->threads.at[i];
        birth = i && thread->tid == thread[-1].tid ? birth + 1 : 0;
        if (!thread->id)
            thread->id = swi_profile_add_thread(
                reader->profile, &(struct swi_thread){.tid = thread->tid, .birth = birth});
        add_plain_samples(reader, thread);
    }
    check_memory(reader, true);
}

bool swi_is_framemap(const void *bytes, size_t size)
{
    struct swi_bytes storage = {0};
    struct swi_map_reader reader = {.text = swi_plain_text(bytes, size, &storage)};
    bool found = find_first_map(&reader);
    swi_vec_deinit(&storage);
    return found;
}

int swi_read_framemap(struct swi_profile *profile, const void *bytes, size_t size,
                      struct swi_error *error)
{
    struct swi_bytes storage = {0};
    struct swi_map_reader reader = {
        .profile = profile, .error = error, .text = swi_plain_text(bytes, size, &storage)};
    check_memory(&reader, !reader.text.failed);
    bool found = find_first_map(&reader);
    reader.line_number = SWI_MAX(reader.line_number, (size_t)1);
    if (!found)
        swi_map_fail(&reader, "no map starts here or later; one starts with its number of threads");
    for (; found; found = find_next_map(&reader))
        read_map(&reader);
    swi_vec_deinit(&reader.threads);
    swi_vec_deinit(&reader.nodes);
    swi_vec_deinit(&reader.times);
    swi_vec_deinit(&storage);
    return reader.result;
}
