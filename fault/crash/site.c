/* Looks at a crashed thread's stack before its record is made. */
#include "fault/crash/site.h"

#include "base/arch/thread_layout.h"
#include "base/map.h"
#include "fault/analysis/crash_cause.h"
#include "unwind/arch/machine.h"

#include <ucontext.h>

enum {
    PASSES_MAX = 64,     /* a handler that faults again and again fills many stacks of frames */
    CONTEXT_BYTES = 448, /* of a ucontext_t, up to the end of its general registers */
    PAGE_BYTES = 4096,
};

static void unwind(struct swi_crash_site *site)
{
    const struct swi_snapshot snapshot = {.regs = site->fault.regs,
                                          .stack = site,
                                          .stack_start = site->fault.regs.value[SWI_REG_SP],
                                          .live_stack = &swi_own_memory};
    site->count =
        swi_unwind(site->unwinder, swi_modules_view(site->modules), &snapshot,
                   (struct swi_frame_buffer){
                       .frames = site->frames, .depth = SWI_DEPTH_DEFAULT, .sps = site->sps})
            .count;
}

/* Whether frame `i` is the kernel's, between a handler and the code that it has interrupted. */
static bool is_signal_frame(const struct swi_crash_site *site, size_t i)
{
    struct swi_rule rule;
    const struct swi_raw_frame *caller = i + 1 < site->count ? &site->frames[i + 1] : NULL;
    return i && site->sps[i] && (!caller || !(caller->flags & SWI_FRAME_RETURN)) &&
           swi_machine_signal_rule(&swi_own_memory, site->frames[i].pc, &rule);
}

/* On x86-64 the kernel leaves the siginfo unwritten for a handler that has not asked for it. */
static bool is_fatal(const siginfo_t *info)
{
    const struct swi_signal signal = {.number = info->si_signo, .code = info->si_code};
    return swi_signal_is_fatal(info->si_signo) && (!info->si_errno || info->si_signo == SIGSYS) &&
           swi_signal_code_name(&signal);
}

/* Runtimes and crash reporters handle a fault at length and then abort, or crash themselves. The
 * frame that the kernel made for that fault is then still on the stack, whoever's handler it was.
 */
static bool go_to_earlier_fault(struct swi_crash_site *site)
{
    for (size_t i = site->count; i-- > 0;) {
        siginfo_t info;
        ucontext_t context;
        if (!is_signal_frame(site, i) ||
            !swi_memory_read(&swi_own_memory, site->sps[i] + SWI_SIGNAL_INFO_OFFSET, &info,
                             sizeof info) ||
            !is_fatal(&info) ||
            !swi_memory_read(&swi_own_memory, site->sps[i] + SWI_SIGNAL_CONTEXT_OFFSET, &context,
                             CONTEXT_BYTES))
            continue;
        if (site->fault.signal.code > 0)
            site->fault.handler_signal = site->fault.signal.number;
        swi_fault_set_context(&site->fault, &info, &context);
        site->earlier_info = info;
        site->has_earlier_fault = true;
        return true;
    }
    return false;
}

static bool is_readable(uint64_t address)
{
    char byte;
    return swi_read_own_memory(address, &byte, 1) == 1;
}

/* Whether the address is part of one of the innermost frames, which a buffer's overrun past the top
 * of the stack is not. */
static bool lies_in_a_frame(const struct swi_crash_site *site, uint64_t address)
{
    const uint64_t largest_frame = UINT64_C(1) << 32;
    for (size_t i = 0; i < 4 && i + 1 < site->count && !is_signal_frame(site, i); i++)
        if (site->sps[i] && address >= site->sps[i] && address < site->sps[i + 1])
            return site->sps[i + 1] - site->sps[i] < largest_frame;
    return false;
}

/* Without frames to go by: sp has left the stack, but not by far as a corrupted one would. */
static bool has_just_left_the_stack(uint64_t sp)
{
    for (uint64_t pages = 0; pages <= 32; pages++)
        if (is_readable(sp + pages * PAGE_BYTES))
            return pages != 0;
    return false;
}

static enum swi_access classify_access(const struct swi_crash_site *site)
{
    uint64_t address = site->fault.signal.address;
    uint64_t sp = site->fault.regs.value[SWI_REG_SP];
    bool has_caller = site->count > 1 && !swi_pc_is_mark(site->frames[1].pc);
    if (address == site->fault.regs.value[SWI_REG_PC])
        return has_caller ? SWI_ACCESS_CALL : SWI_ACCESS_OTHER;
    bool is_beside_sp =
        swi_is_overflow(address, sp) &&
        (address < sp ? has_caller || is_readable(sp) : has_just_left_the_stack(sp));
    bool is_overflow = is_beside_sp || lies_in_a_frame(site, address);
    return is_overflow ? SWI_ACCESS_STACK_END : SWI_ACCESS_OTHER;
}

struct swi_crash_site *swi_crash_site_create(const struct swi_fault_event *fault)
{
    struct swi_crash_site *site = swi_map(sizeof *site, NULL);
    if (!site || swi_modules_create(0, &site->modules, NULL) < 0 ||
        swi_unwinder_create(SWI_INTERPRETER_BUILTIN, &site->unwinder) < 0) {
        swi_crash_site_destroy(site);
        return NULL;
    }
    site->fault = *fault;
    bool has_modules = swi_modules_scan(site->modules) == 0;
    unwind(site);
    for (int pass = 0; pass < PASSES_MAX && go_to_earlier_fault(site); pass++)
        unwind(site);
    if (has_modules && swi_signal_has_address(&site->fault.signal))
        site->fault.signal.access = (uint8_t)classify_access(site);
    swi_unwinder_destroy(site->unwinder);
    site->unwinder = NULL;
    return site;
}

void swi_crash_site_destroy(struct swi_crash_site *site)
{
    if (!site)
        return;
    swi_modules_destroy(site->modules);
    swi_unmap(site, sizeof *site);
}
