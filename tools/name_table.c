/* Gathers the instructions of faults, names them at once, and hands the names back. */
#include "tools/name_table.h"

#include "report/naming.h"
#include "table/fault_schema.h"
#include "tools/lines.h"

#include <stdlib.h>
#include <string.h>

struct addition {
    struct swi_name_table *table;
    const struct swi_profile *log;
    bool *is_seen; /* by stack */
};

/* 0 for a frame that no file names. */
static uint64_t binary_key(const struct swi_profile *log, const struct swi_frame *frame)
{
    const struct swi_module *module = &log->modules.at[frame->module];
    const char *text = swi_profile_string(log, module->build_id ? module->build_id : module->path);
    if (!*text || *text == '[' || frame->inline_depth || frame->file ||
        frame->flags & SWI_FRAME_KERNEL)
        return 0;
    return swi_hash_bytes(text, strlen(text)) | 1;
}

static uint64_t instruction_address(const struct swi_profile *log, const struct swi_frame *frame)
{
    return swi_frame_address(log, frame) - swi_frame_step_back(frame);
}

static uint32_t add_module(struct swi_name_table *table, const struct swi_profile *log, uint32_t id,
                           uint64_t key)
{
    uint32_t known = swi_idmap_get(&table->modules, key);
    if (known)
        return known;
    const struct swi_module *module = &log->modules.at[id];
    struct swi_module copy = {.path = swi_profile_copy_string(&table->profile, log, module->path)};
    copy.build_id = swi_profile_copy_string(&table->profile, log, module->build_id);
    uint32_t added = swi_profile_add_module(&table->profile, &copy);
    table->profile.out_of_memory |= !swi_idmap_set(&table->modules, key, added);
    return added;
}

static void add_frame(struct swi_name_table *table, const struct swi_profile *log,
                      const struct swi_frame *frame)
{
    struct swi_profile *profile = &table->profile;
    uint64_t binary = binary_key(log, frame);
    uint64_t address = instruction_address(log, frame);
    uint64_t key = swi_hash_mix(binary, address);
    if (!binary || swi_idmap_get(&table->samples, key))
        return;
    struct swi_frame copy = {.pc = address,
                             .module = add_module(table, log, frame->module, binary)};
    uint32_t stack = swi_profile_add_stack(profile, 0, swi_profile_add_frame(profile, &copy));
    swi_profile_add_sample(profile, &(struct swi_sample){.stack = stack, .count = 1});
    profile->out_of_memory |=
        !swi_idmap_set(&table->samples, key, (uint32_t)profile->samples.count);
}

static uint32_t add_stack(void *context, enum swi_field_type type, uint32_t id)
{
    const struct addition *addition = context;
    const struct swi_profile *log = addition->log;
    for (uint32_t stack = type == SWI_FIELD_STACK ? id : 0; stack && !addition->is_seen[stack];
         stack = log->stacks.at[stack].caller) {
        addition->is_seen[stack] = true;
        add_frame(addition->table, log, swi_leaf_frame(log, stack));
    }
    return id;
}

int swi_name_table_add(struct swi_name_table *table, struct swi_profile *log)
{
    if (!table->profile.strings.count && swi_profile_init(&table->profile))
        return -ENOMEM;
    struct addition addition = {table, log, calloc(log->stacks.count, sizeof(bool))};
    if (!addition.is_seen)
        return -ENOMEM;
    swi_faults_translate(&log->faults, add_stack, &addition);
    free(addition.is_seen);
    return table->profile.out_of_memory ? -ENOMEM : 0;
}

int swi_name_table_look_up(struct swi_name_table *table, struct swi_debuginfo *debuginfo)
{
    if (!table->profile.samples.count)
        return 0;
    swi_debuginfo_fetch_all(debuginfo, &table->profile);
    int result = swi_name_frames(&table->profile, debuginfo->symbolizer, NULL);
    return result ? result : swi_add_source_lines(&table->profile, debuginfo, true);
}

/* Names a frame of the log, and adds those of its inlined calls. Returns how many those are. */
static uint16_t name_frame(const struct swi_profile *names, uint32_t stack, struct swi_profile *log,
                           uint32_t id)
{
    uint16_t inlined = swi_leaf_frame(names, stack)->inline_depth;
    for (; stack; stack = names->stacks.at[stack].caller) {
        const struct swi_frame *found = swi_leaf_frame(names, stack);
        struct swi_frame frame = log->frames.at[id];
        frame.inline_depth = found->inline_depth;
        if (found->name && (found->inline_depth || !frame.name)) {
            frame.name = swi_profile_copy_string(log, names, found->name);
            frame.function = found->function;
        }
        frame.file = swi_profile_copy_string(log, names, found->file);
        frame.line = found->line;
        uint32_t copy = swi_profile_add_frame(log, &frame);
        if (copy)
            log->frames.at[copy] = frame;
    }
    return inlined;
}

int swi_name_table_apply(const struct swi_name_table *table, struct swi_profile *log)
{
    size_t count = log->frames.count;
    uint16_t *inlined = calloc(count, sizeof *inlined);
    if (!inlined)
        return -ENOMEM;
    for (uint32_t id = 1; id < count; id++) {
        const struct swi_frame *frame = &log->frames.at[id];
        uint64_t binary = binary_key(log, frame);
        uint32_t sample = binary
                              ? swi_idmap_get(&table->samples,
                                              swi_hash_mix(binary, instruction_address(log, frame)))
                              : 0;
        if (sample)
            inlined[id] =
                name_frame(&table->profile, table->profile.samples.at[sample - 1].stack, log, id);
    }
    int result = swi_insert_inlined_frames(log, inlined);
    free(inlined);
    return log->out_of_memory ? -ENOMEM : result;
}

void swi_name_table_deinit(struct swi_name_table *table)
{
    swi_profile_deinit(&table->profile);
    swi_idmap_deinit(&table->modules);
    swi_idmap_deinit(&table->samples);
}
