/* Finds the interpreter of a process, and unwinds stacks with its frames spliced in. */
#include "unwind/vm/tracker.h"

#include "base/map.h"
#include "unwind/blocks.h"
#include "unwind/python/python.h"
#include "unwind/vm/splice.h"

static const struct swi_language *const languages[] = {&swi_python_language};

struct swi_vm_buffers {
    struct swi_script_stack script;
    struct swi_raw_frame frames[SWI_DEPTH_MAX + 1];
    uint64_t sps[SWI_DEPTH_MAX + 1];
};

static bool disabled;

void swi_set_script_frames(bool enabled)
{
    __atomic_store_n(&disabled, !enabled, __ATOMIC_RELAXED);
}

bool swi_script_frames_enabled(void)
{
    return !__atomic_load_n(&disabled, __ATOMIC_RELAXED);
}

void swi_vm_tracker_deinit(struct swi_vm_tracker *tracker)
{
    swi_unmap(tracker->buffers, sizeof *tracker->buffers);
    *tracker = (struct swi_vm_tracker){0};
}

static void take_vm(struct swi_vm_tracker *tracker, const struct swi_vm *vm, uint32_t module)
{
    if (!tracker->buffers)
        tracker->buffers = swi_map(sizeof *tracker->buffers, "stackwatch script frames");
    tracker->vm = *vm;
    tracker->module = module;
}

static void look_for(struct swi_vm_tracker *tracker, const struct swi_language *language,
                     const struct swi_loaded_module *module, struct swi_memory memory)
{
    struct swi_blocks blocks;
    struct swi_elf elf;
    struct swi_error what;
    struct swi_vm vm = {language, module->code.start, module->code.end, .fills_module = false};
    swi_blocks_init(&blocks, memory);
    if (swi_elf_init_loaded(&elf, blocks.view, module->header) < 0)
        return;
    enum swi_vm_match match = language->recognize(&vm, &elf, module->path, &what);
    if (match == SWI_VM_READABLE)
        take_vm(tracker, &vm, module->code.module);
    if (match == SWI_VM_REFUSED && !tracker->refused_module) {
        tracker->refused_module = module->code.module;
        swi_error_set(&tracker->refusal, what.code, "no %s frames: %.200s is %s", language->name,
                      module->path, what.text);
    }
}

static void look_into(struct swi_vm_tracker *tracker, struct swi_modules *modules, uint32_t id)
{
    const struct swi_loaded_module *module = swi_modules_get(modules, id);
    for (size_t i = 0; module && module->header && i < SWI_COUNT_OF(languages); i++)
        if (module->code.end - module->code.start >= languages[i]->least_code_bytes)
            look_for(tracker, languages[i], module, swi_modules_view(modules)->memory);
}

static void look_into_new_modules(struct swi_vm_tracker *tracker, struct swi_modules *modules,
                                  const struct swi_raw_frame *frames, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        uint32_t id = frames[i].module;
        uint32_t *seen = &tracker->seen[id % SWI_COUNT_OF(tracker->seen)];
        if (*seen != id && id && !tracker->module) {
            *seen = id;
            look_into(tracker, modules, id);
        }
    }
}

void swi_vm_search_all_modules(struct swi_vm_tracker *tracker, struct swi_modules *modules)
{
    const struct swi_loaded_module *module;
    if (tracker->has_seen_all || !swi_script_frames_enabled())
        return;
    for (size_t at = 0; !tracker->module && (module = swi_modules_next(modules, &at));)
        if (module->loaded)
            look_into(tracker, modules, module->code.module);
    tracker->has_seen_all = true;
}

static void forget_if_unloaded(struct swi_vm_tracker *tracker, const struct swi_modules *modules)
{
    const struct swi_loaded_module *module = swi_modules_get(modules, tracker->module);
    if (module && module->loaded)
        return;
    tracker->module = 0;
    memset(tracker->seen, 0, sizeof tracker->seen);
}

static bool has_module(const struct swi_raw_frame *frames, size_t count, uint32_t module)
{
    for (size_t i = 0; module && i < count; i++)
        if (frames[i].module == module)
            return true;
    return false;
}

/* A stack with a cut or a gap may go through the interpreter unseen. */
static bool is_whole(const struct swi_raw_frame *frames, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (swi_pc_is_mark(frames[i].pc))
            return false;
    return true;
}

static const struct swi_script_stack *read_script(struct swi_vm_tracker *tracker,
                                                  const struct swi_mixed_request *request,
                                                  struct swi_mixed_result *result)
{
    const struct swi_snapshot *snapshot = request->snapshot;
    struct swi_script_stack *script = &tracker->buffers->script;
    if (snapshot->script || !snapshot->live_stack)
        return snapshot->script;
    if (!result->in_vm && is_whole(tracker->buffers->frames, result->native.count))
        return NULL;
    const struct swi_vm_thread thread = {snapshot->live_stack, request->tid, snapshot,
                                         request->now_ns};
    tracker->vm.language->read_stack(&tracker->vm, &thread, script);
    result->moved = snapshot->stood_still && !snapshot->stood_still(snapshot->thread);
    return result->moved ? NULL : script;
}

static struct swi_mixed_result unwind_with_vm(struct swi_vm_tracker *tracker,
                                              const struct swi_mixed_request *request,
                                              struct swi_frame_buffer buffer)
{
    struct swi_vm_buffers *own = tracker->buffers;
    struct swi_mixed_result result = {0};
    result.native =
        swi_unwind(request->unwinder, swi_modules_view(request->modules), request->snapshot,
                   (struct swi_frame_buffer){own->frames, buffer.depth, own->sps});
    const struct swi_native_stack native = {own->frames, own->sps, result.native.count};
    result.in_vm = has_module(native.frames, native.count, tracker->module);
    const struct swi_script_stack *script = read_script(tracker, request, &result);
    size_t count = script ? swi_splice(&tracker->vm, native, script,
                                       swi_modules_script_names(request->modules), buffer)
                          : 0;
    if (count)
        result.native.count = count;
    else
        memcpy(buffer.frames, native.frames, native.count * sizeof *native.frames);
    result.in_vm |= count != 0;
    return result;
}

struct swi_mixed_result swi_unwind_mixed(struct swi_vm_tracker *tracker,
                                         const struct swi_mixed_request *request,
                                         struct swi_frame_buffer buffer)
{
    bool enabled = swi_script_frames_enabled() && buffer.depth <= SWI_DEPTH_MAX;
    if (tracker->module)
        forget_if_unloaded(tracker, request->modules);
    if (enabled && swi_vm_of(tracker))
        return unwind_with_vm(tracker, request, buffer);
    struct swi_mixed_result result = {.native = swi_unwind(request->unwinder,
                                                           swi_modules_view(request->modules),
                                                           request->snapshot, buffer)};
    if (!enabled)
        return result;
    look_into_new_modules(tracker, request->modules, buffer.frames, result.native.count);
    if (!tracker->has_seen_all && !is_whole(buffer.frames, result.native.count))
        swi_vm_search_all_modules(tracker, request->modules);
    result.in_refused_vm = has_module(buffer.frames, result.native.count, tracker->refused_module);
    return swi_vm_of(tracker) ? unwind_with_vm(tracker, request, buffer) : result;
}
