/* Keeps crashes loggable whatever the program does: each thread gets a signal stack, and its
 * handlers for fatal signals go behind ours, while it sees only its own. */
#include "tools/preload/preload.h"

#include <pthread.h>
#include <signal.h>
#include <stackwatch/stackwatch.h>

/* What signal() means in a program built as strict C. */
extern __typeof__(signal) __sysv_signal; // NOLINT(readability-redundant-declaration): not in musl
extern __typeof__(signal) sysv_signal;   // NOLINT(readability-redundant-declaration): musl has none

SWI_NEXT(pthread_create)
SWI_NEXT(sigaction)
SWI_NEXT(signal)
SWI_NEXT(__sysv_signal)

struct start {
    void *(*function)(void *);
    void *argument;
};

static __attribute__((noinline)) struct start protect(struct start *given)
{
    struct start start = *given;
    /* Our own list, not free(): that would give every thread a malloc arena. */
    __atomic_store_n(&given->function, NULL, __ATOMIC_RELEASE);
    sw_thread_protect();
    return start;
}

/* Ends in a tail call, so that an optimized build adds no frame to the program's stacks. */
static void *run_protected(void *given)
{
    struct start start = protect(given);
    return start.function(start.argument);
}

/* NULL while too many threads are starting at once. */
static struct start *claim_start(void *(*function)(void *), void *argument)
{
    static struct start starts[4096];
    for (size_t i = 0; i < SWI_COUNT_OF(starts); i++) {
        void *(*unused)(void *) = NULL;
        if (__atomic_compare_exchange_n(&starts[i].function, &unused, function, false,
                                        __ATOMIC_ACQUIRE, __ATOMIC_RELAXED)) {
            starts[i].argument = argument;
            return &starts[i];
        }
    }
    return NULL;
}

/* libc's headers give the parameters reserved names. */
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

SWI_EXPORT int pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                              void *(*function)(void *), void *argument)
{
    struct start *start = swi_preload_is_running() ? claim_start(function, argument) : NULL;
    if (!start)
        return next_pthread_create()(thread, attributes, function, argument);
    int result = next_pthread_create()(thread, attributes, run_protected, start);
    if (result != 0)
        __atomic_store_n(&start->function, NULL, __ATOMIC_RELEASE);
    return result;
}

SWI_EXPORT int sigaction(int number, const struct sigaction *action, struct sigaction *old)
{
    if (number == SIGURG)
        return swi_preload_sigurg_action(action, old, next_sigaction());
    return sw_monitor_sigaction(number, action, old) == 0 ? 0
                                                          : next_sigaction()(number, action, old);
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
    return set_handler(number, handler, SA_RESTART, next_signal());
}

SWI_EXPORT sighandler_t __sysv_signal(int number, sighandler_t handler)
{
    return set_handler(number, handler, SA_RESETHAND | SA_NODEFER, next___sysv_signal());
}

SWI_EXPORT sighandler_t sysv_signal(int number, sighandler_t handler)
{
    return __sysv_signal(number, handler);
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
