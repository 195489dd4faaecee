/* Abstract execution of machine code, over sp, the frame pointer and the link register. */
#include "unwind/recover/explore.h"

enum { EPILOGUE_BUDGET = 2048, MAX_PROBES = 16, MAX_SIZES_A_TARGET = 3 };

static const struct swi_place unknown = {.kind = SWI_PLACE_UNKNOWN};

bool swi_decode_at(const struct swi_memory *memory, uint64_t pc,
                   struct swi_instruction *instruction)
{
    uint8_t bytes[SWI_INSTRUCTION_MAX_BYTES];
    size_t size = memory->read(memory->context, pc, bytes, sizeof bytes);
    if (!swi_decode(swi_cursor(bytes, size), pc, instruction))
        return false;
    if (instruction->flow == SWI_FLOW_CALL && !instruction->target && !instruction->slot)
        instruction->slot = swi_machine_call_slot(memory, pc);
    return true;
}

static struct swi_place plus(struct swi_place value, enum swi_place_kind kind, int64_t offset)
{
    return value.kind == SWI_PLACE_VALUE ? swi_place(kind, value.base, value.offset + offset)
                                         : unknown;
}

static bool is_first_value(struct swi_place place, unsigned reg)
{
    return swi_place_is(place, SWI_PLACE_VALUE, reg) && place.offset == 0;
}

static void transfer(const struct swi_path *path, struct swi_transfer how, unsigned reg,
                     struct swi_tracked *tracked)
{
    struct swi_place slot =
        path->sp_may_be_lower ? unknown : plus(path->sp, SWI_PLACE_MEMORY, how.offset);
    bool is_home = swi_place_is(tracked->home, SWI_PLACE_MEMORY, slot.base) &&
                   slot.kind == SWI_PLACE_MEMORY && slot.offset == tracked->home.offset;
    if (how.kind == SWI_TRANSFER_SAVE && is_first_value(tracked->value, reg))
        tracked->home = slot;
    else if (how.kind == SWI_TRANSFER_RESTORE)
        tracked->value = is_home ? swi_place(SWI_PLACE_VALUE, reg, 0) : slot;
}

static void execute(struct swi_path *path, const struct swi_instruction *instruction)
{
    switch (instruction->effect) {
    case SWI_STACK_NONE:
        break;
    case SWI_STACK_ADD:
        path->sp = plus(path->sp, SWI_PLACE_VALUE, instruction->amount);
        break;
    case SWI_STACK_UNKNOWN:
        path->sp_may_be_lower = true;
        break;
    case SWI_STACK_SP_FROM_FP:
        path->sp = plus(path->fp.value, SWI_PLACE_VALUE, instruction->amount);
        path->sp_may_be_lower = false;
        break;
    case SWI_STACK_FP_FROM_SP:
        path->fp.value =
            path->sp_may_be_lower ? unknown : plus(path->sp, SWI_PLACE_VALUE, instruction->amount);
        break;
    case SWI_STACK_FP_UNKNOWN:
        path->fp.value = unknown;
        break;
    }
    transfer(path, instruction->fp, SWI_REG_FP, &path->fp);
    transfer(path, instruction->link, SWI_REG_RA, &path->link);
    if (instruction->flow == SWI_FLOW_CALL) {
        if (!swi_place_is(path->sp_at_call, SWI_PLACE_VALUE, path->sp.base) ||
            path->sp.offset > path->sp_at_call.offset)
            path->sp_at_call = path->sp;
        path->link.value = unknown;
    }
    path->pc += instruction->size;
}

int32_t swi_path_frame_bytes(const struct swi_path *path)
{
    int64_t bytes = (int64_t)path->fp.value.offset - path->sp.offset;
    bool has_frame = swi_place_is(path->fp.value, SWI_PLACE_VALUE, SWI_REG_SP) &&
                     swi_place_is(path->sp, SWI_PLACE_VALUE, SWI_REG_SP);
    return has_frame && bytes >= 0 && bytes <= INT32_MAX ? (int32_t)bytes : -1;
}

