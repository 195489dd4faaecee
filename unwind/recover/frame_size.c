/* Reads a frame's size in two passes over a function: along its paths, which tell sp at each
 * instruction, and from end to end, which also covers the cases of a switch. */
#include "unwind/recover/frame_size.h"

#include "unwind/recover/calls.h"

struct reading {
    struct swi_unwinder *unwinder;
    uint64_t address;
    struct swi_span hot;
    struct swi_span cold; /* the part that the compiler has moved away, if any */
    /* Sizes along the paths; -1 for none. */
    int64_t at_address;
    int64_t least; /* after the prologue */
    int64_t body;  /* the least at a call or a switch */
    /* What the sweep found. */
    uint64_t slack;
    int64_t arguments; /* pushed for the call at `address` */
    size_t alloca_locals;
    int64_t alloca_local;
};

static void lower(int64_t *least, int64_t size)
{
    if (*least < 0 || size < *least)
        *least = size;
}

/* The part that holds the path; NULL once it has left the function by a tail call. */
static const struct swi_span *part_of(struct reading *reading, const struct swi_path *path)
{
    if (swi_span_has(reading->hot, path->pc))
        return &reading->hot;
    if (!reading->cold.end && swi_path_frame_bytes(path) >= 0)
        swi_code_function(reading->unwinder, path->pc, &reading->cold);
    return swi_span_has(reading->cold, path->pc) ? &reading->cold : NULL;
}

static void note_size(struct reading *reading, uint64_t pc, int64_t size,
                      const struct swi_instruction *instruction)
{
    enum swi_flow flow = instruction->flow;
    if (flow != SWI_FLOW_NEXT || instruction->effect == SWI_STACK_UNKNOWN)
        lower(&reading->least, size);
    if (flow == SWI_FLOW_CALL || (flow == SWI_FLOW_JUMP && !instruction->target))
        lower(&reading->body, size);
    if (reading->address - pc >= instruction->size)
        return;
    /* An alloca of a constant size looks like any other move of sp, but not on every path. */
    if (reading->at_address >= 0 && reading->at_address != size)
        reading->slack = SWI_SLACK_UNBOUNDED;
    lower(&reading->at_address, size);
    lower(&reading->least, size);
}

static bool visit(void *context, const struct swi_path *path, struct swi_instruction *instruction)
{
    struct reading *reading = context;
    const struct swi_span *part = part_of(reading, path);
    int64_t size = swi_path_frame_bytes(path);
    if (part && size >= 0)
        note_size(reading, path->pc, size, instruction);
    bool falls_off = part && path->pc + instruction->size >= part->end &&
                     instruction->flow <= SWI_FLOW_CALL; /* after a call that never returns */
    if (!part || falls_off)
        instruction->flow = SWI_FLOW_TRAP;
    struct swi_instruction loop;
    if (swi_machine_probe_loop(&reading->unwinder->code.view, path->pc, &loop) &&
        reading->address - path->pc >= loop.size)
        *instruction = loop;
    return true;
}

static void follow_paths(struct reading *reading)
{
    struct swi_unwinder *unwinder = reading->unwinder;
    reading->at_address = reading->least = reading->body = -1;
    swi_explore(&unwinder->explorer, &unwinder->code.view, reading->hot.start, SWI_FUNCTION_BUDGET,
                visit, reading);
}

static bool jumps_into(struct swi_unwinder *unwinder, struct swi_span from, struct swi_span to)
{
    struct swi_sweep sweep = swi_sweep(unwinder, from);
    while (swi_sweep_next(&sweep))
        if (sweep.instruction.flow != SWI_FLOW_CALL && swi_span_has(to, sweep.instruction.target))
            return true;
    return false;
}

/* A cold part has no prologue. Its table entry follows that of the part which has. */
static void follow_paths_from_hot_part(struct reading *reading)
{
    struct swi_span hot;
    if (!swi_code_function_before(reading->unwinder, reading->address, &hot) ||
        !jumps_into(reading->unwinder, hot, reading->hot))
        return;
    reading->cold = reading->hot;
    reading->hot = hot;
    follow_paths(reading);
}

