/* Frames and stacks as lines of text. */
#include "report/text/frames.h"

#include "report/text/short_name.h"
#include "table/script_frames.h"

#include <string.h>

static const char *last_part(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash && slash[1] ? slash + 1 : path;
}

const char *swi_module_name(const struct swi_profile *profile, uint32_t module)
{
    return last_part(swi_profile_string(profile, profile->modules.at[module].path));
}

void swi_put_thread_name(struct swi_writer *out, const struct swi_profile *profile, uint32_t thread)
{
    const struct swi_thread *details = &profile->threads.at[thread];
    if (details->name)
        swi_print(out, "%s", swi_profile_string(profile, details->name));
    else
        swi_print(out, "thread-%d", details->tid);
}

void swi_replace_semicolons(struct swi_bytes *text)
{
    for (size_t i = 0; i < text->count; i++)
        if (text->at[i] == ';')
            text->at[i] = ':';
}

static void put_script_frame(struct swi_writer *out, const struct swi_profile *profile,
                             const struct swi_frame *frame, bool whole_path)
{
    const char *file = swi_profile_string(profile, frame->file);
    swi_print(out, "%s", swi_profile_string(profile, frame->name));
    if (!frame->file)
        return;
    swi_print(out, " (%s", whole_path ? file : last_part(file));
    if (frame->line)
        swi_print(out, ":%u", frame->line);
    swi_put_char(out, ')');
}

void swi_put_frame_label(struct swi_writer *out, const struct swi_profile *profile, uint32_t frame)
{
    const struct swi_frame *details = &profile->frames.at[frame];
    if (swi_frame_is_script(details))
        put_script_frame(out, profile, details, false);
    else if (details->name)
        swi_print(out, "%s", swi_profile_string(profile, details->name));
    else if (profile->modules.at[details->module].path)
        swi_print(out, "%s+0x%lx", swi_module_name(profile, details->module),
                  details->function ? details->function : swi_frame_address(profile, details));
    else
        swi_print(out, "@0x%lx", details->pc);
}

void swi_put_frame_source(struct swi_writer *out, const struct swi_profile *profile, uint32_t frame,
                          bool whole_path)
{
    const struct swi_frame *details = &profile->frames.at[frame];
    const char *file = swi_profile_string(profile, details->file);
    if (swi_frame_is_script(details))
        return;
    if (details->file)
        swi_print(out, " at %s", whole_path ? file : last_part(file));
    if (details->file && details->line)
        swi_print(out, ":%u", details->line);
    if (details->inline_depth)
        swi_put_string(out, " (inlined)");
}

static void put_place(struct swi_writer *out, const struct swi_profile *profile,
                      const struct swi_frame *frame)
{
    const struct swi_module *module = &profile->modules.at[frame->module];
    uint64_t address = swi_frame_address(profile, frame);
    swi_print(out, "pc %016lx", address);
    if (module->path || frame->name)
        swi_print(out, " %s", swi_profile_string(profile, module->path));
    if (frame->name) {
        swi_print(out, "(%s", swi_profile_string(profile, frame->name));
        if (frame->function && frame->function <= address && !frame->inline_depth)
            swi_print(out, "+%lu", address - frame->function);
        swi_put_char(out, ')');
    }
    if (module->build_id)
        swi_print(out, "(%s)", swi_profile_string(profile, module->build_id));
}

static void put_full_line(struct swi_writer *out, const struct swi_profile *profile, uint32_t frame,
                          unsigned number)
{
    const struct swi_frame *details = &profile->frames.at[frame];
    swi_print(out, "#%02u ", number);
    if (swi_frame_is_mark(details)) {
        swi_put_string(out, swi_mark_name(details->pc));
    } else if (swi_frame_is_script(details)) {
        swi_put_string(out, "at ");
        put_script_frame(out, profile, details, true);
    } else {
        put_place(out, profile, details);
    }
    swi_put_frame_source(out, profile, frame, true);
    swi_put_char(out, '\n');
}

void swi_put_styled_frame(struct swi_writer *out, const struct swi_profile *profile, uint32_t frame,
                          unsigned number, unsigned flags)
{
    const struct swi_frame *details = &profile->frames.at[frame];
    if (!(flags & SWI_TEXT_SHORT)) {
        put_full_line(out, profile, frame, number);
        return;
    }
    swi_print(out, "#%02u ", number);
    swi_put_short_label(out, profile, frame);
    swi_put_frame_source(out, profile, frame, false);
    if (details->name && details->module && !details->inline_depth && !swi_frame_is_script(details))
        swi_print(out, "  in %s", swi_module_name(profile, details->module));
    swi_put_char(out, '\n');
}

bool swi_is_in_system_header(const struct swi_profile *profile, uint32_t stack)
{
    const char *file = swi_profile_string(profile, swi_leaf_frame(profile, stack)->file);
    return strstr(file, "/include/c++/") || swi_starts_with(file, "/usr/include/") ||
           swi_starts_with(file, "/rustc/");
}

static bool is_library_detail(const struct swi_profile *profile, uint32_t stack)
{
    return swi_leaf_frame(profile, stack)->inline_depth &&
           swi_is_in_system_header(profile, stack) &&
           swi_is_in_system_header(profile, profile->stacks.at[stack].caller);
}

void swi_put_stack(struct swi_writer *out, const struct swi_profile *profile, uint32_t stack,
                   const char *indent)
{
    for (unsigned number = 0; stack; stack = profile->stacks.at[stack].caller) {
        swi_put_string(out, indent);
        put_full_line(out, profile, profile->stacks.at[stack].frame, number++);
    }
}

/* The shortest cycle of frames that starts at the leaf of `stack` and comes often enough to fold.
 * Returns its length, or 0; *again gets how many times it follows itself. */
static unsigned find_cycle(const struct swi_stack *stacks, uint32_t stack, unsigned *again)
{
    uint32_t ahead = stacks[stack].caller;
    for (unsigned length = 1; ahead && length <= SWI_LONGEST_CYCLE; length++) {
        unsigned equal = 0;
        for (uint32_t a = stack, b = ahead; b && stacks[a].frame == stacks[b].frame; equal++) {
            a = stacks[a].caller;
            b = stacks[b].caller;
        }
        *again = equal / length;
        if (swi_is_worth_folding(length, *again))
            return length;
        ahead = stacks[ahead].caller;
    }
    return 0;
}

void swi_put_repeats(struct swi_writer *out, unsigned number, unsigned length, unsigned again)
{
    swi_print(out, "... #%02u to #%02u: ", number, number + again * length - 1);
    if (length == 1)
        swi_print(out, "the frame above, %u more times\n", again);
    else
        swi_print(out, "the %u frames above, %u more times\n", length, again);
}

void swi_put_folded_stack(struct swi_writer *out, const struct swi_profile *profile, uint32_t stack,
                          const char *indent, unsigned flags)
{
    const struct swi_stack *stacks = profile->stacks.at;
    for (unsigned number = 0; stack;) {
        unsigned again = 0;
        unsigned length = find_cycle(stacks, stack, &again);
        for (unsigned i = 0; i < SWI_MAX(length, 1U); i++, number++, stack = stacks[stack].caller) {
            if (flags & SWI_TEXT_SHORT && !length && is_library_detail(profile, stack))
                continue;
            swi_put_string(out, indent);
            swi_put_styled_frame(out, profile, stacks[stack].frame, number, flags);
        }
        if (!length)
            continue;
        swi_put_string(out, indent);
        swi_put_repeats(out, number, length, again);
        for (unsigned i = 0; i < again * length; i++, number++)
            stack = stacks[stack].caller;
    }
}
