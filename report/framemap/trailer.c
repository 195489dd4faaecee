/* Reads the # lines after a frame map. */
#include "report/framemap/framemap.h"
#include "report/framemap/reader.h"

enum { MAX_NOTES = 4096 };

struct trailer {
    struct swi_map_reader *reader;
    struct swi_profile *profile;
    SWI_VEC(uint32_t) events; /* the profile's ids for the map's ids from 1 on */
    SWI_VEC(uint32_t) modules;
    struct swi_bytes strings; /* of the line in hand, each with its NUL */
    size_t threads_described;
    bool has_frames; /* for the last of those */
    bool has_ended;
};

static bool take_word(struct swi_cursor *line, const char *word)
{
    struct swi_cursor rest = *line;
    swi_take_blanks(&rest);
    if (!swi_take_literal(&rest, word))
        return false;
    size_t end = rest.offset;
    swi_take_blanks(&rest);
    if (rest.offset == end && swi_cursor_left(&rest))
        return false;
    *line = rest;
    return true;
}

static uint8_t take_escape(struct swi_cursor *line)
{
    line->failed |= !swi_take_literal(line, "x");
    struct swi_cursor digits = swi_take_cursor(line, 2);
    uint64_t value = swi_take_number(&digits, 16);
    line->failed |= digits.failed || swi_cursor_left(&digits) || !value;
    return (uint8_t)value;
}

/* Appends a quoted string to `strings`, and returns its offset there. */
static size_t take_quoted(struct trailer *trailer, const char *what)
{
    struct swi_cursor *line = &trailer->reader->line;
    struct swi_writer out = swi_writer_to_bytes(&trailer->strings);
    size_t offset = trailer->strings.count;
    line->failed |= !swi_map_has_field(trailer->reader) || !swi_take_literal(line, "\"");
    for (uint8_t byte = swi_take_u8(line); !line->failed && byte != '"'; byte = swi_take_u8(line))
        swi_put_char(&out, (char)(byte == '\\' ? take_escape(line) : byte));
    swi_put_char(&out, '\0');
    if (line->failed)
        swi_map_fail(trailer->reader, "%s is not a string in quotes with only \\xNN escapes", what);
    trailer->profile->out_of_memory |= out.error != 0;
    return offset;
}

static const char *string_at(const struct trailer *trailer, size_t offset)
{
    return trailer->profile->out_of_memory ? "" : trailer->strings.at + offset;
}

static uint32_t take_string(struct trailer *trailer, const char *what)
{
    size_t offset = take_quoted(trailer, what);
    return swi_profile_add_string(trailer->profile, string_at(trailer, offset));
}

static void take_next_id(struct swi_map_reader *reader, size_t defined)
{
    if (swi_map_number(reader, "the id", UINT32_MAX) != defined + 1)
        swi_map_fail(reader, "the next id is %zu", defined + 1);
}

static uint32_t take_module_id(struct trailer *trailer)
{
    uint64_t id = swi_map_number(trailer->reader, "a module's id", trailer->modules.count);
    return id && trailer->modules.at ? trailer->modules.at[id - 1] : 0;
}

static uint16_t take_flags(struct swi_map_reader *reader)
{
    return (uint16_t)swi_map_number(reader, "a frame's flags", UINT16_MAX);
}

static void read_offset(struct trailer *trailer)
{
    uint64_t offset = swi_map_signed(trailer->reader, "the offset", INT64_MAX);
    trailer->reader->time_shift = swi_join_clock(trailer->profile, (int64_t)offset) - offset;
}

static void read_event(struct trailer *trailer)
{
    take_next_id(trailer->reader, trailer->events.count);
    uint64_t period_ns = swi_map_number(trailer->reader, "the period", UINT64_MAX);
    size_t name = take_quoted(trailer, "the event's name");
    uint32_t id = swi_profile_add_event(trailer->profile, string_at(trailer, name), period_ns);
    trailer->reader->event = trailer->events.count ? 0 : id;
    trailer->profile->out_of_memory |= !swi_vec_add(&trailer->events, id);
}

