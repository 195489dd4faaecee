/* Unwinds the stack copies of DWARF-mode samples, over the binaries that are at hand. */
#include "tools/perfdata/dwarf.h"

enum { MAX_WARNINGS = 8 };

void swi_dwarf_deinit(struct swi_dwarf *dwarf)
{
    for (size_t i = 0; i < SWI_DWARF_UNWINDERS; i++)
        swi_unwinder_destroy(dwarf->slots[i].unwinder);
}

/* NULL unless its code and tables can be read. */
static const struct swi_binary *readable_binary(const struct swi_dwarf *dwarf,
                                                const struct swi_recorded_mapping *mapping)
{
    const struct swi_binary *binary = swi_binary(&dwarf->machine->binaries, mapping->binary);
    return mapping->module && mapping->exact && swi_binary_has_code(binary) ? binary : NULL;
}

static bool find_code(void *context, uint64_t pc, struct swi_code_region *region)
{
    struct swi_dwarf *dwarf = context;
    struct swi_recorded_mapping *mapping = swi_space_find(&dwarf->process->space, pc);
    if (!mapping)
        return false;
    swi_resolve_mapping(dwarf->machine, mapping, dwarf->process->pid);
    *region = (struct swi_code_region){
        .start = mapping->start, .end = mapping->end, .module = mapping->module};
    const struct swi_binary *binary = readable_binary(dwarf, mapping);
    if (binary && binary->code.eh_frame_hdr)
        region->eh_frame_hdr = binary->code.eh_frame_hdr + mapping->bias;
    if (binary && binary->code.eh_frame) {
        region->eh_frame = binary->code.eh_frame + mapping->bias;
        region->eh_frame_size = binary->code.eh_frame_size;
    }
    return true;
}

/* Only code mappings are recorded, and the unwind tables lie beside them: usually after, with lld
 * before. So this tries the mappings on either side of the address. */
static size_t read_code(void *context, uint64_t address, void *buffer, size_t size)
{
    struct swi_dwarf *dwarf = context;
    struct swi_space *space = &dwarf->process->space;
    uint32_t next = swi_space_next(space, address);
    for (uint32_t i = next ? next - 1 : 0; i <= next && i < space->count; i++) {
        struct swi_recorded_mapping *mapping = &space->at[i];
        swi_resolve_mapping(dwarf->machine, mapping, dwarf->process->pid);
        const struct swi_binary *binary = readable_binary(dwarf, mapping);
        if (!binary || address - mapping->bias >= binary->image_end)
            continue;
        size_t got = swi_binaries_read(&dwarf->machine->binaries, mapping->binary,
                                       address - mapping->bias, buffer, size);
        if (got)
            return got;
    }
    return 0;
}

static struct swi_unwinder *choose_unwinder(struct swi_dwarf *dwarf, uint64_t version)
{
    struct swi_dwarf_slot *slot = dwarf->slots;
    for (size_t i = 1; i < SWI_DWARF_UNWINDERS && slot->version != version; i++)
        if (dwarf->slots[i].version == version || dwarf->slots[i].last_use < slot->last_use)
            slot = &dwarf->slots[i];
    if (!slot->unwinder)
        swi_recording_got(dwarf->machine->recording,
                          swi_unwinder_create(SWI_INTERPRETER_BUILTIN, &slot->unwinder) == 0);
    else if (slot->version != version)
        swi_unwinder_flush(slot->unwinder);
    slot->version = version;
    slot->last_use = ++dwarf->uses;
    return slot->unwinder;
}

static void warn_if_missing(struct swi_dwarf *dwarf, uint64_t pc)
{
    struct swi_machine *machine = dwarf->machine;
    const struct swi_recorded_mapping *mapping = swi_space_find(&dwarf->process->space, pc);
    if (!mapping || mapping->absolute || dwarf->warnings >= MAX_WARNINGS)
        return;
    struct swi_binary *binary = swi_binary(&machine->binaries, mapping->binary);
    if (binary->warned || swi_binary_has_code(binary))
        return;
    binary->warned = true;
    dwarf->warnings++;
    swi_recording_warn(machine->recording,
                       "stacks are truncated in %s: the file that was recorded is not at hand",
                       swi_recording_text(machine->recording, binary->identity.path));
}