/* Follows the new sp of an alloca through the registers in `copies`, until it is stored. */
static uint64_t follow_alloca(struct reading *reading, uint64_t copies,
                              const struct swi_instruction *instruction)
{
    const struct swi_move *move = instruction->moves;
    if (instruction->effect == SWI_STACK_UNKNOWN && !instruction->alignment)
        return UINT64_C(1) << SWI_REG_SP |
               (instruction->move_count && move->from < SWI_REG_COUNT ? UINT64_C(1) << move->from
                                                                      : 0);
    if (instruction->flow != SWI_FLOW_NEXT && instruction->flow != SWI_FLOW_BRANCH)
        return 0;
    if (!instruction->move_count)
        return copies;
    /* Arithmetic that is not told only rounds the address. */
    bool is_copy =
        !move->loads && copies >> (move->from == SWI_MOVE_UNKNOWN ? move->to : move->from) & 1;
    if (move->to != SWI_MOVE_LOCAL)
        return (copies & ~(UINT64_C(1) << move->to)) | (uint64_t)is_copy << move->to;
    if (is_copy) {
        reading->alloca_locals++;
        reading->alloca_local = move->offset;
    }
    return is_copy ? 0 : copies;
}

static void sweep_part(struct reading *reading, struct swi_span part)
{
    struct swi_sweep sweep = swi_sweep(reading->unwinder, part);
    const struct swi_instruction *instruction = &sweep.instruction;
    int64_t pushed = 0; /* since the last jump */
    uint64_t copies = 0;
    while (swi_sweep_next(&sweep)) {
        copies = follow_alloca(reading, copies, instruction);
        if (reading->address - sweep.pc < instruction->size)
            reading->arguments = pushed;
        if (instruction->effect == SWI_STACK_UNKNOWN)
            reading->slack += instruction->alignment ? instruction->alignment : SWI_SLACK_UNBOUNDED;
        else if (instruction->effect == SWI_STACK_ADD)
            pushed = SWI_MAX(pushed - instruction->amount, 0);
        if (instruction->flow > SWI_FLOW_CALL && instruction->flow != SWI_FLOW_BRANCH)
            pushed = 0;
    }
    if (sweep.failed)
        reading->slack = SWI_SLACK_UNBOUNDED;
}

static bool delivers_exception(struct swi_unwinder *unwinder, uint64_t instruction)
{
    struct swi_site site;
    return swi_site_find(unwinder, instruction, SWI_ROLE_INSTRUCTION, &site) &&
           site.delivers_exception;
}

static struct swi_frame_size read_size(struct swi_unwinder *unwinder, uint64_t instruction)
{
    struct reading reading = {.unwinder = unwinder, .address = instruction};
    struct swi_frame_size size = {.slack = SWI_SLACK_UNBOUNDED};
    if (!swi_code_function(unwinder, instruction, &reading.hot))
        return size;
    follow_paths(&reading);
    if (reading.least < 0)
        follow_paths_from_hot_part(&reading);
    sweep_part(&reading, reading.hot);
    sweep_part(&reading, reading.cold);
    if (delivers_exception(unwinder, instruction))
        reading.slack = 0; /* it moves sp only to leave for the handler */
    size.entry = reading.hot.start;
    size.least = reading.least < 0 ? 0 : (uint32_t)reading.least & INT32_MAX;
    if (reading.alloca_locals == 1 && reading.alloca_local == (int16_t)reading.alloca_local)
        size.alloca_local = (int16_t)reading.alloca_local;
    if (reading.slack >= SWI_SLACK_UNBOUNDED || (reading.at_address < 0 && reading.body < 0))
        return size;
    size.slack = (uint16_t)reading.slack;
    size.inferred = reading.at_address < 0;
    size.least = (uint32_t)(size.inferred ? reading.body + reading.arguments : reading.at_address) &
                 INT32_MAX;
    return size;
}

struct swi_frame_size swi_frame_size_at(struct swi_unwinder *unwinder, uint64_t instruction)
{
    struct swi_frame_size size;
    if (!SWI_RECALL(&unwinder->cache, instruction, SWI_ASK_FRAME_SIZE, &size)) {
        size = read_size(unwinder, instruction);
        SWI_REMEMBER(&unwinder->cache, instruction, SWI_ASK_FRAME_SIZE, &size);
    }
    return size;
}