static void read_module(struct trailer *trailer)
{
    struct swi_map_reader *reader = trailer->reader;
    take_next_id(reader, trailer->modules.count);
    struct swi_module module = {.pid = (int32_t)swi_map_signed(reader, "the pid", INT32_MAX)};
    module.start = swi_map_number(reader, "the module's start", UINT64_MAX);
    module.end = swi_map_number(reader, "the module's end", UINT64_MAX);
    module.bias = swi_map_number(reader, "the module's bias", UINT64_MAX);
    module.file_offset = swi_map_number(reader, "the module's file offset", UINT64_MAX);
    module.build_id = take_string(trailer, "the build id");
    module.path = take_string(trailer, "the path");
    uint32_t id = swi_profile_add_module(trailer->profile, &module);
    trailer->profile->out_of_memory |= !swi_vec_add(&trailer->modules, id);
}

static struct swi_frame take_frame(struct trailer *trailer)
{
    struct swi_frame frame = {.pc = swi_map_number(trailer->reader, "the pc", UINT64_MAX)};
    frame.module = take_module_id(trailer);
    frame.flags = take_flags(trailer->reader);
    return frame;
}

static void read_symbol(struct trailer *trailer)
{
    struct swi_frame frame = take_frame(trailer);
    frame.function = swi_map_number(trailer->reader, "the function's start", UINT64_MAX);
    frame.name = take_string(trailer, "the symbol");
    swi_profile_add_frame(trailer->profile, &frame);
}

static void read_source(struct trailer *trailer)
{
    const struct swi_frame frame = take_frame(trailer);
    uint32_t line = (uint32_t)swi_map_number(trailer->reader, "the line", UINT32_MAX);
    uint32_t file = take_string(trailer, "the file");
    uint32_t id = swi_profile_add_frame(trailer->profile, &frame);
    if (!id)
        return;
    trailer->profile->frames.at[id].line = line;
    trailer->profile->frames.at[id].file = file;
}

static void read_thread(struct trailer *trailer)
{
    struct swi_map_reader *reader = trailer->reader;
    struct swi_thread thread = {.tid = (int32_t)swi_map_signed(reader, "the tid", INT32_MAX)};
    size_t index = trailer->threads_described;
    if (index == reader->threads.count || reader->threads.at[index].tid != thread.tid)
        swi_map_fail(reader, "tid %d is not that of the map's next thread", thread.tid);
    thread.pid = (int32_t)swi_map_signed(reader, "the pid", INT32_MAX);
    thread.birth = swi_map_number(reader, "the thread's birth", UINT64_MAX);
    thread.sources = (uint32_t)swi_map_number(reader, "the thread's sources", UINT32_MAX);
    thread.name = take_string(trailer, "the thread's name");
    thread.note = take_string(trailer, "the thread's note");
    if (reader->result)
        return;
    reader->threads.at[index].id = swi_profile_add_thread(trailer->profile, &thread);
    trailer->threads_described++;
    trailer->has_frames = false;
}

static void read_frames(struct trailer *trailer)
{
    struct swi_map_reader *reader = trailer->reader;
    if (!trailer->threads_described || trailer->has_frames) {
        swi_map_fail(reader, "a frames line must follow a thread line");
        return;
    }
    const struct swi_map_thread *thread = &reader->threads.at[trailer->threads_described - 1];
    for (size_t i = 0; i < thread->node_count && !reader->result; i++) {
        reader->nodes.at[thread->first_node + i].module = take_module_id(trailer);
        reader->nodes.at[thread->first_node + i].flags = take_flags(reader);
    }
    swi_map_add_callers(reader, thread);
    trailer->has_frames = thread->node_count != 0;
}

static uint8_t take_state(struct swi_map_reader *reader)
{
    swi_map_has_field(reader);
    for (unsigned state = 0; state < SWI_STATE_COUNT; state++)
        if (take_word(&reader->line, swi_state_name(state)))
            return (uint8_t)state;
    swi_map_fail(reader, "the state is none of cpu, runnable, blocked and stopped");
    return 0;
}

