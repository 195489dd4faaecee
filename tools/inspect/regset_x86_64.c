/* ptrace's registers on x86-64. */
#include "tools/inspect/regset.h"

#include <errno.h>
#include <sys/syscall.h>

void swi_regs_from_regset(struct swi_regs *regs, const struct user_regs_struct *regset)
{
    const uint64_t values[SWI_REG_COUNT] = {
        regset->rax, regset->rdx, regset->rcx, regset->rbx, regset->rsi, regset->rdi,
        regset->rbp, regset->rsp, regset->r8,  regset->r9,  regset->r10, regset->r11,
        regset->r12, regset->r13, regset->r14, regset->r15, regset->rip};
    *regs = (struct swi_regs){0};
    for (unsigned reg = 0; reg < SWI_REG_COUNT; reg++)
        swi_regs_set(regs, reg, values[reg]);
}

/* With the kernel's own ERESTARTNOHAND, a signal handler that is due as well still gives EINTR.
 * close() has done its work by the time that it fails. */
bool swi_regset_restart_call(struct user_regs_struct *regset)
{
    const int64_t restart_unless_handled = -514;
    int64_t call = (int64_t)regset->orig_rax;
    if (call < 0 || call == SYS_close || (int64_t)regset->rax != -EINTR)
        return false;
    regset->rax = (uint64_t)restart_unless_handled;
    return true;
}
