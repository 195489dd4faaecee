/* Reads call sites and the functions that they lead to, and remembers the answers. */
#include "unwind/recover/calls.h"

enum { MAX_FUNCTIONS = 24, SWEEP_BYTES = 256 << 10, MAX_STUBS = 3 };

/* Nothing is mapped below the first, nor above the second even with five levels of page tables. */
#define LOWEST_CODE UINT64_C(0x1000)
#define HIGHEST_CODE (UINT64_C(1) << 56)

bool swi_sweep_next(struct swi_sweep *sweep)
{
    sweep->pc += sweep->instruction.size;
    if (sweep->pc >= sweep->code.end)
        return false;
    sweep->failed = sweep->pc - sweep->code.start > SWEEP_BYTES ||
                    !swi_decode_at(sweep->memory, sweep->pc, &sweep->instruction);
    return !sweep->failed;
}

/* 0 for a pointer that cannot be read, as where the view is made of files. */
static uint64_t load_pointer(struct swi_unwinder *unwinder, uint64_t slot)
{
    uint64_t pointer;
    bool found = slot && swi_memory_read(&unwinder->code.view, slot, &pointer, sizeof pointer);
    return found ? swi_strip_pointer_auth(pointer) : 0;
}

static uint64_t skip_stubs(struct swi_unwinder *unwinder, uint64_t target)
{
    for (int stubs = 0; target && stubs < MAX_STUBS; stubs++) {
        uint64_t slot = swi_machine_stub_slot(&unwinder->code.view, target);
        if (!slot)
            break;
        target = load_pointer(unwinder, slot);
    }
    return target;
}

uint64_t swi_call_target(struct swi_unwinder *unwinder, uint64_t pc)
{
    struct swi_instruction call;
    if (!swi_code_call_before(unwinder, pc, &call))
        return 0;
    return skip_stubs(unwinder, call.target ? call.target : load_pointer(unwinder, call.slot));
}

/* The functions that control can reach from a call without another call. */
struct reach {
    struct swi_unwinder *unwinder;
    uint64_t callee;
    enum swi_link link;
    size_t count;
    struct swi_span functions[MAX_FUNCTIONS];
};

static void raise_link(struct reach *reach, enum swi_link link)
{
    reach->link = SWI_MAX(reach->link, link);
}

static void reach_untabled(struct reach *reach, uint64_t target)
{
    struct swi_unwinder *unwinder = reach->unwinder;
    struct swi_path path;
    if (swi_find_path(&unwinder->explorer, &unwinder->code.view, target, reach->callee, &path))
        raise_link(reach, SWI_LINK_PROVEN);
    else if (unwinder->explorer.incomplete)
        raise_link(reach, SWI_LINK_POSSIBLE);
}

static void reach_target(struct reach *reach, uint64_t target)
{
    for (size_t i = 0; i < reach->count; i++)
        if (swi_span_has(reach->functions[i], target))
            return;
    struct swi_span function;
    target = skip_stubs(reach->unwinder, target);
    if (!target || reach->count == MAX_FUNCTIONS)
        raise_link(reach, SWI_LINK_POSSIBLE);
    else if (!swi_code_function(reach->unwinder, target, &function))
        reach_untabled(reach, target);
    else if (swi_span_has(function, reach->callee))
        raise_link(reach, SWI_LINK_PROVEN);
    else
        reach->functions[reach->count++] = function;
}

/* An indirect jump with a frame in place is a switch, not a tail call. */
static bool has_frame(struct swi_unwinder *unwinder, uint64_t pc)
{
    struct swi_site site;
    return swi_site_find(unwinder, pc, SWI_ROLE_INSTRUCTION, &site) &&
           (site.kind == SWI_SITE_FP ||
            (site.kind == SWI_SITE_SP && site.cfa_offset > swi_convention.pushed_bytes));
}

