/* System call names on this architecture. */
#ifndef SWI_BASE_ARCH_SYSCALLS_H
#define SWI_BASE_ARCH_SYSCALLS_H

enum { SWI_SYSCALL_LIMIT = 512 };

/* The name that strace prints, or NULL for a number that we do not know. */
const char *swi_syscall_name(long number);

#endif
