/* The names of fatal signals, and what each means. */
#include "fault/analysis/crash_cause.h"

#include <signal.h>

enum { NULL_PAGE_BYTES = 4096, KERNEL_SENT = 0x80 };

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
     "bad memory access",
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

bool swi_signal_is_fatal(int number)
{
    return words_for(number)->number != 0;
}

const char *swi_signal_code_name(const struct swi_signal *signal)
{
    int code = signal->code;
    if (code >= 1 && code <= (int)SWI_COUNT_OF(signals[0].codes))
        return words_for(signal->number)->codes[code - 1];
    return code == SI_USER       ? "SI_USER"
           : code == SI_TKILL    ? "SI_TKILL"
           : code == SI_QUEUE    ? "SI_QUEUE"
           : code == KERNEL_SENT ? "SI_KERNEL"
                                 : NULL;
}

bool swi_signal_has_address(const struct swi_signal *signal)
{
    return signal->code > 0 && signal->code != KERNEL_SENT;
}

bool swi_is_overflow(uint64_t address, uint64_t sp)
{
    /* A frame's first store lies just below sp, or within the frame that sp has just made. */
    const uint64_t below = 4096;
    const uint64_t above = 64 << 10;
    return address - (sp - below) < below + above;
}

static const char *segv_cause(const struct swi_fault_record *record)
{
    uint64_t address = record->signal.address;
    bool has_registers = record->registers.count != 0;
    enum swi_access access = record->signal.access;
    /* A return through an overwritten stack leads to such addresses too. */
    if (has_registers && address == record->pc)
        return address < NULL_PAGE_BYTES && access != SWI_ACCESS_OTHER
                   ? "call through a null pointer"
                   : "jump to a bad address";
    if (address < NULL_PAGE_BYTES)
        return "null pointer dereference";
    if (access ? access == SWI_ACCESS_STACK_END
               : has_registers && swi_is_overflow(address, record->sp))
        return "stack overflow";
    return record->signal.code == SEGV_ACCERR ? "access to protected memory" : "bad memory access";
}

/* x86-64 sends SIGBUS with no address for a wild pointer in rbp or rsp, and SIGSEGV for one in any
 * other register. */
static const char *bus_cause(int code)
{
    switch (code) {
    case BUS_ADRALN:
        return "misaligned address";
    case BUS_ADRERR:
        return "access past the end of a mapped file, or to a page that could not be provided";
    case BUS_OBJERR:
    case BUS_MCEERR_AR:
    case BUS_MCEERR_AO:
        return "hardware memory error";
    default:
        return words_for(SIGBUS)->cause;
    }
}

const char *swi_crash_cause(const struct swi_fault_record *record)
{
    const struct swi_signal *signal = &record->signal;
    if (signal->code == SI_TIMER)
        return "sent by a timer";
    if (signal->code <= 0 && signal->sender != record->pid)
        return "sent by another process";
    if (signal->code <= 0 && signal->number != SIGABRT)
        return "raised by the program";
    if (signal->number == SIGSEGV && swi_signal_has_address(signal))
        return segv_cause(record);
    if (signal->number == SIGBUS)
        return bus_cause(signal->code);
    if (signal->number == SIGFPE && signal->code == FPE_INTDIV)
        return "integer division by zero";
    return words_for(signal->number)->cause;
}