static void read_samples(struct trailer *trailer)
{
    struct swi_map_reader *reader = trailer->reader;
    if (!trailer->has_frames) {
        swi_map_fail(reader, "a samples line must follow a frames line");
        return;
    }
    const struct swi_map_thread *thread = &reader->threads.at[trailer->threads_described - 1];
    uint64_t index = swi_map_number(reader, "the frame's index", thread->node_count - 1);
    struct swi_map_node *node = &reader->nodes.at[thread->first_node + index];
    uint64_t count = swi_map_number(reader, "the number of samples", node->own);
    uint64_t event = swi_map_number(reader, "the event's id", trailer->events.count);
    struct swi_sample sample = {
        .count = 1, .thread = thread->id, .event = event ? trailer->events.at[event - 1] : 0};
    sample.stack = swi_map_stack(reader, node, take_flags(reader));
    sample.state = take_state(reader);
    sample.syscall = take_string(trailer, "the system call");
    for (uint64_t i = 0; i < count && !reader->result; i++, node->own--) {
        uint64_t time = node->is_leaf ? reader->times.at[node->next_time++]
                                      : swi_map_number(reader, "a time", UINT64_MAX);
        swi_map_add_time(reader, sample, time, i > 0);
    }
}

static void read_loss(struct trailer *trailer)
{
    struct swi_map_reader *reader = trailer->reader;
    unsigned loss = 0;
    while (loss < SWI_LOSS_COUNT && !take_word(&reader->line, swi_loss_name(loss)))
        loss++;
    if (loss == SWI_LOSS_COUNT) { /* a cause that a later release has added */
        swi_take_until(&reader->line, ' ');
        loss = SWI_LOSS_INVALID;
    }
    trailer->profile->lost[loss] += swi_map_number(reader, "the number lost", UINT64_MAX);
}

static void read_note(struct trailer *trailer)
{
    if (trailer->profile->notes.count >= MAX_NOTES)
        swi_map_fail(trailer->reader, "there are more than %d notes", MAX_NOTES);
    size_t key = take_quoted(trailer, "the note's key");
    size_t value = take_quoted(trailer, "the note's value");
    swi_profile_add_note(trailer->profile, string_at(trailer, key), string_at(trailer, value));
}

static void read_end(struct trailer *trailer)
{
    trailer->has_ended = true;
}

/* Lines that we do not know are another program's, or a later release's. */
static void read_line(struct trailer *trailer)
{
    static const struct {
        const char *word;
        void (*read)(struct trailer *trailer);
    } kinds[] = {
        {"samples", read_samples}, {"symbol", read_symbol}, {"realtime-offset", read_offset},
        {"event", read_event},     {"module", read_module}, {"thread", read_thread},
        {"frames", read_frames},   {"lost", read_loss},     {"note", read_note},
        {"source", read_source},   {"end", read_end},
    };
    struct swi_map_reader *reader = trailer->reader;
    if (!take_word(&reader->line, "#"))
        return;
    trailer->strings.count = 0;
    for (size_t i = 0; i < SWI_COUNT_OF(kinds); i++) {
        if (take_word(&reader->line, kinds[i].word)) {
            kinds[i].read(trailer);
            swi_map_end_line(reader);
            return;
        }
    }
}

/* Moves to the next line, unless that starts another map. */
static bool next_line_of_map(struct swi_map_reader *reader)
{
    struct swi_cursor text = reader->text;
    size_t line_number = reader->line_number;
    if (swi_map_next_line(reader) && !swi_map_starts_here(reader))
        return true;
    reader->text = text;
    reader->line_number = line_number;
    return false;
}

static bool find_version(struct swi_map_reader *reader)
{
    while (next_line_of_map(reader)) {
        if (!take_word(&reader->line, "#") || !take_word(&reader->line, SWI_FRAMEMAP_TRAILER))
            continue;
        uint64_t version = swi_map_number(reader, "the version", UINT32_MAX);
        if (version != SWI_FRAMEMAP_VERSION)
            swi_map_fail(reader,
                         "the map has format version %lu, and this stackwatch reads version %d; "
                         "use a newer stackwatch",
                         version, SWI_FRAMEMAP_VERSION);
        return true;
    }
    return false;
}

bool swi_map_read_trailer(struct swi_map_reader *reader)
{
    if (!find_version(reader))
        return false;
    struct trailer trailer = {.reader = reader, .profile = reader->profile};
    while (!trailer.has_ended && !trailer.profile->out_of_memory && next_line_of_map(reader))
        read_line(&trailer);
    if (!trailer.has_ended && !reader->result)
        swi_profile_add_note(trailer.profile, "warning",
                             "the frame map's # lines are cut short, so some of its samples may "
                             "lack their modules, thread names and states");
    swi_vec_deinit(&trailer.events);
    swi_vec_deinit(&trailer.modules);
    swi_vec_deinit(&trailer.strings);
    return true;
}
