/* Keeps the fault that a handler of the program's is working on. */
#include "monitor/crash/pending_fault.h"

#include "base/lock.h"
#include "process/memory.h"
#include "process/signals.h"

#include <ucontext.h>

enum { ENDLESS_REPEATS = 3, HANDLER_BYTES_MAX = 64 << 10 };

static struct {
    struct swi_lock lock; /* only ever tried: runtimes fault on many threads at once */
    int tid;
    uint64_t at_ns;
    siginfo_t info;
    struct swi_regs regs;
    uintptr_t frame; /* where the kernel put `info`; the program's handler runs below it */
    unsigned repeats;
} pending;

void swi_pending_fault_clear(void)
{
    if (!swi_lock_until(&pending.lock, 0))
        return;
    if (pending.tid == swi_gettid())
        pending.tid = 0;
    swi_unlock(&pending.lock);
}

static bool frame_is_whole(void)
{
    siginfo_t there;
    return swi_memory_read(&swi_own_memory, pending.frame, &there, sizeof there) &&
           there.si_signo == pending.info.si_signo && there.si_code == pending.info.si_code &&
           there.si_addr == pending.info.si_addr;
}

/* A handler that has left by longjmp has told nobody. One that still runs has its signal's frame
 * whole above it, and either the signal blocked or the signal stack in use. */
static bool is_in_handler(uint64_t sp, uint64_t mask)
{
    if (pending.tid != swi_gettid() || sp >= pending.frame || !frame_is_whole())
        return false;
    stack_t stack = {0};
    swi_sys(SYS_sigaltstack, 0, &stack);
    return mask & swi_signal_bit(pending.info.si_signo) ||
           sp - (uintptr_t)stack.ss_sp < stack.ss_size;
}

static uint64_t mask_of(const ucontext_t *context)
{
    return context ? swi_signal_bits(&context->uc_sigmask) : 0;
}

bool swi_is_own_sigabrt(const siginfo_t *info)
{
    return info->si_signo == SIGABRT && info->si_code == SI_TKILL && info->si_pid == swi_getpid();
}

static void keep(const siginfo_t *info, uintptr_t frame, const struct swi_regs *regs)
{
    pending.tid = swi_gettid();
    pending.at_ns = swi_now();
    pending.info = *info;
    pending.frame = frame;
    pending.regs = *regs;
}

/* By the kernel, for a fault, or by abort(). */
static bool is_own_crash(const siginfo_t *info)
{
    return info->si_code > 0 || swi_is_own_sigabrt(info);
}

/* Whether the instruction that faulted last has done so again, in the handler for that fault. */
static bool repeats_in_handler(const struct swi_regs *regs)
{
    return pending.tid == swi_gettid() &&
           regs->value[SWI_REG_PC] == pending.regs.value[SWI_REG_PC] &&
           regs->value[SWI_REG_SP] < pending.frame &&
           regs->value[SWI_REG_SP] != pending.regs.value[SWI_REG_SP] &&
           pending.frame - regs->value[SWI_REG_SP] < HANDLER_BYTES_MAX && frame_is_whole();
}

bool swi_pending_fault_set(const siginfo_t *info, const void *context)
{
    bool is_from_outside =
        info->si_code <= 0 && info->si_code != SI_TIMER && info->si_pid != swi_getpid();
    if ((!is_own_crash(info) && !is_from_outside) || !swi_lock_until(&pending.lock, 0))
        return false;
    struct swi_regs regs;
    swi_regs_from_ucontext(&regs, context);
    pending.repeats =
        info->si_code > 0 && (uintptr_t)info < pending.frame && repeats_in_handler(&regs)
            ? pending.repeats + 1
            : 0;
    bool is_endless = pending.repeats == ENDLESS_REPEATS;
    /* An abort() in the handler for an earlier fault is only that handler's way to give up. */
    if (info->si_code > 0 || !is_in_handler(regs.value[SWI_REG_SP], mask_of(context)))
        keep(info, (uintptr_t)info, &regs);
    swi_unlock(&pending.lock);
    return is_endless;
}

bool swi_pending_fault_replace(const siginfo_t *info, const struct swi_regs *regs)
{
    if (!is_own_crash(info) || !swi_lock_until(&pending.lock, swi_now() + 10 * SWI_MS))
        return false;
    keep(info, 0, regs);
    swi_unlock(&pending.lock);
    return true;
}

void swi_pending_fault_reset_after_fork(void)
{
    pending.lock = (struct swi_lock){0};
    pending.tid = 0;
}

/* Never for a pending abort(): a second one soon after is a crash of its own. */
static bool was_just_raised(int number)
{
    return pending.tid && !swi_is_own_sigabrt(&pending.info) && pending.info.si_signo == number &&
           (swi_now() - pending.at_ns < SWI_SAME_CRASH || frame_is_whole()) &&
           swi_sys(SYS_tgkill, swi_getpid(), pending.tid, 0) == 0;
}

int swi_pending_fault_thread(int number, bool only_faults)
{
    if (!swi_lock_until(&pending.lock, 0))
        return 0;
    int tid =
        was_just_raised(number) && (!only_faults || pending.info.si_code > 0) ? pending.tid : 0;
    swi_unlock(&pending.lock);
    return tid;
}

bool swi_handled_fault(siginfo_t *info)
{
    if (!swi_lock_until(&pending.lock, 0))
        return false;
    bool handling =
        is_own_crash(&pending.info) &&
        is_in_handler((uintptr_t)__builtin_frame_address(0), swi_mask_signals(SIG_BLOCK, 0));
    *info = pending.info;
    swi_unlock(&pending.lock);
    return handling;
}

void swi_pending_fault_restore(struct swi_fault_event *fault, const ucontext_t *context)
{
    uint64_t mask = mask_of(context);
    bool raised = fault->signal.sender == swi_getpid() || fault->signal.code == SI_TIMER;
    if (!swi_lock_until(&pending.lock, swi_now() + 10 * SWI_MS))
        return;
    if (!context || (raised && (was_just_raised(fault->signal.number) ||
                                is_in_handler(fault->regs.value[SWI_REG_SP], mask)))) {
        swi_fault_set_context(fault, &pending.info, NULL);
        fault->tid = pending.tid;
        fault->regs = pending.regs;
    }
    swi_unlock(&pending.lock);
}
