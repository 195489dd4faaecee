/* Keeps the CPU timers' signal from the program, which may want SIGURG for itself, or take every
 * signal that is pending. */
#include "tools/preload/preload.h"

#include "process/signals.h"

#include <stackwatch/stackwatch.h>
#include <sys/signalfd.h>

SWI_NEXT(signalfd)
SWI_NEXT(sigpending)
SWI_NEXT(sigsuspend)
SWI_NEXT(sigtimedwait)
SWI_NEXT(sigwait)
SWI_NEXT(sigwaitinfo)

static bool released;
static sighandler_t timers_handler;
static struct sigaction displaced; /* what the program had when that was installed */
static struct sigaction guarded;   /* the program's action, while guard() stands in for it */

SWI_NEXT(sigaction)

/* Other threads may still have SIGURG open against the program's wish: see signal_masks.c. */
static void guard(int number, siginfo_t *info, void *context)
{
    if (!swi_preload_pass_on_sigurg(info, context))
        swi_call_handler(&guarded, number, info, context);
}

static int set_action(const struct sigaction *action, struct sigaction *old, bool needs_guard,
                      __typeof__(sigaction) *next)
{
    struct sigaction previous = guarded;
    struct sigaction ours = {0};
    if (needs_guard) {
        ours = guarded = *action;
        ours.sa_sigaction = guard;
        ours.sa_flags |= SA_SIGINFO | (swi_is_handler(action) ? 0 : SA_RESTART | SA_ONSTACK);
    }
    int result = next(SIGURG, needs_guard ? &ours : action, old);
    if (result == 0 && old->sa_sigaction == guard)
        *old = previous;
    return result;
}

/* False for the library's own thread. */
static bool release(void)
{
    if (sw_release_sigurg() == -EDEADLK)
        return false;
    __atomic_store_n(&released, true, __ATOMIC_RELAXED);
    swi_preload_open_masks(false);
    swi_preload_close_mask();
    return true;
}

/* For a program that takes SIGURG with no handler. An open thread would discard it. */
static bool release_for_waiting(void)
{
    struct sigaction current;
    if (!release())
        return false;
    if (swi_preload_has_opened_masks() && next_sigaction()(SIGURG, NULL, &current) == 0 &&
        current.sa_handler == SIG_DFL)
        set_action(&current, &(struct sigaction){0}, true, next_sigaction());
    return true;
}

int swi_preload_sigurg_action(const struct sigaction *action, struct sigaction *old,
                              __typeof__(sigaction) *next)
{
    bool for_timers = action && swi_is_handler(action) && !release();
    if (for_timers)
        __atomic_store_n(&timers_handler, action->sa_handler, __ATOMIC_RELAXED);
    struct sigaction before = {0};
    bool needs_guard =
        action && swi_is_handler(action) && !for_timers && swi_preload_has_opened_masks();
    if (set_action(action, &before, needs_guard, next) != 0)
        return -1;
    if (for_timers)
        displaced = before;
    else if (swi_is_handler(&before) &&
             before.sa_handler == __atomic_load_n(&timers_handler, __ATOMIC_RELAXED))
        before = displaced;
    if (old)
        *old = before;
    return 0;
}

const sigset_t *swi_preload_wait_mask(const sigset_t *mask, sigset_t *copy)
{
    if (!mask || __atomic_load_n(&released, __ATOMIC_RELAXED))
        return mask;
    /* With no handler of the program's, it cannot tell a blocked SIGURG from an ignored one. Only
     * the kernel's 64 bits are copied, since some callers pass no more. */
    sigemptyset(copy);
    memcpy(copy, mask, sizeof(uint64_t));
    sigaddset(copy, SIGURG);
    return copy;
}

static const sigset_t *about_to_take(const sigset_t *set)
{
    if (set && !__atomic_load_n(&released, __ATOMIC_RELAXED) && sigismember(set, SIGURG))
        release_for_waiting();
    return set;
}

/* libc's headers give the parameters reserved names. */
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

SWI_EXPORT int signalfd(int fd, const sigset_t *set, int flags)
{
    return next_signalfd()(fd, about_to_take(set), flags);
}

SWI_EXPORT int sigwait(const sigset_t *set, int *number)
{
    int error = next_sigwait()(about_to_take(set), number);
    if (!error)
        swi_preload_took_signal(*number);
    return error;
}

SWI_EXPORT int sigwaitinfo(const sigset_t *set, siginfo_t *info)
{
    return swi_preload_took_signal(next_sigwaitinfo()(about_to_take(set), info));
}

SWI_EXPORT int sigtimedwait(const sigset_t *set, siginfo_t *info, const struct timespec *time)
{
    return swi_preload_took_signal(next_sigtimedwait()(about_to_take(set), info, time));
}

SWI_EXPORT int sigpending(sigset_t *set)
{
    int result = next_sigpending()(set);
    return result == 0 && sigismember(set, SIGURG) && release_for_waiting() ? next_sigpending()(set)
                                                                            : result;
}

SWI_EXPORT int sigsuspend(const sigset_t *mask)
{
    sigset_t copy;
    return next_sigsuspend()(swi_preload_wait_mask(mask, &copy));
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
