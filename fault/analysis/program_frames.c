/* Tells the program's own frames from those of its runtime and of the system's libraries. */
#include "fault/analysis/program_frames.h"

#include "fault/analysis/python.h"
#include "fault/analysis/runtime_frames.h"
#include "report/text/frames.h"

#include <string.h>

/* /usr/lib/libz.so.1 or /lib/x86_64-linux-gnu/libz.so.1, but not /usr/lib/firefox/libxul.so. */
static bool is_system_library(const char *path)
{
    path += swi_starts_with(path, "/usr/") ? strlen("/usr") : 0;
    if (!swi_starts_with(path, "/lib/") && !swi_starts_with(path, "/lib64/"))
        return false;
    const char *name = strchr(path + 1, '/') + 1;
    const char *slash = strchr(name, '/');
    if (slash && memmem(name, (size_t)(slash - name), "-linux-", strlen("-linux-")))
        name = slash + 1;
    return !strchr(name, '/') && strstr(name, ".so");
}

bool swi_is_programs_frame(const struct swi_profile *profile, uint32_t frame)
{
    return profile->frames.at[frame].module && !swi_is_runtime_frame(profile, frame);
}

enum swi_frame_owner swi_owner_of(const struct swi_profile *profile, uint32_t stack)
{
    const struct swi_stack *part = &profile->stacks.at[stack];
    const struct swi_frame *frame = &profile->frames.at[part->frame];
    /* In a stripped program, only its place at the root gives _start away. */
    bool is_entry = !part->caller && !frame->name && frame->flags & SWI_FRAME_RETURN;
    if (is_entry || !swi_is_programs_frame(profile, part->frame))
        return SWI_OWNER_RUNTIME;
    return is_system_library(swi_profile_string(profile, profile->modules.at[frame->module].path))
               ? SWI_OWNER_LIBRARY
               : SWI_OWNER_PROGRAM;
}

uint32_t swi_part_outside_runtime(const struct swi_profile *profile, uint32_t stack)
{
    while (stack && swi_owner_of(profile, stack) == SWI_OWNER_RUNTIME)
        stack = profile->stacks.at[stack].caller;
    return stack;
}

uint32_t swi_programs_part(const struct swi_profile *profile, uint32_t stack)
{
    uint32_t script = swi_script_part(profile, stack);
    if (script)
        return script;
    uint32_t innermost = swi_part_outside_runtime(profile, stack);
    uint32_t part = innermost;
    while (part && swi_owner_of(profile, part) != SWI_OWNER_PROGRAM)
        part = profile->stacks.at[part].caller;
    if (part && strcmp(swi_leaf_name(profile, part), "main") != 0)
        return part;
    return innermost ? innermost : stack;
}
