/* What went wrong, as whoever noticed it knows it. */
#ifndef SWI_FAULT_EVENT_H
#define SWI_FAULT_EVENT_H

#include "base/arch/arch.h"
#include "trace/recent.h"

enum { SWI_LABEL_BYTES = 64 };

enum swi_fault_kind { SWI_FAULT_HANG, SWI_FAULT_DEADLOCK, SWI_FAULT_CRASH, SWI_FAULT_DUMP };

struct swi_fault_event {
    enum swi_fault_kind kind;
    int tid;                     /* the thread that the log is about; 0 for none */
    char label[SWI_LABEL_BYTES]; /* the watch's name, or the reason for a dump */
    uint64_t at_ns;
    uint64_t since_ns; /* when a stall began, or 0 */
    uint64_t length_ns;
    uint64_t deadline_ns;
    uint64_t logs_held_back; /* by the rate limit, since the last one */

    struct {
        int number; /* 0 without a signal */
        int code;
        int sender;  /* a pid, for a signal that was sent */
        int syscall; /* that a seccomp filter has refused */
        uint64_t address;
    } signal;
    struct swi_regs regs; /* none known without a context */

    bool has_calls;
    struct swi_recent_calls calls;
};

/* Fills in the signal and registers from a handler's arguments, either of which may be NULL. */
void swi_fault_set_context(struct swi_fault_event *fault, const void *siginfo,
                           const void *ucontext);

/* Adds the thread's last system calls, if they are being traced. */
void swi_fault_add_calls(struct swi_fault_event *fault);

/* "hang" (for a deadlock too), "crash" or "dump". */
const char *swi_fault_prefix(enum swi_fault_kind kind);

const char *swi_signal_name(int number);

/* "SEGV_MAPERR", or NULL. */
const char *swi_signal_code_name(int number, int code);

/* What the signal means, in a few words without any figure: "stack overflow". */
const char *swi_crash_cause(const struct swi_fault_event *fault);

/* Whether a SIGSEGV at this address means that the stack has run out. */
bool swi_is_overflow(uint64_t address, uint64_t sp);

/* The system call that a seccomp filter has refused, or NULL. */
const char *swi_forbidden_call(const struct swi_fault_event *fault);

/* Whether signal.address means something. */
bool swi_fault_has_address(const struct swi_fault_event *fault);

#endif
