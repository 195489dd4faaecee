/* Looks up the names and lines of frames, through a cache. */
#include "trace/namer.h"

#include "base/writer.h"
#include "process/maps.h"
#include "report/libdw.h"

enum { MAX_KNOWN_FRAMES = 1 << 18 };

static void forget(struct swi_namer *namer)
{
    swi_profile_deinit(&namer->known);
    swi_vec_deinit(&namer->details);
}

void swi_namer_deinit(struct swi_namer *namer)
{
    forget(namer);
    swi_symbolizer_destroy(namer->symbolizer);
    namer->symbolizer = NULL;
}

/* A build id makes a file the same in every process; without one, only its place does. */
static uint32_t known_frame(struct swi_profile *known, const struct swi_profile *batch,
                            const struct swi_frame *frame)
{
    const struct swi_module *loaded = &batch->modules.at[frame->module];
    struct swi_module module = {0};
    if (!*swi_profile_string(batch, loaded->build_id))
        module = *loaded;
    module.path = swi_profile_copy_string(known, batch, loaded->path);
    module.build_id = swi_profile_copy_string(known, batch, loaded->build_id);
    const struct swi_frame key = {
        .pc = swi_frame_address(batch, frame) - swi_frame_step_back(frame),
        .module = swi_profile_add_module(known, &module),
    };
    return swi_profile_add_frame(known, &key);
}

/* This path reaches a file that is deleted, or in a container, while it is mapped. */
static void use_mapped_file(struct swi_profile *profile, struct swi_module *module)
{
    char path[64];
    module->path = swi_profile_add_string(
        profile, swi_format(path, sizeof path, "/proc/%d/map_files/%llx-%llx", module->pid,
                            (unsigned long long)module->start, (unsigned long long)module->end));
}

static void look_up(const struct swi_namer *namer, struct swi_profile *fresh,
                    struct swi_frame_detail *details)
{
    bool any_failed = false;
    swi_name_frames_in_detail(fresh, namer->symbolizer, details);
    for (uint32_t id = 1; id < fresh->modules.count; id++)
        if (fresh->modules.at[id].note) {
            use_mapped_file(fresh, &fresh->modules.at[id]);
            any_failed = true;
        }
    if (any_failed)
        swi_name_frames_in_detail(fresh, namer->symbolizer, details);
    for (uint32_t id = 1; namer->wants_lines && id < fresh->modules.count; id++) {
        char path[SWI_PATH_BYTES];
        struct swi_symbols_module module = swi_symbols_module_of(fresh, &fresh->modules.at[id]);
        if (!swi_symbolizer_find_file(namer->symbolizer, &module, true, path, sizeof path))
            swi_libdw_find_lines(fresh, id, path, details);
    }
}

static void copy_names(struct swi_profile *to, uint32_t to_id, const struct swi_profile *from,
                       uint32_t from_id)
{
    struct swi_frame *frame = &to->frames.at[to_id];
    const struct swi_frame *source = &from->frames.at[from_id];
    frame->function = source->function;
    frame->name = swi_profile_copy_string(to, from, source->name);
    frame->file = swi_profile_copy_string(to, from, source->file);
    frame->line = source->line;
}

/* Leaves in answers[frame] the known frame that stands for each of the batch's. Those that are new
 * are looked up in a profile of their own, whose frames are in the order of `known`'s new ones. */
static void learn(struct swi_namer *namer, const struct swi_profile *batch, uint32_t *answers)
{
    struct swi_profile *known = &namer->known;
    struct swi_profile fresh;
    uint32_t last_old = (uint32_t)known->frames.count - 1;
    known->out_of_memory |= swi_profile_init(&fresh) != 0;
    for (uint32_t id = 1; id < batch->frames.count && !known->out_of_memory; id++) {
        size_t before = known->frames.count;
        answers[id] =
            batch->frames.at[id].module ? known_frame(known, batch, &batch->frames.at[id]) : 0;
        known->out_of_memory |= answers[id] >= before && !swi_profile_copy_frame(&fresh, batch, id);
    }
    size_t more = known->frames.count - namer->details.count;
    known->out_of_memory |= more && !swi_vec_grow(&namer->details, more);
    struct swi_frame_detail *details = known->out_of_memory ? NULL : namer->details.at + last_old;
    if (details)
        look_up(namer, &fresh, details);
    for (uint32_t id = 1; details && id < fresh.frames.count; id++) {
        copy_names(known, last_old + id, &fresh, id);
        details[id].mangled = swi_profile_copy_string(known, &fresh, details[id].mangled);
    }
    swi_profile_deinit(&fresh);
}

void swi_namer_name(struct swi_namer *namer, struct swi_profile *batch,
                    struct swi_frame_detail *details)
{
    const struct swi_profile *known = &namer->known;
    if (known->out_of_memory || known->frames.count > MAX_KNOWN_FRAMES)
        forget(namer);
    if (batch->frames.count <= 1 || (!known->frames.count && swi_profile_init(&namer->known)) ||
        (!namer->symbolizer && swi_symbolizer_create(NULL, &namer->symbolizer)))
        return;
    SWI_VEC(uint32_t) answers = {0};
    if (!swi_vec_grow(&answers, batch->frames.count))
        return;
    learn(namer, batch, answers.at);
    for (uint32_t id = 1; !known->out_of_memory && id < batch->frames.count; id++) {
        if (!answers.at[id])
            continue;
        copy_names(batch, id, known, answers.at[id]);
        details[id] = namer->details.at[answers.at[id]];
        details[id].mangled = swi_profile_copy_string(batch, known, details[id].mangled);
    }
    swi_vec_deinit(&answers);
}