/* perf's number for the pc, by how the architecture's name starts. */
static int pc_register(const char *arch)
{
    static const struct {
        const char *prefix;
        int number;
    } known[] = {{"x86", 8},  {"i386", 8},  {"i686", 8},      {"aarch64", 32}, {"arm64", 32},
                 {"arm", 15}, {"riscv", 0}, {"loongarch", 0}, {"ppc", 32}};
    for (size_t i = 0; i < SWI_COUNT_OF(known); i++)
        if (swi_starts_with(arch, known[i].prefix))
            return known[i].number;
    return -1;
}

static struct swi_unwind_result pc_alone(const char *arch, const void *regs, uint64_t mask,
                                         struct swi_raw_frame *frame)
{
    int number = pc_register(*arch ? arch : SWI_ARCH_NAME);
    if (number < 0 || !(mask >> number & 1))
        return (struct swi_unwind_result){.stop = SWI_UNWIND_NO_RULE};
    size_t place = (size_t)__builtin_popcountll(mask & ((UINT64_C(1) << number) - 1));
    *frame = (struct swi_raw_frame){0};
    memcpy(&frame->pc, (const char *)regs + place * sizeof frame->pc, sizeof frame->pc);
    return (struct swi_unwind_result){.count = 1, .stop = SWI_UNWIND_NO_RULE};
}

static struct swi_unwind_result unwind(struct swi_dwarf *dwarf,
                                       const struct swi_perf_sample *sample, uint64_t mask,
                                       struct swi_raw_frame *frames, size_t capacity)
{
    struct swi_snapshot snapshot = {.stack = sample->stack,
                                    .stack_size = sample->stack_size,
                                    .callchain = sample->callchain,
                                    .callchain_count = sample->callchain_count};
    swi_regs_from_perf(&snapshot.regs, mask, sample->regs);
    snapshot.stack_start = snapshot.regs.value[SWI_REG_SP];
    struct swi_unwinder *unwinder = choose_unwinder(dwarf, dwarf->process->version);
    if (!unwinder)
        return (struct swi_unwind_result){0};
    const struct swi_code_view view = {find_code, dwarf, {read_code, dwarf}};
    struct swi_unwind_result result = swi_unwind(
        unwinder, &view, &snapshot, (struct swi_frame_buffer){frames, capacity - 1, NULL});
    /* The caller may prefer the recorded chain, and marks whichever it takes. */
    result.count -= result.count && result.stop != SWI_UNWIND_ROOT;
    return result;
}

struct swi_unwind_result swi_dwarf_unwind(struct swi_dwarf *dwarf,
                                          struct swi_recorded_process *process,
                                          const struct swi_perf_sample *sample, uint64_t regs_mask,
                                          struct swi_raw_frame *frames, size_t capacity)
{
    struct swi_recording *recording = dwarf->machine->recording;
    struct swi_unwind_result result = {0};
    dwarf->process = process;
    bool foreign = swi_recording_is_foreign(recording);
    if (!foreign && sample->regs_abi == PERF_SAMPLE_REGS_ABI_64)
        result = unwind(dwarf, sample, regs_mask, frames, capacity);
    else if (foreign)
        swi_recording_warn(recording,
                           "stacks are truncated: those of %s cannot be unwound on " SWI_ARCH_NAME,
                           swi_recording_text(recording, recording->arch));
    else
        swi_recording_warn(recording,
                           "stacks of 32-bit processes are truncated: they cannot be unwound");
    if (!result.count)
        return pc_alone(swi_recording_text(recording, recording->arch), sample->regs, regs_mask,
                        frames);
    if (result.stop != SWI_UNWIND_ROOT)
        warn_if_missing(dwarf, frames[result.count - 1].pc);
    return result;
}
