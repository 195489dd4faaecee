/* Merges script frames into a native stack, by address. */
#include "unwind/vm/splice.h"

#include "table/cut.h"

/* An anchor further than this from the last known sp is not on that stack. */
#define STACK_BYTES_MAX (UINT64_C(1) << 30)

struct splicer {
    const struct swi_script_stack *script;
    struct swi_script_names *names;
    struct swi_frame_buffer out;
    size_t count; /* of the mixed stack, whether or not it fits */
    size_t next;  /* script frame */
    struct swi_text_memo ids;
};

static void put(struct splicer *splicer, struct swi_raw_frame frame)
{
    if (splicer->count < splicer->out.depth)
        splicer->out.frames[splicer->count] = frame;
    splicer->count++;
}

static bool next_lies_in(const struct splicer *splicer, uint64_t start, uint64_t end)
{
    const struct swi_script_stack *script = splicer->script;
    return splicer->next < script->count && script->frames[splicer->next].anchor >= start &&
           script->frames[splicer->next].anchor < end;
}

static uint32_t id_of(struct splicer *splicer, uint32_t offset)
{
    uint32_t *id = swi_text_memo_at(&splicer->ids, offset);
    if (!*id)
        *id = swi_script_names_add(splicer->names, splicer->script->text + offset);
    return *id;
}

static void put_script_frames(struct splicer *splicer, uint64_t start, uint64_t end)
{
    for (; next_lies_in(splicer, start, end); splicer->next++) {
        const struct swi_script_frame *frame = &splicer->script->frames[splicer->next];
        bool fits = splicer->count < splicer->out.depth;
        uint32_t function = fits ? id_of(splicer, frame->function) : 0;
        uint32_t file = fits ? id_of(splicer, frame->file) : 0;
        put(splicer, swi_raw_script_frame(function, file, frame->line));
    }
}

/* Where the locals of a frame end; 0 for the last frame with an sp. */
static uint64_t end_of_locals(struct swi_native_stack native, size_t frame)
{
    for (size_t caller = frame + 1; caller < native.count; caller++)
        if (native.sps[caller])
            return native.sps[caller];
    return 0;
}

/* Returns false if the script frames cannot be this thread's. */
static bool put_native_frame(struct splicer *splicer, const struct swi_vm *vm,
                             struct swi_native_stack native, size_t index)
{
    struct swi_raw_frame frame = native.frames[index];
    uint64_t sp = native.sps[index];
    uint64_t end = sp ? end_of_locals(native, index) : 0;
    bool is_before_gap = index + 1 < native.count && native.frames[index + 1].pc == SWI_MARK_GAP;
    bool is_vm = swi_vm_has_pc(vm, frame.pc);
    bool runs_script = end - sp < STACK_BYTES_MAX && next_lies_in(splicer, sp, end);
    if (runs_script && !is_vm && !is_before_gap)
        return false;
    if (is_vm && (vm->fills_module || runs_script))
        frame.flags |= SWI_FRAME_VM;
    if (is_vm && runs_script)
        put_script_frames(splicer, sp, end);
    put(splicer, frame);
    /* The frames that left no trace may be the interpreter's. */
    if (!is_vm && runs_script) {
        put(splicer, (struct swi_raw_frame){.pc = SWI_MARK_GAP});
        put_script_frames(splicer, sp, end);
    }
    return true;
}

static uint64_t last_sp(struct swi_native_stack native)
{
    while (native.count && !native.sps[native.count - 1])
        native.count--;
    return native.count ? native.sps[native.count - 1] : 0;
}

/* The script frames are known even where the native ones that run them are not. */
static void put_frames_past_cut(struct splicer *splicer, struct swi_native_stack native)
{
    uint64_t sp = last_sp(native);
    if (!next_lies_in(splicer, sp, sp + STACK_BYTES_MAX))
        return;
    put(splicer, (struct swi_raw_frame){.pc = SWI_MARK_GAP});
    put_script_frames(splicer, sp, sp + STACK_BYTES_MAX);
}

size_t swi_splice(const struct swi_vm *vm, struct swi_native_stack native,
                  const struct swi_script_stack *script, struct swi_script_names *names,
                  struct swi_frame_buffer out)
{
    struct splicer splicer = {script, names, out, .count = 0};
    if (!native.count || !script->count)
        return 0;
    names->module = vm->language->module;
    bool is_cut = native.frames[native.count - 1].pc == SWI_MARK_TRUNCATED;
    const struct swi_raw_frame cut = is_cut && !script->is_cut ? native.frames[native.count - 1]
                                                               : swi_cut_frame(SWI_CUT_TOO_DEEP);
    native.count -= is_cut;
    /* A recursion in an extension leaves room for the script frames that began it. */
    if (is_cut && script->frames[0].anchor >= last_sp(native))
        native.count = SWI_MIN(native.count, out.depth - SWI_MIN(script->count + 1, out.depth / 4));
    /* Native frames past a cut in the script frames would seem to call the last of those. */
    for (size_t i = 0; i < native.count && !(script->is_cut && splicer.next == script->count); i++)
        if (!put_native_frame(&splicer, vm, native, i))
            return 0;
    if (is_cut)
        put_frames_past_cut(&splicer, native);
    if (splicer.next < script->count)
        return 0;
    if (!is_cut && !script->is_cut && splicer.count <= out.depth)
        return splicer.count;
    size_t count = SWI_MIN(splicer.count, out.depth);
    out.frames[count] = splicer.count > out.depth ? swi_cut_frame(SWI_CUT_TOO_DEEP) : cut;
    return count + 1;
}