static void reach_tail_calls(struct reach *reach, struct swi_span function)
{
    struct swi_unwinder *unwinder = reach->unwinder;
    struct swi_sweep sweep = swi_sweep(unwinder, function);
    const struct swi_instruction *jump = &sweep.instruction;
    while (reach->link != SWI_LINK_PROVEN && swi_sweep_next(&sweep)) {
        if (jump->flow != SWI_FLOW_JUMP && jump->flow != SWI_FLOW_BRANCH)
            continue;
        if (jump->target)
            reach_target(reach, jump->target);
        else if (jump->slot || !has_frame(unwinder, sweep.pc))
            raise_link(reach, SWI_LINK_POSSIBLE);
    }
    if (sweep.failed)
        raise_link(reach, SWI_LINK_POSSIBLE);
}

static enum swi_link follow_jumps(struct swi_unwinder *unwinder, uint64_t target, uint64_t callee)
{
    struct reach reach = {.unwinder = unwinder, .callee = callee};
    reach_target(&reach, target);
    for (size_t i = 0; i < reach.count; i++)
        reach_tail_calls(&reach, reach.functions[i]);
    return reach.link;
}

enum swi_link swi_link_from(struct swi_unwinder *unwinder, uint64_t target, uint64_t callee)
{
    enum swi_link link;
    if (target >= HIGHEST_CODE)
        return SWI_LINK_POSSIBLE;
    if (!SWI_RECALL(&unwinder->cache, callee, SWI_ASK_LINK_FROM | target, &link)) {
        link = follow_jumps(unwinder, target, callee);
        SWI_REMEMBER(&unwinder->cache, callee, SWI_ASK_LINK_FROM | target, &link);
    }
    return link;
}

static enum swi_link find_link(struct swi_unwinder *unwinder, uint64_t caller, uint64_t callee)
{
    struct swi_instruction call;
    if (!swi_code_call_before(unwinder, caller, &call) || (!call.target && !call.slot))
        return SWI_LINK_POSSIBLE;
    if (call.target)
        return follow_jumps(unwinder, call.target, callee);
    /* A pointer may have changed since the call. */
    enum swi_link link = follow_jumps(unwinder, load_pointer(unwinder, call.slot), callee);
    return SWI_MAX(link, (enum swi_link)SWI_LINK_POSSIBLE);
}

enum swi_link swi_link_between(struct swi_unwinder *unwinder, const struct swi_site *caller,
                               uint64_t callee)
{
    if (!(caller->frame_flags & SWI_FRAME_RETURN))
        return SWI_LINK_POSSIBLE; /* planted by the kernel or by makecontext */
    enum swi_link link;
    if (SWI_RECALL(&unwinder->cache, callee, SWI_ASK_LINK | caller->pc, &link))
        return link;
    /* One answer holds for a whole function, and a leaf is seldom caught twice in one place. */
    struct swi_span function;
    link = swi_code_function(unwinder, callee, &function) && function.start != callee
               ? swi_link_between(unwinder, caller, function.start)
               : find_link(unwinder, caller->pc, callee);
    SWI_REMEMBER(&unwinder->cache, callee, SWI_ASK_LINK | caller->pc, &link);
    return link;
}

bool swi_is_return_address(const struct swi_walk *walk, uint64_t word, struct swi_site *site)
{
    struct swi_unwinder *unwinder = walk->unwinder;
    const struct swi_memory *memory = &unwinder->code.view;
    uint64_t pc = swi_strip_pointer_auth(word);
    if (!swi_cache_find(&unwinder->cache, pc, SWI_ROLE_RETURN)) {
        struct swi_instruction call;
        struct swi_rule rule;
        struct swi_code_region region;
        uint8_t byte;
        /* Most words of a search are no code, and the maps tell that without reading memory. */
        if (pc < LOWEST_CODE || pc >= HIGHEST_CODE ||
            !unwinder->view->find(unwinder->view->context, pc, &region) ||
            !swi_memory_read(memory, pc, &byte, 1))
            return false;
        if (!swi_code_call_before(unwinder, pc, &call) &&
            !swi_machine_signal_rule(memory, pc, &rule) && !swi_machine_is_root(memory, pc))
            return false;
    }
    return swi_site_find(unwinder, pc, SWI_ROLE_RETURN, site) && site->kind != SWI_SITE_NOT_CALL;
}
