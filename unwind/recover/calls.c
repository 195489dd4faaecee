/* Reads call sites and prologues, and remembers the answers. */
#include "unwind/recover/calls.h"

enum { MAX_FUNCTIONS = 24, SWEEP_BYTES = 256 << 10, MAX_STUBS = 3 };

/* Nothing is mapped below the first, nor above the second even with five levels of page tables. */
#define LOWEST_CODE UINT64_C(0x1000)
#define HIGHEST_CODE (UINT64_C(1) << 56)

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
    struct swi_instruction jump;
    for (uint64_t pc = function.start; pc < function.end && reach->link != SWI_LINK_PROVEN;
         pc += jump.size) {
        if (pc - function.start > SWEEP_BYTES || !swi_decode_at(&unwinder->code.view, pc, &jump)) {
            raise_link(reach, SWI_LINK_POSSIBLE);
            return;
        }
        if (jump.flow != SWI_FLOW_JUMP && jump.flow != SWI_FLOW_BRANCH)
            continue;
        if (jump.target)
            reach_target(reach, jump.target);
        else if (jump.slot || !has_frame(unwinder, pc))
            raise_link(reach, SWI_LINK_POSSIBLE);
    }
}

static enum swi_link find_link(struct swi_unwinder *unwinder, uint64_t caller, uint64_t callee)
{
    struct swi_instruction call;
    if (!swi_code_call_before(unwinder, caller, &call) || (!call.target && !call.slot))
        return SWI_LINK_POSSIBLE;
    /* A pointer may have changed since the call. */
    struct reach reach = {.unwinder = unwinder,
                          .callee = callee,
                          .link = call.target ? SWI_LINK_IMPOSSIBLE : SWI_LINK_POSSIBLE};
    reach_target(&reach, call.target ? call.target : load_pointer(unwinder, call.slot));
    for (size_t i = 0; i < reach.count; i++)
        reach_tail_calls(&reach, reach.functions[i]);
    return reach.link;
}

enum swi_link swi_link_between(struct swi_unwinder *unwinder, const struct swi_site *caller,
                               uint64_t callee)
{
    if (!(caller->frame_flags & SWI_FRAME_RETURN))
        return SWI_LINK_POSSIBLE; /* planted by the kernel or by makecontext */
    struct swi_fact *fact = swi_cache_fact(&unwinder->cache, callee, caller->pc);
    if (fact->instruction == callee && fact->caller == caller->pc)
        return (enum swi_link)fact->answer;
    /* One answer holds for a whole function, and a leaf is seldom caught twice in one place. */
    struct swi_span function;
    enum swi_link link = swi_code_function(unwinder, callee, &function) && function.start != callee
                             ? swi_link_between(unwinder, caller, function.start)
                             : find_link(unwinder, caller->pc, callee);
    *fact = (struct swi_fact){callee, caller->pc, link};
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

struct size_search {
    struct swi_span function;
    uint64_t address;
    int64_t at_address;
    int64_t least; /* at any call or indirect jump, for an address that no path leads to */
};

static bool visit_for_size(void *context, const struct swi_path *path,
                           const struct swi_instruction *instruction)
{
    struct size_search *search = context;
    struct swi_place fp = path->fp.value;
    int64_t size = (int64_t)fp.offset - path->sp.offset;
    if (fp.kind != SWI_PLACE_VALUE || !swi_place_is(path->sp, SWI_PLACE_VALUE, fp.base) ||
        size < 0 || !swi_span_has(search->function, path->pc))
        return true;
    bool leaves = instruction->flow == SWI_FLOW_CALL ||
                  (instruction->flow == SWI_FLOW_JUMP && !instruction->target);
    if (leaves && (search->least < 0 || size < search->least))
        search->least = size;
    if (search->address - path->pc < instruction->size && search->at_address < 0)
        search->at_address = size;
    return true; /* another path may yet disagree */
}

/* Looks at all of a function, since exploring does not get into the cases of a switch. */
static bool is_dynamic(struct swi_unwinder *unwinder, struct swi_span function)
{
    struct swi_instruction instruction;
    for (uint64_t pc = function.start; pc < function.end; pc += instruction.size)
        if (pc - function.start > SWEEP_BYTES ||
            !swi_decode_at(&unwinder->code.view, pc, &instruction) ||
            instruction.effect == SWI_STACK_UNKNOWN)
            return true;
    return false;
}

static struct swi_frame_size find_frame_size(struct swi_unwinder *unwinder, uint64_t instruction)
{
    struct size_search search = {.address = instruction, .at_address = -1, .least = -1};
    if (!swi_code_function(unwinder, instruction, &search.function))
        return (struct swi_frame_size){0};
    swi_explore(&unwinder->explorer, &unwinder->code.view, search.function.start,
                SWI_FUNCTION_BUDGET, visit_for_size, &search);
    bool dynamic = is_dynamic(unwinder, search.function);
    int64_t bytes = search.at_address >= 0 ? search.at_address : SWI_MAX(search.least, 0);
    bool exact = search.at_address >= 0 && !dynamic && !unwinder->explorer.sp_disagrees;
    return (struct swi_frame_size){(uint32_t)bytes, exact, dynamic};
}

struct swi_frame_size swi_frame_size_at(struct swi_unwinder *unwinder, uint64_t instruction)
{
    struct swi_fact *fact = swi_cache_fact(&unwinder->cache, instruction, 0);
    struct swi_frame_size size;
    _Static_assert(sizeof size == sizeof fact->answer, "a fact holds a frame size");
    if (fact->instruction == instruction && !fact->caller) {
        memcpy(&size, &fact->answer, sizeof size);
        return size;
    }
    size = find_frame_size(unwinder, instruction);
    *fact = (struct swi_fact){.instruction = instruction};
    memcpy(&fact->answer, &size, sizeof size);
    return size;
}
