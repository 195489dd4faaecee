/* Stands in for the calls that set a signal's action. The program's handlers for fatal signals go
 * behind ours, while it sees only its own. libc's calls of its own sigaction do not come here, so
 * each older interface needs a stand-in too. */
#include "tools/preload/preload.h"

#include "process/signals.h"

#include <stackwatch/stackwatch.h>

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

/* Not every libc declares these. __sysv_signal is what signal() means in strict C. */
// NOLINTBEGIN(readability-redundant-declaration)
extern __typeof__(signal) __sysv_signal, sysv_signal, bsd_signal, ssignal;
extern __typeof__(sigaction) __sigaction;
// NOLINTEND(readability-redundant-declaration)

SWI_NEXT(sigaction)
SWI_NEXT(signal)
SWI_NEXT(__sysv_signal)
SWI_NEXT(sigset)
SWI_NEXT(sigignore)
SWI_NEXT(siginterrupt)

/* The signals of ours for which siginterrupt() has told signal() not to restart system calls. */
static uint64_t interrupting;

static bool is_shared_with_us(int number)
{
    return number == SIGURG || sw_monitor_sigaction(number, NULL, &(struct sigaction){0}) == 0;
}

/* libc's headers give the parameters reserved names. */
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

SWI_EXPORT int sigaction(int number, const struct sigaction *action, struct sigaction *old)
{
    if (number == SIGURG)
        return swi_preload_sigurg_action(action, old, next_sigaction());
    return sw_monitor_sigaction(number, action, old) == 0 ? 0
                                                          : next_sigaction()(number, action, old);
}

SWI_EXPORT int __sigaction(int number, const struct sigaction *action, struct sigaction *old)
{
    return sigaction(number, action, old);
}

static sighandler_t set_handler(int number, sighandler_t handler, unsigned flags,
                                __typeof__(signal) *otherwise)
{
    struct sigaction action = {.sa_handler = handler, .sa_flags = (int)flags};
    if (handler != SIG_ERR && number == SIGURG &&
        swi_preload_sigurg_action(&action, &action, next_sigaction()) == 0)
        return action.sa_handler;
    if (handler != SIG_ERR && sw_monitor_sigaction(number, &action, &action) == 0)
        return action.sa_handler;
    return otherwise(number, handler);
}

SWI_EXPORT sighandler_t signal(int number, sighandler_t handler)
{
    bool interrupts = number > 0 && number <= 64 &&
                      __atomic_load_n(&interrupting, __ATOMIC_RELAXED) & swi_signal_bit(number);
    return set_handler(number, handler, interrupts ? 0 : SA_RESTART, next_signal());
}

SWI_EXPORT sighandler_t bsd_signal(int number, sighandler_t handler)
{
    return signal(number, handler);
}

SWI_EXPORT sighandler_t ssignal(int number, sighandler_t handler)
{
    return signal(number, handler);
}

SWI_EXPORT sighandler_t __sysv_signal(int number, sighandler_t handler)
{
    return set_handler(number, handler, SA_RESETHAND | SA_NODEFER, next___sysv_signal());
}

SWI_EXPORT sighandler_t sysv_signal(int number, sighandler_t handler)
{
    return __sysv_signal(number, handler);
}

SWI_EXPORT sighandler_t sigset(int number, sighandler_t handler)
{
    if (handler == SIG_ERR || !is_shared_with_us(number))
        return next_sigset()(number, handler);
    const struct sigaction action = {.sa_handler = handler};
    struct sigaction old;
    bool hold = handler == SIG_HOLD;
    if (sigaction(number, hold ? NULL : &action, &old) != 0)
        return SIG_ERR;
    uint64_t bit = swi_signal_bit(number);
    return swi_mask_signals(hold ? SIG_BLOCK : SIG_UNBLOCK, bit) & bit ? SIG_HOLD : old.sa_handler;
}

SWI_EXPORT int sigignore(int number)
{
    if (!is_shared_with_us(number))
        return next_sigignore()(number);
    return sigaction(number, &(struct sigaction){.sa_handler = SIG_IGN}, NULL);
}

/* libc's is called too: it sets the flag of the action that the kernel has. */
SWI_EXPORT int siginterrupt(int number, int interrupt)
{
    struct sigaction action;
    if (is_shared_with_us(number) && sigaction(number, NULL, &action) == 0) {
        action.sa_flags = interrupt ? action.sa_flags & ~SA_RESTART : action.sa_flags | SA_RESTART;
        sigaction(number, &action, NULL);
        if (interrupt)
            __atomic_fetch_or(&interrupting, swi_signal_bit(number), __ATOMIC_RELAXED);
        else
            __atomic_fetch_and(&interrupting, ~swi_signal_bit(number), __ATOMIC_RELAXED);
    }
    return next_siginterrupt()(number, interrupt);
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
