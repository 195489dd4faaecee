/* Tells from a signal's context which system call the signal has interrupted. Pure. */
#ifndef SWI_BASE_ARCH_INTERRUPTED_CALL_H
#define SWI_BASE_ARCH_INTERRUPTED_CALL_H

#include "base/arch/arch.h"
#include "base/arch/idioms.h"

struct swi_interrupted_call {
    long number;
    uint64_t args[6];
    uint64_t pc; /* after the instruction that made the call */
    /* The kernel puts EINTR in a register that held one of these, unless it restarts the call: */
    bool has_number;
    bool has_first_arg;
};

/* `code` lies around the context's pc. False if the thread was in no system call. */
bool swi_find_interrupted_call(const struct swi_regs *regs, const struct swi_code_window *code,
                               struct swi_interrupted_call *call);

#endif
