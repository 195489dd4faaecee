/* Has a signal delivered again, off the signal stack. */
#include "monitor/crash/signal_redelivery.h"

#include "base/arch/stack.h"
#include "fault/event.h"
#include "process/memory.h"
#include "process/signals.h"

/* Each is taken for a few microseconds, and then touched by that thread alone. */
static struct detour {
    int tid;
    stack_t stack;
} detours[64];

static struct detour *claim(int tid)
{
    for (struct detour *detour = detours; detour < detours + SWI_COUNT_OF(detours); detour++) {
        int nobody = 0;
        if (__atomic_compare_exchange_n(&detour->tid, &nobody, tid, false, __ATOMIC_ACQUIRE,
                                        __ATOMIC_RELAXED))
            return detour;
    }
    return NULL;
}

static bool lies_on(const stack_t *stack, uint64_t address)
{
    return address - (uintptr_t)stack->ss_sp < stack->ss_size;
}

/* Where the interrupted code's stack is free, or 0 if the signal is to stay where it is. */
static uint64_t free_top(const siginfo_t *info, const ucontext_t *context)
{
    struct swi_regs regs;
    char byte;
    swi_regs_from_ucontext(&regs, context);
    uint64_t sp = regs.value[SWI_REG_SP];
    bool overflow = info->si_signo == SIGSEGV && swi_is_overflow((uintptr_t)info->si_addr, sp);
    if (!lies_on(&context->uc_stack, (uintptr_t)context) || lies_on(&context->uc_stack, sp) ||
        overflow || sigismember(&context->uc_sigmask, info->si_signo) || !swi_peek(sp, &byte, 1))
        return 0;
    return (sp - SWI_RED_ZONE_BYTES) & ~UINT64_C(15);
}

static void disable_signal_stack(void *unused)
{
    (void)unused;
    swi_sys(SYS_sigaltstack, &(stack_t){.ss_flags = SS_DISABLE}, 0);
}

bool swi_detour_begin(const siginfo_t *info, ucontext_t *context)
{
    uint64_t top = free_top(info, context);
    struct detour *detour = top ? claim(swi_gettid()) : NULL;
    if (!detour)
        return false;
    uint64_t mask = swi_mask_signals(SIG_SETMASK, UINT64_MAX);
    if (swi_sys(SYS_rt_tgsigqueueinfo, swi_getpid(), swi_gettid(), info->si_signo, info) < 0) {
        __atomic_store_n(&detour->tid, 0, __ATOMIC_RELEASE);
        swi_mask_signals(SIG_SETMASK, mask);
        return false;
    }
    detour->stack = context->uc_stack;
    /* The kernel refuses this to a thread that is on that stack, some even in sigreturn. */
    swi_call_on_stack(NULL, disable_signal_stack, (void *)top);
    context->uc_stack = (stack_t){.ss_flags = SS_DISABLE};
    return true;
}

void swi_detours_reset_after_fork(void)
{
    for (struct detour *detour = detours; detour < detours + SWI_COUNT_OF(detours); detour++)
        if (detour->tid)
            detour->tid = 0;
}

bool swi_detour_end(ucontext_t *context)
{
    int tid = context->uc_stack.ss_size ? 0 : swi_gettid();
    for (struct detour *detour = detours; tid && detour < detours + SWI_COUNT_OF(detours);
         detour++) {
        if (__atomic_load_n(&detour->tid, __ATOMIC_RELAXED) != tid)
            continue;
        context->uc_stack = detour->stack;
        swi_sys(SYS_sigaltstack, &detour->stack, 0);
        __atomic_store_n(&detour->tid, 0, __ATOMIC_RELEASE);
        return true;
    }
    return false;
}
