/* Stands in for the calls that install a seccomp filter. The program wrote it for its own system
 * calls, not ours, so stackwatch either starts again under it or leaves first. */
#include "tools/preload/preload.h"

#include "process/signals.h"
#include "tools/preload/signal_stack.h"

#include <linux/seccomp.h>
#include <sched.h>
#include <stackwatch/stackwatch.h>
#include <stdarg.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SYS_CLONE3 = 435, SYS_UNKNOWN = 1000, FLAG_NEW_LISTENER = 8, ARGUMENTS = 6 };

/* Exits with 0 if the filter is invalid, or lets through what it does not name and threads. */
static void try_filter(long filter)
{
    swi_sys(SYS_prctl, PR_SET_DUMPABLE, 0);
    bool lenient = swi_sys(SYS_prctl, PR_SET_SECCOMP, SECCOMP_MODE_FILTER, filter) < 0 ||
                   swi_sys(SYS_UNKNOWN) == -ENOSYS;
    /* Both are invalid as they stand. */
    swi_sys(SYS_CLONE3);
    swi_sys(SYS_clone, CLONE_THREAD);
    swi_sys(SYS_exit_group, !lenient);
    __builtin_trap();
}

/* In a throwaway child, which has no exit signal and runs none of the program's handlers. */
static bool is_lenient(long filter)
{
    int status = -1;
    uint64_t mask = swi_mask_signals(SIG_SETMASK, UINT64_MAX);
    long child = swi_sys(SYS_clone, 0);
    if (child == 0)
        try_filter(filter);
    if (child > 0)
        swi_sys(SYS_wait4, child, &status, __WALL);
    swi_mask_signals(SIG_SETMASK, mask);
    return status == 0;
}

/* Returns whether to resume once the filter is in. `filter` is 0 if there is no living with it. */
static bool make_way(long filter)
{
    if (!swi_preload_is_running() || sw_suspend() != 1)
        return false;
    if (filter && is_lenient(filter))
        return true;
    swi_preload_leave("the program's seccomp filter allows only its own system calls");
    return false;
}

static bool make_way_for(long number, const long *arguments)
{
    if (swi_preload_needs_one_thread(number, arguments[0], arguments[1]))
        return sw_suspend() == 1;
    if (number == SYS_prctl && (int)arguments[0] == PR_SET_SECCOMP) {
        if (arguments[1] == SECCOMP_MODE_STRICT)
            return make_way(0);
        return arguments[1] == SECCOMP_MODE_FILTER && arguments[2] && make_way(arguments[2]);
    }
    if (number != SYS_seccomp)
        return false;
    /* Calls that must fail are how programs ask what the kernel supports. */
    if ((int)arguments[0] == SECCOMP_SET_MODE_STRICT)
        return !(int)arguments[1] && make_way(0);
    /* Our threads could wait for a listener that has yet to be handed its descriptor. */
    return (int)arguments[0] == SECCOMP_SET_MODE_FILTER && arguments[2] &&
           make_way(arguments[1] & FLAG_NEW_LISTENER ? 0 : arguments[2]);
}

/* Those of another preloaded library, or NULL. libc's are not used: allocators call these before
 * dlsym can work, and a wait inside libc's syscall() would pass for one of its locks. */
static long (*other_syscall)(long number, ...);
static int (*other_prctl)(int option, ...);

static void *unless_libcs(const char *name)
{
    void *next = dlsym(RTLD_NEXT, name);
    /* Nobody interposes this name, and unlike errno's it was never in libpthread. */
    void *in_libc = dlsym(RTLD_NEXT, "__ctype_b_loc");
    return in_libc && !swi_preload_in_one_module(next, in_libc) ? next : NULL;
}

__attribute__((constructor(101))) static void find_others(void)
{
    other_syscall = (__typeof__(other_syscall))unless_libcs("syscall");
    other_prctl = (__typeof__(other_prctl))unless_libcs("prctl");
}

__attribute__((always_inline)) static inline long call(long number, const long *a)
{
    if (number == SYS_prctl && other_prctl)
        return other_prctl((int)a[0], a[1], a[2], a[3], a[4]);
    if (other_syscall)
        return other_syscall(number, a[0], a[1], a[2], a[3], a[4], a[5]);
    long result = swi_sys(number, a[0], a[1], a[2], a[3], a[4], a[5]);
    if (result >= 0 || result < -4095)
        return result;
    errno = (int)-result;
    return -1;
}

__attribute__((always_inline)) static inline long stand_in(long number, const long *arguments)
{
    if (number == SYS_sigaltstack)
        return swi_preload_sigaltstack((const stack_t *)arguments[0], (stack_t *)arguments[1]);
    if (number == SYS_execve || number == SYS_execveat || number == SYS_exit_group)
        sw_flush();
    if (number == SYS_prctl && (int)arguments[0] == PR_SET_DUMPABLE && !arguments[1])
        swi_preload_catch_up();
    bool resume = make_way_for(number, arguments);
    long result = call(number, arguments);
    if (resume)
        sw_resume();
    return result;
}

/* As in libc, these read all the arguments that there could be. */
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name,clang-analyzer-valist.*)

SWI_EXPORT __attribute__((no_sanitize("address"))) long syscall(long number, ...)
{
    long arguments[ARGUMENTS];
    va_list list;
    va_start(list, number);
    for (size_t i = 0; i < ARGUMENTS; i++)
        arguments[i] = va_arg(list, long);
    va_end(list);
    return stand_in(number, arguments);
}

SWI_EXPORT int prctl(int option, ...)
{
    long arguments[ARGUMENTS] = {option};
    va_list list;
    va_start(list, option);
    for (size_t i = 1; i < ARGUMENTS - 1; i++)
        arguments[i] = va_arg(list, long);
    va_end(list);
    return (int)stand_in(SYS_prctl, arguments);
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name,clang-analyzer-valist.*)
