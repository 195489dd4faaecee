/* Stack traces and debug images, as Sentry's event protocol has them. */
#include "tools/writers/sentry_stacks.h"

#include "fault/analysis/program_frames.h"
#include "report/text/frames.h"
#include "table/script_frames.h"

#include <string.h>

enum { FRAMES_MAX = 250, NAME_BYTES = 1024, DEBUG_ID_BYTES = 16, LINK_BASE_ALIGNMENT = 1 << 20 };

static void put_address(const struct swi_sentry_stacks *stacks, const struct swi_frame *frame)
{
    stacks->is_used[frame->module] = true;
    swi_json_hex(stacks->json, "instruction_addr", frame->pc);
    if (!frame->file && !frame->inline_depth)
        return;
    /* Or the server would add the inlined calls a second time. */
    swi_json_object(stacks->json, "data");
    swi_json_string(stacks->json, "symbolicator_status", "symbolicated");
    swi_json_end(stacks->json);
}

static void put_frame(const struct swi_sentry_stacks *stacks, uint32_t stack)
{
    struct swi_json *json = stacks->json;
    const struct swi_profile *profile = stacks->profile;
    const struct swi_frame *frame = swi_leaf_frame(profile, stack);
    const struct swi_module *module = &profile->modules.at[frame->module];
    const char *file = swi_profile_string(profile, frame->file);
    char name[NAME_BYTES];
    swi_json_object(json, NULL);
    swi_json_optional(
        json, "function",
        swi_frame_is_mark(frame)
            ? swi_mark_name(frame->pc)
            : swi_format(name, sizeof name, "%s", swi_profile_string(profile, frame->name)));
    swi_json_optional(json, "filename", swi_base_name(file));
    swi_json_optional(json, "abs_path", file);
    if (frame->line)
        swi_json_uint(json, "lineno", frame->line);
    swi_json_bool(json, "in_app", swi_owner_of(profile, stack) == SWI_OWNER_PROGRAM);
    if (swi_frame_is_script(frame)) {
        swi_json_string(json, "platform", "python");
    } else if (!swi_frame_is_mark(frame)) {
        swi_json_optional(json, "package", swi_profile_string(profile, module->path));
        if (!frame->module || module->pid == stacks->pid)
            put_address(stacks, frame);
    }
    swi_json_end(json);
}

void swi_sentry_frames(const struct swi_sentry_stacks *stacks, uint32_t stack)
{
    uint32_t parts[FRAMES_MAX];
    size_t count = 0;
    for (; stack && count < FRAMES_MAX; stack = stacks->profile->stacks.at[stack].caller)
        parts[count++] = stack;
    swi_json_array(stacks->json, "frames");
    while (count)
        put_frame(stacks, parts[--count]);
    swi_json_end(stacks->json);
}

/* The first 16 bytes of the build id, padded with zeros and read as a little-endian GUID. */
static void put_debug_id(struct swi_json *json, const char *build_id)
{
    static const uint8_t order[DEBUG_ID_BYTES] = {3, 2, 1,  0,  5,  4,  7,  6,
                                                  8, 9, 10, 11, 12, 13, 14, 15};
    char text[sizeof "00112233-4455-6677-8899-aabbccddeeff"];
    struct swi_writer out = swi_writer_to_buffer(text, sizeof text);
    size_t bytes = strlen(build_id) / 2;
    for (size_t i = 0; i < DEBUG_ID_BYTES; i++) {
        swi_put_string(&out, i == 4 || i == 6 || i == 8 || i == 10 ? "-" : "");
        swi_put(&out, order[i] < bytes ? build_id + (size_t)2 * order[i] : "00", 2);
    }
    swi_json_string(json, "id", text);
    swi_json_string(json, "debug_id", text);
}

/* Where the file's first segment is loaded. A program that is not relocated is linked at a round
 * address, from which a linker may have moved its code by some pages. */
static uint64_t image_address(const struct swi_module *module)
{
    return module->bias
               ? module->bias
               : (module->start - module->file_offset) & ~(uint64_t)(LINK_BASE_ALIGNMENT - 1);
}

/* A file may have several mappings of code, and is one image. sentry-cli refuses the type "elf",
 * and knows "code_file" and "debug_id" only by their older names. */
static void put_image(const struct swi_sentry_stacks *stacks, const struct swi_module *module)
{
    const struct swi_profile *profile = stacks->profile;
    const char *build_id = swi_profile_string(profile, module->build_id);
    uint64_t end = module->end;
    for (size_t id = 1; id < profile->modules.count; id++) {
        const struct swi_module *other = &profile->modules.at[id];
        if (other->build_id == module->build_id && other->bias == module->bias) {
            end = SWI_MAX(end, other->end);
            stacks->is_used[id] = false;
        }
    }
    swi_json_object(stacks->json, NULL);
    swi_json_string(stacks->json, "type", "symbolic");
    swi_json_string(stacks->json, "name", swi_profile_string(profile, module->path));
    swi_json_string(stacks->json, "code_file", swi_profile_string(profile, module->path));
    swi_json_string(stacks->json, "code_id", build_id);
    put_debug_id(stacks->json, build_id);
    swi_json_hex(stacks->json, "image_addr", image_address(module));
    swi_json_uint(stacks->json, "image_size", swi_sub_saturating(end, image_address(module)));
    swi_json_end(stacks->json);
}

void swi_sentry_images(const struct swi_sentry_stacks *stacks)
{
    const struct swi_profile *profile = stacks->profile;
    swi_json_object(stacks->json, "debug_meta");
    swi_json_array(stacks->json, "images");
    for (size_t id = 1; id < profile->modules.count; id++) {
        const struct swi_module *module = &profile->modules.at[id];
        const char *build_id = swi_profile_string(profile, module->build_id);
        if (stacks->is_used[id] && module->end && *build_id &&
            !build_id[strspn(build_id, "0123456789abcdef")])
            put_image(stacks, module);
    }
    swi_json_end(stacks->json);
    swi_json_end(stacks->json);
}
