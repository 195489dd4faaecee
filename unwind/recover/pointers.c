/* Finds where a call takes its pointer from, and whether a function's address is taken at all. */
#include "unwind/recover/pointers.h"

#include "unwind/recover/calls.h"

#include <string.h>

enum { MAX_LOADS = 3, MAX_MODULE_BYTES = 8 << 20, CHUNK_BYTES = 2048 };

/* A value in terms of a register: start with base + offset, then load and add, `loads` times. */
struct source {
    int64_t offset;
    int16_t added[MAX_LOADS];
    uint8_t loads;
    uint8_t base; /* a register, SWI_MOVE_CONSTANT or SWI_MOVE_UNKNOWN */
};

static const struct source unknown = {.base = SWI_MOVE_UNKNOWN};

/* Where the instructions begin that always run, in order, before the call that ends at `pc`. */
static uint64_t block_start(struct swi_unwinder *unwinder, uint64_t pc)
{
    struct swi_span function;
    if (!swi_code_function(unwinder, pc - 1, &function))
        return pc;
    uint64_t start = function.start;
    struct swi_sweep sweep = swi_sweep(unwinder, function);
    while (swi_sweep_next(&sweep)) {
        const struct swi_instruction *instruction = &sweep.instruction;
        uint64_t next = sweep.pc + instruction->size;
        if (next < pc && instruction->flow != SWI_FLOW_NEXT && instruction->flow != SWI_FLOW_BRANCH)
            start = SWI_MAX(start, next);
        if (instruction->flow != SWI_FLOW_CALL && instruction->target < pc)
            start = SWI_MAX(start, instruction->target);
    }
    return sweep.failed ? pc : start;
}

static struct source moved(const struct source regs[SWI_REG_COUNT], struct swi_move move)
{
    struct source value =
        move.from < SWI_REG_COUNT ? regs[move.from] : (struct source){.base = move.from};
    int64_t sum = move.offset + (value.loads ? value.added[value.loads - 1] : value.offset);
    if (value.base == SWI_MOVE_UNKNOWN || (value.loads && sum != (int16_t)sum) ||
        value.loads + move.loads > MAX_LOADS)
        return unknown;
    if (value.loads)
        value.added[value.loads - 1] = (int16_t)sum;
    else
        value.offset = sum;
    value.loads = (uint8_t)(value.loads + move.loads);
    return value;
}

static void execute(struct source regs[SWI_REG_COUNT], const struct swi_instruction *instruction)
{
    struct source results[SWI_MAX_MOVES];
    for (size_t i = 0; i < instruction->move_count; i++)
        results[i] = moved(regs, instruction->moves[i]);
    struct source sp = regs[SWI_REG_SP];
    for (size_t i = 0; i < instruction->move_count; i++)
        if (instruction->moves[i].to != SWI_MOVE_LOCAL)
            regs[instruction->moves[i].to] = results[i];
    if (instruction->effect == SWI_STACK_ADD) {
        regs[SWI_REG_SP] = sp;
        regs[SWI_REG_SP].offset += instruction->amount;
    }
}

/* In terms of the registers at the call. */
static struct source read_source(struct swi_unwinder *unwinder, uint64_t pc)
{
    struct source regs[SWI_REG_COUNT];
    for (unsigned reg = 0; reg < SWI_REG_COUNT; reg++)
        regs[reg] = reg == SWI_REG_PC ? unknown : (struct source){.base = (uint8_t)reg};
    struct swi_sweep sweep = swi_sweep(unwinder, (struct swi_span){block_start(unwinder, pc), pc});
    while (swi_sweep_next(&sweep))
        execute(regs, &sweep.instruction);
    struct source target = regs[SWI_REG_PC];
    if (target.base >= SWI_REG_COUNT)
        return target;
    struct source base = regs[target.base];
    target.offset -= base.offset;
    return base.base == target.base && !base.loads ? target : unknown;
}

static bool load(const struct swi_walk *walk, uint64_t address, uint64_t *value)
{
    struct swi_walk reader = *walk;
    return swi_walk_read(&reader, address, value) ||
           swi_memory_read(&walk->unwinder->view->memory, address, value, sizeof *value);
}

uint64_t swi_reload_call_pointer(const struct swi_walk *walk)
{
    struct swi_cache *cache = &walk->unwinder->cache;
    struct source source;
    if (!SWI_RECALL(cache, swi_walk_pc(walk), SWI_ASK_CALL_POINTER, &source)) {
        source = read_source(walk->unwinder, swi_walk_pc(walk));
        SWI_REMEMBER(cache, swi_walk_pc(walk), SWI_ASK_CALL_POINTER, &source);
    }
    uint64_t value = (uint64_t)source.offset;
    if (source.base < SWI_REG_COUNT && swi_regs_has(&walk->regs, source.base))
        value += walk->regs.value[source.base];
    else if (source.base != SWI_MOVE_CONSTANT)
        return 0;
    for (size_t i = 0; i < source.loads; i++) {
        if (!load(walk, value, &value))
            return 0;
        value += (uint64_t)source.added[i];
    }
    return swi_strip_pointer_auth(value);
}

/* Data holds a function's address; symbols and relocations hold its offset in the module. */
static bool has_word(struct swi_cursor bytes, uint64_t address, uint64_t offset)
{
    while (swi_cursor_left(&bytes) >= SWI_WORD) {
        uint64_t word = swi_take_u64(&bytes);
        if (word == address || word == offset)
            return true;
    }
    return false;
}

/* With no direct call in sight, the code must reach the function in a way that we do not know. */
static bool is_only_called(const struct swi_code_view *view, uint64_t entry)
{
    struct swi_code_region region;
    if (!view->find(view->context, entry, &region) ||
        region.image_end - region.image_start > MAX_MODULE_BYTES)
        return false;
    unsigned uses = 0;
    for (uint64_t at = region.image_start; at < region.image_end; at += CHUNK_BYTES) {
        uint8_t chunk[CHUNK_BYTES + SWI_WORD]; /* an instruction may straddle two chunks */
        struct swi_cursor bytes =
            swi_cursor(chunk, view->memory.read(view->memory.context, at, chunk, sizeof chunk));
        uses |= swi_machine_uses_of(bytes, at, entry);
        if ((uses & SWI_USE_ADDRESS) == SWI_USE_ADDRESS ||
            has_word(bytes, entry, entry - region.image_start))
            return false;
    }
    return uses & SWI_USE_CALL;
}

bool swi_may_be_called_indirectly(struct swi_unwinder *unwinder, uint64_t entry)
{
    struct swi_cache *cache = &unwinder->cache;
    for (size_t i = 0; i < cache->scan_count; i++)
        if (cache->scans[i].entry == entry)
            return !cache->scans[i].only_called;
    if (!entry || cache->scan_count == SWI_CACHE_SCANS)
        return true;
    struct swi_scan scan = {entry, is_only_called(unwinder->view, entry)};
    cache->scans[cache->scan_count++] = scan;
    return !scan.only_called;
}
