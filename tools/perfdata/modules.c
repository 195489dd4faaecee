/* Turns the mappings that frames lie in into the profile's modules. */
#include "tools/perfdata/modules.h"

#include "base/writer.h"
#include "tools/perfdata/symtab.h"

/* Without the file, addresses are offsets in it. */
static void find_bias(struct swi_machine *machine, struct swi_recorded_mapping *mapping)
{
    uint32_t path = swi_binary(&machine->binaries, mapping->binary)->identity.path;
    const struct swi_symbol_table *table = swi_find_table(machine->recording, path);
    uint64_t address = 0;
    mapping->exact = true;
    if (mapping->absolute || (table && table->layout == SWI_LAYOUT_ABSOLUTE))
        address = mapping->start;
    else if (table)
        address = table->shift + (table->layout == SWI_LAYOUT_BY_OFFSET ? mapping->file_offset : 0);
    else
        mapping->exact =
            swi_binaries_address(&machine->binaries, mapping->binary, mapping->file_offset,
                                 mapping->end - mapping->start, &address);
    mapping->bias = mapping->start - (mapping->exact ? address : mapping->file_offset);
}

static uint32_t add_module(struct swi_machine *machine, const struct swi_module *module,
                           struct swi_module_origin origin)
{
    struct swi_recording *recording = machine->recording;
    uint32_t id = swi_profile_add_module(recording->profile, module);
    size_t missing = swi_sub_saturating(id + 1, machine->origins.count);
    if (!swi_recording_got(recording, id && swi_vec_grow(&machine->origins, missing)))
        return 0;
    machine->origins.at[id] = origin;
    return id;
}

void swi_resolve_mapping(struct swi_machine *machine, struct swi_recorded_mapping *mapping,
                         int32_t pid)
{
    if (mapping->module)
        return;
    struct swi_recording *recording = machine->recording;
    struct swi_binaries *binaries = &machine->binaries;
    struct swi_file_identity identity = swi_binary(binaries, mapping->binary)->identity;
    if (!identity.build_id)
        identity.build_id = swi_recording_build_id(recording, pid, identity.path);
    uint32_t id = swi_binaries_add(binaries, identity);
    if (!id)
        return;
    mapping->binary = id;
    if (pid != -1)
        swi_binaries_seek(binaries, id);
    find_bias(machine, mapping);

    uint32_t build_id = identity.build_id ? identity.build_id : swi_binary(binaries, id)->build_id;
    struct swi_module module = {.start = mapping->start,
                                .end = mapping->end,
                                .bias = mapping->bias,
                                .file_offset = mapping->file_offset,
                                .path = swi_recording_export(recording, identity.path),
                                .build_id = swi_recording_export(recording, build_id),
                                .pid = pid};
    mapping->module = add_module(machine, &module, (struct swi_module_origin){id, mapping->exact});
}

static uint32_t kernel_module(struct swi_machine *machine)
{
    if (machine->kernel_module)
        return machine->kernel_module;
    struct swi_recording *recording = machine->recording;
    struct swi_kernel_image *kernel = &machine->kernel;
    uint32_t path = swi_profile_add_string(&recording->pool, SWI_PERFDATA_KERNEL);
    if (!kernel->build_id)
        kernel->build_id = swi_recording_build_id(recording, -1, path);
    struct swi_module module = {.start = kernel->start,
                                .end = kernel->end,
                                .path = swi_recording_export(recording, path),
                                .build_id = swi_recording_export(recording, kernel->build_id),
                                .pid = -1};
    machine->kernel_module = add_module(machine, &module, (struct swi_module_origin){0});
    return machine->kernel_module;
}

/* A broken callchain may hold the small numbers that, without a module, stand for marks. */
static uint32_t make_reserved_frame(struct swi_machine *machine, struct swi_frame frame)
{
    struct swi_profile *profile = machine->recording->profile;
    struct swi_module nowhere = {.end = SWI_MARK_LIMIT, .pid = -1};
    char name[sizeof "@0xff"];
    frame.module = add_module(machine, &nowhere, (struct swi_module_origin){0});
    frame.name =
        swi_profile_add_string(profile, swi_format(name, sizeof name, "@0x%x", (unsigned)frame.pc));
    return swi_profile_add_frame(profile, &frame);
}

uint32_t swi_make_frame(struct swi_machine *machine, struct swi_recorded_process *process,
                        uint64_t pc, uint32_t flags)
{
    struct swi_frame frame = {.pc = pc, .flags = (uint16_t)flags};
    if (swi_pc_is_mark(pc))
        return make_reserved_frame(machine, frame);
    bool in_kernel = flags & SWI_FRAME_KERNEL;
    struct swi_recorded_mapping *mapping = NULL;
    if (in_kernel)
        mapping = swi_space_find(&machine->kernel_modules, pc);
    else if (process && !(mapping = swi_space_find(&process->space, pc)))
        mapping = swi_space_find(&process->before_exec, pc);
    if (mapping) {
        swi_resolve_mapping(machine, mapping, in_kernel ? -1 : process->pid);
        frame.module = mapping->module;
    } else if (in_kernel) {
        frame.module = kernel_module(machine);
    }
    return swi_profile_add_frame(machine->recording->profile, &frame);
}
