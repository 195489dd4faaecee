/* Names the frames that the caller could not name from their module's path and build id, and keeps
 * it from naming others after the wrong file. */
#include "tools/perfdata/modules.h"

#include "base/writer.h"
#include "report/naming.h"
#include "report/text/frames.h"
#include "tools/perfdata/kernel.h"
#include "tools/perfdata/symtab.h"

#include <limits.h>

static const struct swi_binary *binary_of(const struct swi_machine *machine, uint32_t module)
{
    uint32_t id = module < machine->origins.count ? machine->origins.at[module].binary : 0;
    return id ? swi_binary(&machine->binaries, id) : NULL;
}

static void name_from_tables(struct swi_machine *machine, uint32_t kernel, struct swi_frame *frame)
{
    struct swi_recording *recording = machine->recording;
    const struct swi_binary *binary = binary_of(machine, frame->module);
    uint64_t address = swi_frame_address(recording->profile, frame);
    /* An embedded table holds only the symbols that its writer found at these very pcs. */
    if (binary && swi_name_from_table(recording, binary->identity.path, address, frame))
        return;
    bool step_back = frame->flags & SWI_FRAME_RETURN && recording->has_kallsyms;
    if (frame->flags & SWI_FRAME_KERNEL &&
        swi_name_from_table(recording, kernel, frame->pc - step_back, frame))
        frame->function -= frame->pc - address;
}

static void load_kernel(struct swi_machine *machine, uint32_t kernel)
{
    struct swi_recording *recording = machine->recording;
    const struct swi_space *modules = &machine->kernel_modules;
    if (!machine->kernel_module || recording->has_kallsyms || swi_find_table(recording, kernel))
        return;
    bool with_modules = false;
    for (uint32_t i = 0; i < modules->count; i++)
        with_modules |= modules->at[i].module != 0;
    const char *why = swi_load_kernel_symbols(recording, &machine->kernel, with_modules);
    recording->profile->modules.at[machine->kernel_module].note =
        swi_profile_add_string(recording->profile, why);
}

/* The same frame in `scratch`, where its module has the path of the copy. */
static uint32_t mirror_frame(const struct swi_machine *machine, struct swi_profile *scratch,
                             struct swi_frame frame)
{
    const struct swi_recording *recording = machine->recording;
    const struct swi_binary *binary = binary_of(machine, frame.module);
    if (frame.name || !binary || binary->state != SWI_BINARY_COPY ||
        !machine->origins.at[frame.module].exact)
        return 0;
    struct swi_module module = {
        .bias = recording->profile->modules.at[frame.module].bias,
        .path = swi_profile_copy_string(scratch, &recording->pool, binary->source),
        .build_id = swi_profile_copy_string(scratch, &recording->pool, binary->build_id)};
    frame.module = swi_profile_add_module(scratch, &module);
    return swi_profile_add_frame(scratch, &frame);
}

static void name_from_copies(struct swi_machine *machine)
{
    struct swi_profile *profile = machine->recording->profile;
    struct swi_profile scratch;
    int status = swi_profile_init(&scratch);
    for (size_t id = 1; !status && id < profile->frames.count; id++)
        mirror_frame(machine, &scratch, profile->frames.at[id]);
    if (!status && scratch.frames.count > 1)
        status = swi_name_frames(&scratch, machine->binaries.input->symbolizer, NULL);
    for (size_t id = 1; !status && id < profile->frames.count; id++) {
        struct swi_frame *frame = &profile->frames.at[id];
        uint32_t mirror = mirror_frame(machine, &scratch, *frame);
        if (!mirror)
            continue;
        frame->function = scratch.frames.at[mirror].function;
        frame->name = swi_profile_copy_string(profile, &scratch, scratch.frames.at[mirror].name);
    }
    swi_recording_got(machine->recording, status == 0);
    swi_profile_deinit(&scratch);
}

/* Why naming by this module's path and build id would go wrong, or NULL. */
static const char *find_doubt(const struct swi_machine *machine, uint32_t module, bool local)
{
    const struct swi_binary *binary = binary_of(machine, module);
    if (!binary)
        return NULL;
    const char *path = swi_recording_text(machine->recording, binary->identity.path);
    if (binary->state == SWI_BINARY_DOUBTFUL || (!local && strcmp(path, SWI_PERFDATA_JIT) == 0))
        return "the recording has no build id for it, and what has that name here may be different";
    if (binary->source && !machine->origins.at[module].exact)
        return "its mapping fits no code segment of the file found here";
    return NULL;
}

/* Gives the frame the label that an unnamed one is shown by, so that nobody looks it up. */
static void seal(struct swi_profile *profile, struct swi_frame *frame, const char *why)
{
    struct swi_module *module = &profile->modules.at[frame->module];
    char label[PATH_MAX];
    swi_format(label, sizeof label, "%s+0x%llx", swi_module_name(profile, frame->module),
               (unsigned long long)swi_frame_address(profile, frame));
    frame->name = swi_profile_add_string(profile, label);
    module->note = swi_profile_add_string(profile, why);
}

void swi_name_recorded_frames(struct swi_machine *machine)
{
    struct swi_recording *recording = machine->recording;
    struct swi_profile *profile = recording->profile;
    uint32_t kernel = swi_profile_add_string(&recording->pool, SWI_PERFDATA_KERNEL);
    bool local = swi_recording_is_local(recording);
    load_kernel(machine, kernel);
    swi_sort_symbols(recording);
    for (size_t id = 1; id < profile->frames.count; id++) {
        struct swi_frame *frame = &profile->frames.at[id];
        if (!frame->name)
            name_from_tables(machine, kernel, frame);
        const char *doubt = frame->name ? NULL : find_doubt(machine, frame->module, local);
        if (doubt)
            seal(profile, frame, doubt);
    }
    name_from_copies(machine);
}
