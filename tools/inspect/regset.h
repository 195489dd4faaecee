/* The general registers of a thread, as ptrace gives them for NT_PRSTATUS. Pure. */
#ifndef SWI_TOOLS_INSPECT_REGSET_H
#define SWI_TOOLS_INSPECT_REGSET_H

#include "base/arch/arch.h"

#include <sys/user.h>

void swi_regs_from_regset(struct swi_regs *regs, const struct user_regs_struct *regset);

/* If the stop has made a system call fail with EINTR, changes the registers so that the kernel
 * makes the call again, and returns true. */
bool swi_regset_restart_call(struct user_regs_struct *regset);

#endif
