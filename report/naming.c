/* Names frames, with one look-up for each module. */
#include "report/naming.h"

#include "base/sort.h"
#include "base/writer.h"
#include "process/process.h"

#include <string.h>

struct wanted {
    uint64_t address; /* of the instruction, in the ELF file */
    uint32_t module;
    uint32_t frame;
};

struct namer {
    struct swi_profile *profile;
    struct swi_known_functions *known; /* may be NULL */
    struct swi_frame_detail *details;  /* by frame; may be NULL */
    SWI_VEC(struct wanted) wanted;     /* by module, then address */
    SWI_VEC(uint64_t) addresses;       /* of the present module */
    const struct wanted *batch;        /* the same */
    struct swi_bytes strings; /* its path and build id: adding a name may move the profile's */
};

static int compare_wanted(const void *left, const void *right, void *context)
{
    (void)context;
    const struct wanted *a = left;
    const struct wanted *b = right;
    return a->module != b->module ? SWI_ORDER(a->module, b->module)
                                  : SWI_ORDER(a->address, b->address);
}

static const struct swi_known_function *find_known(const struct swi_known_functions *known,
                                                   struct wanted wanted)
{
    for (size_t i = known ? SWI_MIN(known->added, SWI_COUNT_OF(known->latest)) : 0; i-- > 0;) {
        const struct swi_known_function *function = &known->latest[i];
        if (function->module == wanted.module && wanted.address - function->start < function->size)
            return function;
    }
    return NULL;
}

static int find_unnamed(struct namer *namer, uint32_t first_frame)
{
    const struct swi_profile *profile = namer->profile;
    for (uint32_t id = first_frame; id < profile->frames.count; id++) {
        struct swi_frame *frame = &profile->frames.at[id];
        if (frame->name || !frame->module || frame->inline_depth || frame->flags & SWI_FRAME_KERNEL)
            continue;
        struct wanted wanted = {swi_frame_address(profile, frame) - swi_frame_step_back(frame),
                                frame->module, id};
        const struct swi_known_function *function = find_known(namer->known, wanted);
        if (function) {
            frame->name = function->name;
            frame->function = function->start;
        } else if (!swi_vec_add(&namer->wanted, wanted)) {
            return -ENOMEM;
        }
    }
    swi_sort(namer->wanted.at, namer->wanted.count, sizeof(struct wanted), compare_wanted, NULL);
    return 0;
}

static void take_symbol(void *context, size_t index, const struct swi_symbol *symbol)
{
    struct namer *namer = context;
    struct swi_frame *frame = &namer->profile->frames.at[namer->batch[index].frame];
    frame->name = swi_profile_add_string(namer->profile, symbol->name);
    if (namer->details)
        namer->details[namer->batch[index].frame] = (struct swi_frame_detail){
            swi_profile_add_string(namer->profile,
                                   symbol->mangled ? symbol->mangled : symbol->name),
            .size = symbol->size};
    if (symbol->function)
        frame->function = symbol->function;
    struct swi_known_functions *known = namer->known;
    if (known && symbol->size && !find_known(known, namer->batch[index]))
        known->latest[known->added++ % SWI_COUNT_OF(known->latest)] =
            (struct swi_known_function){symbol->function, symbol->size, frame->module, frame->name};
}

struct swi_symbols_module swi_symbols_module_of(const struct swi_profile *profile,
                                                const struct swi_module *module)
{
    return (struct swi_symbols_module){.path = swi_profile_string(profile, module->path),
                                       .build_id = swi_profile_string(profile, module->build_id),
                                       .pid = module->pid,
                                       .start = module->start,
                                       .file_offset = module->file_offset,
                                       .bias = module->bias};
}

static int copy_strings(struct namer *namer, struct swi_symbols_module *module)
{
    size_t path_size = strlen(module->path) + 1;
    namer->strings.count = 0;
    struct swi_writer copy = swi_writer_to_bytes(&namer->strings);
    swi_put(&copy, module->path, path_size);
    swi_put(&copy, module->build_id, strlen(module->build_id) + 1);
    if (copy.error)
        return copy.error;
    module->path = namer->strings.at;
    module->build_id = namer->strings.at + path_size;
    return 0;
}

/* Whether each frame of the batch had its function found before, by the process that wrote the
 * profile. It was merely stripped there, and nothing is lost if its file is missing here. */
static bool was_looked_up(const struct namer *namer, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!namer->profile->frames.at[namer->batch[i].frame].function)
            return false;
    return true;
}

static int name_batch(struct namer *namer, size_t count, struct swi_symbolizer *symbolizer,
                      const struct swi_memory *memory)
{
    struct swi_module *module = &namer->profile->modules.at[namer->batch->module];
    struct swi_symbols_module where = swi_symbols_module_of(namer->profile, module);
    const struct swi_process process = swi_process_of(memory ? SWI_MAX(module->pid, 0) : 0);
    where.memory = process.pid ? &process.memory : memory;
    namer->addresses.count = 0;
    uint64_t *addresses = swi_vec_grow(&namer->addresses, count);
    if (!addresses || copy_strings(namer, &where) < 0)
        return -ENOMEM;
    for (size_t i = 0; i < count; i++)
        addresses[i] = namer->batch[i].address;
    bool is_retry = was_looked_up(namer, count);
    struct swi_error error = {0};
    int result = swi_symbolize(symbolizer, &where, addresses, count, take_symbol, namer, &error);
    if (result == 0)
        module->note = 0;
    else if (!module->note && !is_retry)
        module->note = swi_profile_add_string(namer->profile,
                                              error.text[0] ? error.text : swi_strerror(result));
    return 0;
}

static int name_frames(struct namer namer, uint32_t first_frame, struct swi_symbolizer *symbolizer,
                       const struct swi_memory *memory)
{
    int result = find_unnamed(&namer, first_frame);
    for (size_t at = 0, end = 0; !result && at < namer.wanted.count; at = end) {
        namer.batch = &namer.wanted.at[at];
        while (end < namer.wanted.count && namer.wanted.at[end].module == namer.batch->module)
            end++;
        result = name_batch(&namer, end - at, symbolizer, memory);
    }
    swi_vec_deinit(&namer.wanted);
    swi_vec_deinit(&namer.addresses);
    swi_vec_deinit(&namer.strings);
    return namer.profile->out_of_memory ? -ENOMEM : result;
}

int swi_name_frames(struct swi_profile *profile, struct swi_symbolizer *symbolizer,
                    const struct swi_memory *memory)
{
    return name_frames((struct namer){.profile = profile}, 1, symbolizer, memory);
}

int swi_name_frames_in_detail(struct swi_profile *profile, struct swi_symbolizer *symbolizer,
                              struct swi_frame_detail *details)
{
    return name_frames((struct namer){.profile = profile, .details = details}, 1, symbolizer, NULL);
}

int swi_name_new_frames(struct swi_profile *profile, uint32_t first_frame,
                        struct swi_symbolizer *symbolizer, const struct swi_memory *memory,
                        struct swi_known_functions *known)
{
    return name_frames((struct namer){.profile = profile, .known = known}, first_frame, symbolizer,
                       memory);
}
