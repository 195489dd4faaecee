/* System calls by the names of their tracepoints, and sets of them. Pure and signal-safe. */
#ifndef SWI_TRACE_SYSCALLS_H
#define SWI_TRACE_SYSCALLS_H

#include "base/arch/syscalls.h"
#include "base/writer.h"

enum { SWI_SYSCALL_NAME_BYTES = 32 };

/* "newuname" where strace says "uname". NULL for a number that we do not know. */
const char *swi_tracepoint_name(long number);

/* The same, or else "syscall_N" or "compat_syscall_N" in `buffer`. */
const char *swi_call_name(long number, bool compat, char buffer[SWI_SYSCALL_NAME_BYTES]);

/* Takes either spelling. -1 if there is no such call. */
int swi_syscall_number(const char *name);

struct swi_syscall_set {
    bool has[SWI_SYSCALL_LIMIT];
};

/* The tracepoint filter that lets through the entries, or the exits, of these calls. */
void swi_put_syscall_filter(struct swi_writer *out, const struct swi_syscall_set *set, bool exits);

#endif
