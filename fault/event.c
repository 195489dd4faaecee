/* What went wrong, and the words for signals. All signal-safe. */
#include "fault/event.h"

#include "base/arch/syscalls.h"
#include "base/clock.h"
#include "base/sys.h"

#include <signal.h>

enum { NULL_PAGE_BYTES = 4096, KERNEL_SENT = 0x80, SECCOMP_SENT = 1 };

void swi_fault_set_context(struct swi_fault_event *fault, const void *siginfo, const void *ucontext)
{
    const siginfo_t *info = siginfo;
    if (info) {
        fault->signal.number = info->si_signo;
        fault->signal.code = info->si_code;
        fault->signal.sender = info->si_code <= 0 && info->si_code != SI_TIMER ? info->si_pid : 0;
        fault->signal.syscall = info->si_syscall;
        fault->signal.address = info->si_code > 0 ? (uintptr_t)info->si_addr : 0;
    }
    if (ucontext)
        swi_regs_from_ucontext(&fault->regs, ucontext);
}

void swi_fault_add_calls(struct swi_fault_event *fault)
{
    fault->has_calls =
        fault->tid && swi_recent_get(fault->tid, swi_now() + 50 * SWI_MS, &fault->calls) == 0;
}

const char *swi_fault_prefix(enum swi_fault_kind kind)
{
    return kind == SWI_FAULT_CRASH ? "crash" : kind == SWI_FAULT_DUMP ? "dump" : "hang";
}

static const struct signal_words {
    int number;
    const char *name;
    const char *cause;
    const char *codes[8]; /* from code 1 on */
} signals[] = {
    {SIGSEGV,
     "SIGSEGV",
     "bad memory access",
     {"SEGV_MAPERR", "SEGV_ACCERR", "SEGV_BNDERR", "SEGV_PKUERR"}},
    {SIGBUS,
     "SIGBUS",
     "access past the end of a mapped file, or misaligned",
     {"BUS_ADRALN", "BUS_ADRERR", "BUS_OBJERR", "BUS_MCEERR_AR", "BUS_MCEERR_AO"}},
    {SIGILL,
     "SIGILL",
     "illegal instruction",
     {"ILL_ILLOPC", "ILL_ILLOPN", "ILL_ILLADR", "ILL_ILLTRP", "ILL_PRVOPC", "ILL_PRVREG",
      "ILL_COPROC", "ILL_BADSTK"}},
    {SIGFPE,
     "SIGFPE",
     "arithmetic error",
     {"FPE_INTDIV", "FPE_INTOVF", "FPE_FLTDIV", "FPE_FLTOVF", "FPE_FLTUND", "FPE_FLTRES",
      "FPE_FLTINV", "FPE_FLTSUB"}},
    {SIGABRT, "SIGABRT", "abort", {0}},
    {SIGTRAP, "SIGTRAP", "trap", {"TRAP_BRKPT", "TRAP_TRACE", "TRAP_BRANCH", "TRAP_HWBKPT"}},
    {SIGSYS, "SIGSYS", "forbidden system call", {"SYS_SECCOMP"}},
    {0, "a signal", "signal", {0}},
};

static const struct signal_words *words_for(int number)
{
    const struct signal_words *words = signals;
    while (words->number && words->number != number)
        words++;
    return words;
}

const char *swi_signal_name(int number)
{
    return words_for(number)->name;
}

const char *swi_signal_code_name(int number, int code)
{
    if (code >= 1 && code <= (int)SWI_COUNT_OF(signals[0].codes))
        return words_for(number)->codes[code - 1];
    return code == SI_USER       ? "SI_USER"
           : code == SI_TKILL    ? "SI_TKILL"
           : code == SI_QUEUE    ? "SI_QUEUE"
           : code == KERNEL_SENT ? "SI_KERNEL"
                                 : NULL;
}

const char *swi_forbidden_call(const struct swi_fault_event *fault)
{
    bool refused = fault->signal.number == SIGSYS && fault->signal.code == SECCOMP_SENT;
    return refused ? swi_syscall_name(fault->signal.syscall) : NULL;
}

bool swi_fault_has_address(const struct swi_fault_event *fault)
{
    return fault->signal.code > 0 && fault->signal.code != KERNEL_SENT;
}

bool swi_is_overflow(uint64_t address, uint64_t sp)
{
    /* A frame's first store lies just below sp, or within the frame that sp has just made. */
    const uint64_t below = 4096;
    const uint64_t above = 64 << 10;
    return address - (sp - below) < below + above;
}

static const char *segv_cause(const struct swi_fault_event *fault)
{
    uint64_t address = fault->signal.address;
    bool has_regs = fault->regs.known != 0;
    if (has_regs && address == fault->regs.value[SWI_REG_PC])
        return address < NULL_PAGE_BYTES ? "call through a null pointer" : "jump to a bad address";
    if (address < NULL_PAGE_BYTES)
        return "null pointer dereference";
    if (has_regs && swi_is_overflow(address, fault->regs.value[SWI_REG_SP]))
        return "stack overflow";
    return fault->signal.code == SEGV_ACCERR ? "access to protected memory" : "bad memory access";
}

const char *swi_crash_cause(const struct swi_fault_event *fault)
{
    int number = fault->signal.number;
    if (fault->signal.code == SI_TIMER)
        return "sent by a timer";
    if (fault->signal.code <= 0 && fault->signal.sender != swi_getpid())
        return "sent by another process";
    if (fault->signal.code <= 0 && number != SIGABRT)
        return "raised by the program";
    if (number == SIGSEGV && swi_fault_has_address(fault))
        return segv_cause(fault);
    if (number == SIGFPE && fault->signal.code == FPE_INTDIV)
        return "integer division by zero";
    return words_for(number)->cause;
}
