/* x86-64 registers as signal contexts and perf records hold them. */
#include "base/arch/arch.h"

#include <signal.h>
#include <ucontext.h>

const uint8_t swi_perf_reg_numbers[SWI_REG_COUNT] = {0,  3,  2,  1,  4,  5,  6,  7, 16,
                                                     17, 18, 19, 20, 21, 22, 23, 8};

void swi_regs_from_ucontext(struct swi_regs *regs, const void *ucontext)
{
    static const uint8_t slots[SWI_REG_COUNT] = {
        REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8,
        REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};
    const ucontext_t *context = ucontext;
    regs->known = 0;
    for (unsigned reg = 0; reg < SWI_REG_COUNT; reg++)
        swi_regs_set(regs, reg, (uint64_t)context->uc_mcontext.gregs[slots[reg]]);
}

const char *swi_reg_name(unsigned reg)
{
    static const char names[SWI_REG_COUNT][4] = {"rax", "rdx", "rcx", "rbx", "rsi", "rdi",
                                                 "rbp", "rsp", "r8",  "r9",  "r10", "r11",
                                                 "r12", "r13", "r14", "r15", "rip"};
    return names[reg];
}
