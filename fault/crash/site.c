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

struct swi_crash_site *swi_crash_site_create(const struct swi_fault_event *fault)
{
    struct swi_crash_site *site = swi_map(sizeof *site, NULL);
    if (!site || swi_modules_create(0, &site->modules, NULL) < 0 ||
        swi_unwinder_create(SWI_INTERPRETER_BUILTIN, &site->unwinder) < 0) {
        swi_crash_site_destroy(site);
        return NULL;
    }
    site->fault = *fault;
    swi_modules_scan(site->modules);
    unwind(site);
    for (int pass = 0; pass < PASSES_MAX && go_to_earlier_fault(site); pass++)
        unwind(site);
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
