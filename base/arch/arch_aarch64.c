/* aarch64 registers as signal contexts and perf records hold them. */
#include "base/arch/arch.h"

#include <signal.h>
#include <ucontext.h>

const uint8_t swi_perf_reg_numbers[SWI_REG_COUNT] = {0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10,
                                                     11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21,
                                                     22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32};

void swi_regs_from_ucontext(struct swi_regs *regs, const void *ucontext)
{
    const ucontext_t *context = ucontext;
    regs->known = 0;
    for (unsigned reg = 0; reg < SWI_REG_SP; reg++)
        swi_regs_set(regs, reg, context->uc_mcontext.regs[reg]);
    swi_regs_set(regs, SWI_REG_SP, context->uc_mcontext.sp);
    swi_regs_set(regs, SWI_REG_PC, context->uc_mcontext.pc);
}

const char *swi_reg_name(unsigned reg)
{
    static const char names[SWI_REG_COUNT][4] = {
        "x0",  "x1",  "x2",  "x3",  "x4",  "x5",  "x6",  "x7",  "x8",  "x9",  "x10",
        "x11", "x12", "x13", "x14", "x15", "x16", "x17", "x18", "x19", "x20", "x21",
        "x22", "x23", "x24", "x25", "x26", "x27", "x28", "x29", "lr",  "sp",  "pc"};
    return names[reg];
}
