/* Reads the frame lines of docs/formats.md. */
#include "tools/logs/text_stacks.h"

#include <ctype.h>

enum { FRAMES_MAX = SWI_DEPTH_MAX + 1, MODULES_SEARCHED = 4096, BUILD_ID_DIGITS_MIN = 6 };

struct stack_reader {
    struct swi_profile *profile;
    int pid;
    uint32_t frames[FRAMES_MAX]; /* innermost first */
    size_t count;
};

/* Cuts "(BUILDID)" off the end. A name never looks like one, since "+OFFSET" follows it. */
static uint32_t cut_build_id(struct swi_profile *profile, struct swi_cursor *place)
{
    struct swi_cursor id = *place;
    struct swi_cursor before = swi_take_before_last(&id, "(");
    size_t digits = 0;
    while (digits < swi_cursor_left(&id) && isxdigit(id.start[id.offset + digits]))
        digits++;
    if (before.failed || digits < BUILD_ID_DIGITS_MIN || digits + 1 != swi_cursor_left(&id))
        return 0;
    *place = before;
    return swi_profile_add_rest(profile, swi_take_cursor(&id, digits));
}

/* Takes the path. One of a known module may hold a parenthesis; any other ends at the first. */
static uint32_t take_module(const struct stack_reader *reader, struct swi_cursor *place)
{
    struct swi_profile *profile = reader->profile;
    struct swi_module module = {.build_id = cut_build_id(profile, place), .pid = reader->pid};
    for (uint32_t id = 1; id < SWI_MIN(profile->modules.count, (size_t)MODULES_SEARCHED); id++) {
        struct swi_cursor rest = *place;
        const struct swi_module *known = &profile->modules.at[id];
        if (known->path && known->build_id == module.build_id &&
            swi_take_literal(&rest, swi_profile_string(profile, known->path)) &&
            (!swi_cursor_left(&rest) || swi_take_literal(&rest, "("))) {
            *place = rest;
            return id;
        }
    }
    module.path = swi_profile_add_rest(profile, swi_take_until(place, '('));
    return module.path ? swi_profile_add_module(profile, &module) : 0;
}

static uint32_t add_code_frame(const struct stack_reader *reader, struct swi_cursor line)
{
    struct swi_profile *profile = reader->profile;
    uint64_t address = swi_take_number(&line, 16);
    swi_take_blanks(&line);
    struct swi_frame frame = {.module = take_module(reader, &line),
                              .flags = reader->count ? SWI_FRAME_RETURN : 0};
    frame.pc = address + profile->modules.at[frame.module].bias;
    frame.name = swi_profile_add_rest(profile, swi_take_before_last(&line, "+"));
    if (frame.name)
        frame.function = address - swi_take_number(&line, 10);
    return swi_profile_add_frame(profile, &frame);
}

/* 0 for a frame that 0.1.0 did not have. */
static uint32_t add_mark(const struct stack_reader *reader, struct swi_cursor line)
{
    for (uint64_t mark = 1; mark < SWI_MARK_END; mark++)
        if (swi_take_literal(&line, swi_mark_name(mark)))
            return swi_profile_add_frame(reader->profile, &(struct swi_frame){.pc = mark});
    return 0;
}

static void take_frame(struct stack_reader *reader, struct swi_cursor line)
{
    swi_take_number(&line, 10);
    swi_take_blanks(&line);
    uint32_t frame =
        swi_take_literal(&line, "pc ") ? add_code_frame(reader, line) : add_mark(reader, line);
    if (frame && reader->count < FRAMES_MAX)
        reader->frames[reader->count++] = frame;
}

/* "#03 to #12: the 2 frames above, 5 more times" */
static void take_repeats(struct stack_reader *reader, struct swi_cursor line)
{
    swi_take_before(&line, ": the ");
    uint64_t length = swi_take_literal(&line, "frame") ? 1 : swi_take_number(&line, 10);
    swi_take_before(&line, "above, ");
    uint64_t again = swi_take_number(&line, 10);
    for (uint64_t i = 0;
         length && length <= reader->count && i / length < again && reader->count < FRAMES_MAX;
         i++, reader->count++)
        reader->frames[reader->count] = reader->frames[reader->count - length];
}

uint32_t swi_take_text_stack(struct swi_log_lines *lines, struct swi_profile *profile, int pid)
{
    struct stack_reader reader = {.profile = profile, .pid = pid};
    struct swi_log_lines ahead = *lines;
    for (struct swi_cursor line; swi_next_log_line(&ahead, &line); *lines = ahead) {
        if (swi_take_literal(&line, "  #"))
            take_frame(&reader, line);
        else if (swi_take_literal(&line, "  ... #"))
            take_repeats(&reader, line);
        else
            break;
    }
    uint32_t stack = 0;
    while (reader.count)
        stack = swi_profile_add_stack(profile, stack, reader.frames[--reader.count]);
    return stack;
}
