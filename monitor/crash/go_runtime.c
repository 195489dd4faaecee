/* Knows Go's signal handler, and the faults that it does not survive. */
#include "monitor/crash/go_runtime.h"

#include "base/arch/arch.h"
#include "monitor/crash/pending_fault.h"
#include "process/signals.h"

#include <pthread.h>
#include <sys/auxv.h>

/* Go installs one function for all its signals, with these flags and every signal blocked. As a
 * library it takes only the faults and SIGPIPE. */
static bool is_go_handler(enum swi_layer layer, const struct swi_action *action)
{
    const unsigned flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART;
    const uint64_t some_signals = swi_fatal_signals() | swi_signal_bit(SIGHUP) | swi_signal_bit(64);
    uintptr_t handler = (uintptr_t)action->handler;
    return (action->flags & (flags | SA_NODEFER | SA_RESETHAND)) == flags &&
           (action->mask & some_signals) == some_signals &&
           swi_program_action(layer, SIGSEGV).handler == action->handler &&
           swi_program_action(layer, SIGFPE).handler == action->handler &&
           (swi_handler_of(SIGPIPE) == handler || swi_handler_of(SIGCHLD) == handler);
}

/* C code and Go's own runtime run on the thread's stack, which ends below its descriptor or, for
 * the main thread, below the auxiliary vector. Goroutines have their stacks in Go's heap. */
static bool is_on_thread_stack(const ucontext_t *context)
{
    const uint64_t largest_stack = 256 << 20;
    struct swi_regs regs;
    swi_regs_from_ucontext(&regs, context);
    return (uintptr_t)pthread_self() - regs.value[SWI_REG_SP] < largest_stack ||
           getauxval(AT_RANDOM) - regs.value[SWI_REG_SP] < largest_stack;
}

bool swi_is_fatal_to_go(enum swi_layer layer, const struct swi_action *action,
                        const siginfo_t *info, const ucontext_t *context)
{
    /* Go passes a fault in C code on to the handler that it has replaced, which may recover. */
    return (info->si_code > 0 || swi_is_own_sigabrt(info)) && is_go_handler(layer, action) &&
           !swi_handler_replaced_another(info->si_signo) && is_on_thread_stack(context);
}