static bool is_new_target(struct swi_explorer *explorer, const struct swi_path *path)
{
    uint32_t key = (uint32_t)path->pc | UINT32_C(1) << 31;
    int32_t frame_bytes = swi_path_frame_bytes(path);
    for (size_t probe = 0, sizes = 0; probe < MAX_PROBES; probe++) {
        size_t slot = ((key * UINT32_C(0x9e3779b1) >> 16) + probe) % SWI_EXPLORE_TARGETS;
        if (explorer->targets[slot].pc == key &&
            (explorer->targets[slot].frame_bytes == frame_bytes || ++sizes == MAX_SIZES_A_TARGET))
            return false;
        if (!explorer->targets[slot].pc) {
            explorer->targets[slot].pc = key;
            explorer->targets[slot].frame_bytes = frame_bytes;
            return true;
        }
    }
    explorer->incomplete = true;
    return false;
}

/* What follows a call goes last: if the callee never returns, it is some other code. */
static void postpone(struct swi_explorer *explorer, struct swi_path path, uint64_t pc, bool last)
{
    path.pc = pc;
    if (!is_new_target(explorer, &path))
        return;
    if (explorer->count == SWI_EXPLORE_PENDING) {
        explorer->incomplete = true;
        return;
    }
    explorer->first -= !last;
    size_t position = explorer->first + (last ? explorer->count : 0);
    explorer->pending[position % SWI_EXPLORE_PENDING] = path;
    explorer->count++;
}

/* Executes one instruction. Returns whether the path goes straight on. */
static bool follow(struct swi_explorer *explorer, struct swi_path *path,
                   const struct swi_instruction *instruction)
{
    enum swi_flow flow = instruction->flow;
    execute(path, instruction);
    if (flow == SWI_FLOW_CALL)
        postpone(explorer, *path, path->pc, true);
    else if ((flow == SWI_FLOW_JUMP || flow == SWI_FLOW_BRANCH) && instruction->target)
        postpone(explorer, *path, instruction->target, false);
    else if (flow == SWI_FLOW_JUMP)
        explorer->incomplete = true;
    return flow == SWI_FLOW_NEXT || flow == SWI_FLOW_BRANCH;
}

void swi_explore(struct swi_explorer *explorer, const struct swi_memory *memory, uint64_t start,
                 size_t budget, swi_path_visitor *visit, void *context)
{
    struct swi_path path = {.sp = swi_place(SWI_PLACE_VALUE, SWI_REG_SP, 0),
                            .fp.value = swi_place(SWI_PLACE_VALUE, SWI_REG_FP, 0),
                            .link.value = swi_place(SWI_PLACE_VALUE, SWI_REG_RA, 0)};
    explorer->incomplete = false;
    explorer->count = 0;
    memset(explorer->targets, 0, sizeof explorer->targets);
    postpone(explorer, path, start, true);
    for (bool goes_on = false; goes_on || explorer->count;) {
        if (!goes_on) {
            path = explorer->pending[explorer->first++ % SWI_EXPLORE_PENDING];
            explorer->count--;
        }
        struct swi_instruction instruction;
        bool decoded = swi_decode_at(memory, path.pc, &instruction);
        explorer->incomplete |= !decoded || !budget;
        if (!budget-- || (decoded && !visit(context, &path, &instruction)))
            return;
        goes_on = decoded && follow(explorer, &path, &instruction);
    }
}

/* Other preserved registers are not tracked, so the rule must not claim that they are unchanged. */
static void make_rule(struct swi_place cfa, struct swi_place pc, struct swi_place fp,
                      struct swi_rule *rule)
{
    *rule = (struct swi_rule){.cfa.place = cfa};
    for (unsigned reg = 0; reg < SWI_REG_COUNT; reg++)
        if (swi_convention.preserved >> reg & 1)
            rule->saved[reg] = unknown;
    rule->saved[SWI_REG_PC] = pc;
    rule->saved[SWI_REG_FP] = is_first_value(fp, SWI_REG_FP) ? (struct swi_place){0} : fp;
}

static struct swi_place from_cfa(struct swi_place place, struct swi_place cfa)
{
    if (!swi_place_is(place, SWI_PLACE_MEMORY, cfa.base))
        return place;
    return swi_place(SWI_PLACE_MEMORY, SWI_BASE_CFA, (int64_t)place.offset - cfa.offset);
}

