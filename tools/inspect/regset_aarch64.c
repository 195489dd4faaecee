/* ptrace's registers on aarch64. */
#include "tools/inspect/regset.h"

#include "base/util.h"

void swi_regs_from_regset(struct swi_regs *regs, const struct user_regs_struct *regset)
{
    *regs = (struct swi_regs){0};
    for (unsigned reg = 0; reg < SWI_COUNT_OF(regset->regs); reg++)
        swi_regs_set(regs, reg, regset->regs[reg]);
    swi_regs_set(regs, SWI_REG_SP, regset->sp);
    swi_regs_set(regs, SWI_REG_PC, regset->pc);
}

/* The result has overwritten the call's first argument, which a tracer cannot get back. */
bool swi_regset_restart_call(struct user_regs_struct *regset)
{
    (void)regset;
    return false;
}
