/* Translates between system call numbers, tracepoint names and strace's names. */
#include "trace/syscalls.h"

#include "base/sys.h"

#include <elf.h>
#include <string.h>

/* Where the kernel's function is not named after the call. */
static const struct {
    const char *strace;
    const char *tracepoint;
    int only_machine;
} renamed[] = {
    {"stat", "newstat", EM_NONE},        {"fstat", "newfstat", EM_NONE},
    {"lstat", "newlstat", EM_NONE},      {"uname", "newuname", EM_NONE},
    {"sendfile", "sendfile64", EM_NONE}, {"umount2", "umount", EM_NONE},
    {"_sysctl", "sysctl", EM_NONE},      {"fadvise64", "fadvise64_64", EM_AARCH64},
};

const char *swi_tracepoint_name(long number)
{
    const char *name = swi_syscall_name(number);
    for (size_t i = 0; name && i < SWI_COUNT_OF(renamed); i++)
        if (name[0] == renamed[i].strace[0] && strcmp(name, renamed[i].strace) == 0 &&
            (!renamed[i].only_machine || renamed[i].only_machine == SWI_ELF_MACHINE))
            return renamed[i].tracepoint;
    return name;
}

const char *swi_call_name(long number, bool compat, char buffer[SWI_SYSCALL_NAME_BYTES])
{
    const char *name = compat ? NULL : swi_tracepoint_name(number);
    return name ? name
                : swi_format(buffer, SWI_SYSCALL_NAME_BYTES, "%ssyscall_%ld",
                             compat ? "compat_" : "", number);
}

int swi_syscall_number(const char *name)
{
    for (int number = 0; number < SWI_SYSCALL_LIMIT; number++) {
        const char *strace = swi_syscall_name(number);
        if (strace && (strcmp(name, strace) == 0 || strcmp(name, swi_tracepoint_name(number)) == 0))
            return number;
    }
    return -1;
}

void swi_put_syscall_filter(struct swi_writer *out, const struct swi_syscall_set *set, bool exits)
{
    const char *separator = "";
    for (int number = 0; number < SWI_SYSCALL_LIMIT; number++) {
        if (set->has[number]) {
            swi_print(out, "%sid==%d", separator, number);
            separator = "||";
        }
    }
    /* Calls that replace the registers leave under another number: none, execve's, or that of
     * the execve of 32-bit programs. */
    enum { COMPAT_EXECVE = 11 };
    bool execs = set->has[SYS_execve] || set->has[SYS_execveat];
    if (exits && (execs || set->has[SYS_rt_sigreturn]))
        swi_put_string(out, "||id==-1");
    if (exits && execs)
        swi_print(out, "||id==%d||id==%d", SYS_execve, COMPAT_EXECVE);
}
