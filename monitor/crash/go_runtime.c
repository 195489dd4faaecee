/* Knows Go's signal handler, and the faults that it does not survive. */
#include "monitor/crash/go_runtime.h"

#include "base/arch/arch.h"
#include "base/lock.h"
#include "monitor/crash/pending_fault.h"
#include "process/memory.h"
#include "process/signals.h"

#include <pthread.h>
#include <sys/auxv.h>

enum { PANIC_FRAMES_MAX = 16 };

static struct {
    struct swi_lock lock; /* only ever tried */
    size_t count;
    struct panic {
        siginfo_t info;
        struct swi_regs regs;
    } latest[4];
} panics;

/* Go installs one function for all its signals, with these flags and every signal blocked. As a
 * library it takes only the faults and SIGPIPE. */
bool swi_is_go_handler(enum swi_layer layer, const struct swi_action *action)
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
    uint64_t sp = swi_interrupted_sp(context);
    return (uintptr_t)pthread_self() - sp < largest_stack ||
           getauxval(AT_RANDOM) - sp < largest_stack;
}

bool swi_is_fatal_to_go(const siginfo_t *info, const ucontext_t *context)
{
    /* Go passes a fault in C code on to the handler that it has replaced, which may recover. */
    return (info->si_code > 0 || swi_is_own_sigabrt(info)) &&
           !swi_handler_replaced_another(info->si_signo) && is_on_thread_stack(context);
}

void swi_go_panic_begins(const siginfo_t *info, const ucontext_t *context)
{
    if (!swi_lock_until(&panics.lock, 0))
        return;
    struct panic *panic = &panics.latest[panics.count++ % SWI_COUNT_OF(panics.latest)];
    panic->info = *info;
    swi_regs_from_ucontext(&panic->regs, context);
    swi_unlock(&panics.lock);
}

static struct panic *latest_at(uint64_t pc)
{
    const size_t kept = SWI_COUNT_OF(panics.latest);
    for (size_t age = 1; age <= SWI_MIN(panics.count, kept); age++)
        if (panics.latest[(panics.count - age) % kept].regs.value[SWI_REG_PC] == pc)
            return &panics.latest[(panics.count - age) % kept];
    return NULL;
}

/* Go keeps frame pointers, and makes the faulting instruction look like the panic's caller. The
 * goroutine may since have moved to another thread, and its stack to another address. */
static struct panic *find_on_stack(uint64_t fp)
{
    struct {
        uint64_t fp;
        uint64_t pc;
    } caller = {.fp = fp};
    for (int i = 0; i < PANIC_FRAMES_MAX &&
                    swi_memory_read(&swi_own_memory, caller.fp, &caller, sizeof caller);
         i++) {
        struct panic *panic = latest_at(caller.pc);
        if (!panic)
            continue;
        panic->regs.value[SWI_REG_SP] += caller.fp - panic->regs.value[SWI_REG_FP];
        panic->regs.value[SWI_REG_FP] = caller.fp;
        return panic;
    }
    return NULL;
}

bool swi_resume_go_panic(const ucontext_t *context, siginfo_t *info)
{
    struct swi_regs regs;
    swi_regs_from_ucontext(&regs, context);
    if (!swi_lock_until(&panics.lock, 0))
        return false;
    const struct panic *panic = find_on_stack(regs.value[SWI_REG_FP]);
    bool found = panic && swi_pending_fault_replace(&panic->info, &panic->regs);
    if (found)
        *info = panic->info;
    swi_unlock(&panics.lock);
    return found;
}

void swi_go_panics_reset_after_fork(void)
{
    panics.lock = (struct swi_lock){0};
}
