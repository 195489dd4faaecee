/* Tells whether the calling thread is inside a handler of the program's. */
#include "monitor/crash/running_handlers.h"

#include "base/sys.h"
#include "fault/crash/site.h"
#include "monitor/crash/pending_fault.h"
#include "monitor/emergency_report.h"
#include "process/signals.h"

/* By tid. Threads that share a count cost each other a needless look. They order no memory. */
static int running[64];

struct look {
    uint64_t pc;
    uint64_t sp;
    uint64_t fp;
    siginfo_t *info;
    bool found;
};

static int *count_of(int tid)
{
    return &running[(unsigned)tid % SWI_COUNT_OF(running)];
}

void swi_count_running_handler(int tid, int change)
{
    __atomic_add_fetch(count_of(tid), change, __ATOMIC_RELAXED);
}

static void look_for_fault(struct swi_emergency_report *scratch, void *argument)
{
    struct look *look = argument;
    swi_regs_set(&scratch->fault.regs, SWI_REG_PC, look->pc);
    swi_regs_set(&scratch->fault.regs, SWI_REG_SP, look->sp);
    swi_regs_set(&scratch->fault.regs, SWI_REG_FP, look->fp);
    struct swi_crash_site *site = swi_crash_site_create(&scratch->fault);
    look->found = site && site->has_earlier_fault &&
                  swi_pending_fault_replace(&site->earlier_info, &site->fault.regs);
    if (look->found)
        *look->info = site->earlier_info;
    swi_crash_site_destroy(site);
}

/* The unwinding starts with the registers of the caller, whose frame stands still meanwhile. */
__attribute__((noinline)) bool swi_resume_handled_fault(siginfo_t *info)
{
    if (__atomic_load_n(count_of(swi_gettid()), __ATOMIC_RELAXED) <= 0)
        return false;
    struct look look = {.pc = swi_strip_pointer_auth((uintptr_t)__builtin_return_address(0)),
                        .sp = (uintptr_t)__builtin_dwarf_cfa(),
                        .fp = *(const uint64_t *)__builtin_frame_address(0),
                        .info = info};
    uint64_t mask = swi_mask_signals(SIG_SETMASK, UINT64_MAX);
    swi_with_emergency_report(look_for_fault, &look);
    swi_mask_signals(SIG_SETMASK, mask);
    return look.found;
}