struct epilogue_search {
    const struct swi_memory *memory;
    bool in_call;
    bool found;
    struct swi_rule *rule;
};

/* A function that makes a call has its return address above sp. A path that has run on past a call
 * that never returns, through the function that lies next, finds otherwise. */
static bool fits_call(struct swi_place pc, struct swi_place sp)
{
    return pc.kind == SWI_PLACE_MEMORY &&
           (pc.base != sp.base || pc.offset >= (int64_t)sp.offset + swi_convention.pushed_bytes);
}

static bool ran_past_the_end(const struct epilogue_search *search, const struct swi_path *path,
                             struct swi_place pc)
{
    return (search->in_call && !fits_call(pc, swi_place(SWI_PLACE_VALUE, SWI_REG_SP, 0))) ||
           (path->sp_at_call.kind != SWI_PLACE_SAME && !fits_call(pc, path->sp_at_call));
}

static bool visit_for_epilogue(void *context, const struct swi_path *path,
                               struct swi_instruction *instruction)
{
    struct epilogue_search *search = context;
    int64_t extra = instruction->flow == SWI_FLOW_RETURN ? 0 : -1;
    if (instruction->flow == SWI_FLOW_JUMP && !instruction->target)
        extra = swi_machine_tail_jump(search->memory, path->pc, instruction);
    if (extra < 0 || path->sp_may_be_lower)
        return true;
    struct swi_place cfa = plus(path->sp, SWI_PLACE_VALUE, extra + swi_convention.pushed_bytes);
    struct swi_place pc =
        swi_convention.pushed_bytes ? plus(path->sp, SWI_PLACE_MEMORY, extra) : path->link.value;
    if (cfa.kind != SWI_PLACE_VALUE || cfa.offset < swi_convention.pushed_bytes ||
        pc.kind == SWI_PLACE_UNKNOWN || ran_past_the_end(search, path, pc))
        return true;
    make_rule(cfa, from_cfa(pc, cfa), from_cfa(path->fp.value, cfa), search->rule);
    search->found = true;
    return false;
}

bool swi_rule_from_epilogue(struct swi_explorer *explorer, const struct swi_memory *memory,
                            uint64_t pc, bool in_call, struct swi_rule *rule)
{
    struct epilogue_search search = {.memory = memory, .in_call = in_call, .rule = rule};
    swi_explore(explorer, memory, pc, EPILOGUE_BUDGET, visit_for_epilogue, &search);
    return search.found;
}

bool swi_rule_from_prologue(const struct swi_path *path, struct swi_rule *rule)
{
    int64_t pushed = swi_convention.pushed_bytes;
    struct swi_place entry_cfa = swi_place(SWI_PLACE_VALUE, SWI_REG_SP, pushed);
    struct swi_place pc = pushed ? swi_place(SWI_PLACE_MEMORY, SWI_REG_SP, 0) : path->link.home;
    struct swi_place fp = is_first_value(path->fp.value, SWI_REG_FP) ? path->fp.value : unknown;
    if (fp.kind == SWI_PLACE_UNKNOWN && path->fp.home.kind == SWI_PLACE_MEMORY)
        fp = path->fp.home;
    if (path->sp_may_be_lower || !swi_place_is(path->sp, SWI_PLACE_VALUE, SWI_REG_SP) ||
        pc.kind != SWI_PLACE_MEMORY)
        return false;
    make_rule(swi_place(SWI_PLACE_VALUE, SWI_REG_SP, pushed - path->sp.offset),
              from_cfa(pc, entry_cfa), from_cfa(fp, entry_cfa), rule);
    return true;
}

struct path_search {
    uint64_t address;
    bool found;
    struct swi_path *path;
};

static bool visit_for_path(void *context, const struct swi_path *path,
                           struct swi_instruction *instruction)
{
    struct path_search *search = context;
    search->found = search->address - path->pc < instruction->size;
    if (search->found)
        *search->path = *path;
    return !search->found;
}

bool swi_find_path(struct swi_explorer *explorer, const struct swi_memory *memory, uint64_t entry,
                   uint64_t address, struct swi_path *path)
{
    struct path_search search = {.address = address, .path = path};
    swi_explore(explorer, memory, entry, SWI_FUNCTION_BUDGET, visit_for_path, &search);
    return search.found;
}
