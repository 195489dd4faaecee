/* Living beside the host's signal handlers and masks. Signal-safe. */
#ifndef SWI_PROCESS_SIGNALS_H
#define SWI_PROCESS_SIGNALS_H

#include "base/sys.h"
#include "process/seccomp_probe.h"

#include <signal.h>
#include <time.h>

/* Whether the action is a function, not SIG_DFL or SIG_IGN. */
static inline bool swi_is_handler(const struct sigaction *action)
{
    return action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN;
}

/* The part of a set that the kernel has. Some callers pass no more. */
static inline uint64_t swi_signal_bits(const sigset_t *set)
{
    uint64_t bits;
    memcpy(&bits, set, sizeof bits);
    return bits;
}

/* The stack pointer of the code that a signal has interrupted. */
static inline uint64_t swi_interrupted_sp(const void *ucontext)
{
    struct swi_regs regs;
    swi_regs_from_ucontext(&regs, ucontext);
    return regs.value[SWI_REG_SP];
}

/* A signal's handler as the kernel has it, whatever stands in for libc's sigaction. The kernel's
 * struct starts with it on every architecture that we support. */
static inline uintptr_t swi_handler_of(int number)
{
    uintptr_t action[4] = {(uintptr_t)SIG_ERR};
    swi_sys(SYS_rt_sigaction, number, 0, action, sizeof(uint64_t));
    return action[0];
}

/* Calls the action's function, if it has one, in the form that it asked for. */
static inline void swi_call_handler(const struct sigaction *action, int number, siginfo_t *info,
                                    void *ucontext)
{
    if (!swi_is_handler(action))
        return;
    if (action->sa_flags & SA_SIGINFO)
        action->sa_sigaction(number, info, ucontext);
    else
        action->sa_handler(number);
}

/* Makes a timer, not yet set, that sends a signal with this value to one thread of ours.
 * Returns its id or a negative errno. */
static inline int swi_thread_timer_create(clockid_t clock, int tid, int number, void *value)
{
    /* The kernel's struct sigevent: libcs name its last field differently. */
    const int to_thread = 4;
    struct {
        void *value;
        int signal, notify, tid, padding[11];
    } event = {value, number, to_thread, tid, {0}};
    int id = 0;
    long result = swi_call_is_safe(SWI_CALL_TIMER_CREATE)
                      ? swi_sys(SYS_timer_create, clock, &event, &id)
                      : -EPERM;
    return result < 0 ? (int)result : id;
}

/* Signal masks as the kernel and /proc have them. */
static inline uint64_t swi_signal_bit(int number)
{
    return UINT64_C(1) << (number - 1);
}

/* Changes the calling thread's mask and returns the old one. */
static inline uint64_t swi_mask_signals(int how, uint64_t mask)
{
    uint64_t old = 0;
    swi_sys(SYS_rt_sigprocmask, how, &mask, &old, sizeof mask);
    return old;
}

/* Those that wait for the calling thread or the process, and that it blocks. */
static inline uint64_t swi_pending_signals(void)
{
    uint64_t pending = 0;
    swi_sys(SYS_rt_sigpending, &pending, sizeof pending);
    return pending;
}

/* Takes away the blocked signals that a failed write of ours has raised since `pending` was read.
 */
static inline void swi_drop_write_signals(uint64_t pending)
{
    uint64_t ours = (swi_signal_bit(SIGPIPE) | swi_signal_bit(SIGXFSZ)) & ~pending;
    while (swi_sys(SYS_rt_sigtimedwait, &ours, 0, &(struct timespec){0}, sizeof ours) > 0) {
    }
}

#endif
