/* Keeps crashes loggable on the threads that glibc starts for SIGEV_THREAD, which do not come
 * through pthread_create. Before 2.34 these calls are in librt, which may be out of our reach. */
#include "tools/preload/preload.h"

#include "process/signals.h"

#include <mqueue.h>
#include <stackwatch/stackwatch.h>
#include <time.h>

#if defined(__GLIBC__) && __GLIBC__ * 100 + __GLIBC_MINOR__ >= 234

SWI_NEXT(timer_create)
SWI_NEXT(mq_notify)

typedef void notify_function(union sigval value);

/* Each of the program's functions gets a stand-in for good. A record for each timer would have to
 * outlive timer_delete(), by a time that nothing tells. */
static notify_function *functions[16];

/* A timer's thread blocks every signal, so a fault there kills with no handler run. Unblocking the
 * signal changes nothing for a program that has no handler for it. */
static __attribute__((noinline)) void protect(void)
{
    static const int faults[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP};
    if (!swi_preload_is_running())
        return;
    sw_thread_protect();
    uint64_t unhandled = 0;
    for (size_t i = 0; i < SWI_COUNT_OF(faults); i++) {
        struct sigaction action;
        if (sw_monitor_sigaction(faults[i], NULL, &action) == 0 && action.sa_handler == SIG_DFL)
            unhandled |= swi_signal_bit(faults[i]);
    }
    swi_mask_signals(SIG_UNBLOCK, unhandled);
}

// clang-format off
#define EACH_STAND_IN(X) \
    X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(10) X(11) X(12) X(13) X(14) X(15)
// clang-format on
#define DEFINE_STAND_IN(i)                                                                         \
    static void notify_##i(union sigval value)                                                     \
    {                                                                                              \
        protect();                                                                                 \
        __atomic_load_n(&functions[i], __ATOMIC_RELAXED)(value);                                   \
    }
#define NAME_STAND_IN(i) notify_##i,

EACH_STAND_IN(DEFINE_STAND_IN)

/* The function itself once all stand-ins are taken. */
static notify_function *stand_in_for(notify_function *function)
{
    static notify_function *const stand_ins[] = {EACH_STAND_IN(NAME_STAND_IN)};
    for (size_t i = 0; function && i < SWI_COUNT_OF(functions); i++) {
        notify_function *holder = NULL;
        if (__atomic_compare_exchange_n(&functions[i], &holder, function, false, __ATOMIC_RELAXED,
                                        __ATOMIC_RELAXED) ||
            holder == function)
            return stand_ins[i];
    }
    return function;
}

static struct sigevent *protected_event(const struct sigevent *event, struct sigevent *copy)
{
    if (!event || event->sigev_notify != SIGEV_THREAD)
        return (struct sigevent *)event;
    *copy = *event;
    copy->sigev_notify_function = stand_in_for(event->sigev_notify_function);
    return copy;
}

/* Before 2.36, dlsym may give the oldest version, whose timer_t is another type. */
static __typeof__(timer_create) *current_timer_create(void)
{
    void *next = (void *)next_timer_create();
    void *current = dlvsym(RTLD_NEXT, "timer_create", "GLIBC_2.34");
    bool both_libcs = swi_preload_in_one_module(next, current);
    return (__typeof__(timer_create) *)(both_libcs ? current : next);
}

static __typeof__(timer_create) *found_timer_create;

__attribute__((constructor(102))) static void find_current_timer_create(void)
{
    found_timer_create = current_timer_create();
}

/* libc's headers give the parameters reserved names. */
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

SWI_EXPORT int timer_create(clockid_t clock, struct sigevent *event, timer_t *timer)
{
    struct sigevent copy;
    __typeof__(timer_create) *next =
        found_timer_create ? found_timer_create : current_timer_create();
    return next(clock, protected_event(event, &copy), timer);
}

SWI_EXPORT int mq_notify(mqd_t queue, const struct sigevent *event)
{
    struct sigevent copy;
    return next_mq_notify()(queue, protected_event(event, &copy));
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)

#endif
