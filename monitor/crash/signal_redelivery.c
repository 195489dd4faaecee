/* Has a signal delivered again, off the signal stack. */
#include "monitor/crash/signal_redelivery.h"

#include "fault/analysis/crash_cause.h"

#include "base/arch/stack.h"
#include "fault/event.h"
#include "process/memory.h"
#include "process/signals.h"

/* Each is taken for a few microseconds, and then touched by that thread alone. */
static struct redelivery {
    int tid;
    stack_t stack;
} redeliveries[64];

static struct redelivery *claim(int tid)
{
    for (struct redelivery *redelivery = redeliveries;
         redelivery < redeliveries + SWI_COUNT_OF(redeliveries); redelivery++) {
        int nobody = 0;
        if (__atomic_compare_exchange_n(&redelivery->tid, &nobody, tid, false, __ATOMIC_ACQUIRE,
                                        __ATOMIC_RELAXED))
            return redelivery;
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
    char byte;
    uint64_t sp = swi_interrupted_sp(context);
    bool overflow = info->si_signo == SIGSEGV && swi_is_overflow((uintptr_t)info->si_addr, sp);
    if (!lies_on(&context->uc_stack, (uintptr_t)context) || lies_on(&context->uc_stack, sp) ||
        overflow || sigismember(&context->uc_sigmask, info->si_signo) ||
        !swi_read_own_memory(sp, &byte, 1))
        return 0;
    return (sp - SWI_RED_ZONE_BYTES) & ~UINT64_C(15);
}

static void disable_signal_stack(void *unused)
{
    (void)unused;
    swi_sys(SYS_sigaltstack, &(stack_t){.ss_flags = SS_DISABLE}, 0);
}

bool swi_redelivery_begin(const siginfo_t *info, ucontext_t *context)
{
    uint64_t top = free_top(info, context);
    struct redelivery *redelivery = top ? claim(swi_gettid()) : NULL;
    if (!redelivery)
        return false;
    uint64_t mask = swi_mask_signals(SIG_SETMASK, UINT64_MAX);
    if (swi_sys(SYS_rt_tgsigqueueinfo, swi_getpid(), swi_gettid(), info->si_signo, info) < 0) {
        __atomic_store_n(&redelivery->tid, 0, __ATOMIC_RELEASE);
        swi_mask_signals(SIG_SETMASK, mask);
        return false;
    }
    redelivery->stack = context->uc_stack;
    /* The kernel refuses this to a thread that is on that stack, some even in sigreturn. */
    swi_call_on_stack(NULL, disable_signal_stack, (void *)top);
    context->uc_stack = (stack_t){.ss_flags = SS_DISABLE};
    return true;
}

void swi_redelivery_reset_after_fork(void)
{
    for (struct redelivery *redelivery = redeliveries;
         redelivery < redeliveries + SWI_COUNT_OF(redeliveries); redelivery++)
        if (redelivery->tid)
            redelivery->tid = 0;
}

bool swi_redelivery_end(ucontext_t *context)
{
    int tid = context->uc_stack.ss_size ? 0 : swi_gettid();
    for (struct redelivery *redelivery = redeliveries;
         tid && redelivery < redeliveries + SWI_COUNT_OF(redeliveries); redelivery++) {
        if (__atomic_load_n(&redelivery->tid, __ATOMIC_RELAXED) != tid)
            continue;
        context->uc_stack = redelivery->stack;
        swi_sys(SYS_sigaltstack, &redelivery->stack, 0);
        __atomic_store_n(&redelivery->tid, 0, __ATOMIC_RELEASE);
        return true;
    }
    return false;
}
