/* Stands in for the calls that end a program without exit(), or need it to have one thread. */
#include "tools/preload/preload.h"

#include "base/sys.h"

#include <sched.h>
#include <stackwatch/stackwatch.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

// NOLINTNEXTLINE(readability-redundant-declaration,readability-inconsistent-*): new in glibc 2.34
int execveat(int dir_fd, const char *path, char *const argv[], char *const envp[], int flags);

SWI_NEXT(_exit)
SWI_NEXT(daemon)
SWI_NEXT(execveat)
SWI_NEXT(execve)
SWI_NEXT(execv)
SWI_NEXT(execvp)
SWI_NEXT(execvpe)
SWI_NEXT(fexecve)
SWI_NEXT(unshare)
SWI_NEXT(setns)

/* libc's headers give the parameters reserved names. */
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

/* In a child of vfork, sw_flush() sees another pid and does nothing. */
SWI_EXPORT void _exit(int status)
{
    sw_flush();
    next__exit()(status);
    __builtin_unreachable();
}

SWI_EXPORT void _Exit(int status)
{
    _exit(status);
}

/* The parent ends by libc's own _exit(), which does not come here. */
SWI_EXPORT int daemon(int keep_directory, int keep_stdio)
{
    sw_flush();
    return next_daemon()(keep_directory, keep_stdio);
}

static void before_exec(void)
{
    sw_flush();
    swi_preload_close_mask();
}

SWI_EXPORT int execveat(int dir_fd, const char *path, char *const argv[], char *const envp[],
                        int flags)
{
    before_exec();
    if (next_execveat())
        return next_execveat()(dir_fd, path, argv, envp, flags);
    errno = (int)-swi_sys(SYS_execveat, dir_fd, path, argv, envp, flags);
    return -1;
}

SWI_EXPORT int execve(const char *path, char *const argv[], char *const envp[])
{
    before_exec();
    return next_execve()(path, argv, envp);
}

SWI_EXPORT int execv(const char *path, char *const argv[])
{
    before_exec();
    return next_execv()(path, argv);
}

SWI_EXPORT int execvp(const char *file, char *const argv[])
{
    before_exec();
    return next_execvp()(file, argv);
}

SWI_EXPORT int execvpe(const char *file, char *const argv[], char *const envp[])
{
    before_exec();
    return next_execvpe()(file, argv, envp);
}

SWI_EXPORT int fexecve(int fd, char *const argv[], char *const envp[])
{
    before_exec();
    return next_fexecve()(fd, argv, envp);
}

/* libc's own calls of execve() do not come here, and a list of arguments cannot be passed on. */
#define EXEC_LIST(name, call)                                                                      \
    SWI_EXPORT int name(const char *path, const char *first, ...)                                  \
    {                                                                                              \
        va_list list;                                                                              \
        size_t count = 1;                                                                          \
        va_start(list, first);                                                                     \
        for (const char *next = first; next; next = va_arg(list, const char *))                    \
            count++;                                                                               \
        va_end(list);                                                                              \
        char **argv = __builtin_alloca(count * sizeof *argv);                                      \
        argv[0] = (char *)first;                                                                   \
        va_start(list, first);                                                                     \
        for (size_t i = 1; i < count; i++)                                                         \
            argv[i] = va_arg(list, char *);                                                        \
        int result = call;                                                                         \
        va_end(list);                                                                              \
        return result;                                                                             \
    }

EXEC_LIST(execl, execv(path, argv))
EXEC_LIST(execlp, execvp(path, argv))
EXEC_LIST(execle, execve(path, argv, va_arg(list, char *const *)))

bool swi_preload_needs_one_thread(long number, long first, long second)
{
    const int unshared_alone = CLONE_NEWUSER | CLONE_THREAD | CLONE_SIGHAND | CLONE_VM;
    const int any_thread_may_join = CLONE_NEWNET | CLONE_NEWUTS | CLONE_NEWIPC | CLONE_NEWCGROUP;
    if (number == SYS_unshare)
        return first & unshared_alone;
    return number == SYS_setns && (!(int)second || (int)second & ~any_thread_may_join);
}

static int resume(int result)
{
    sw_resume();
    return result;
}

SWI_EXPORT int unshare(int flags)
{
    if (!swi_preload_needs_one_thread(SYS_unshare, flags, 0) || sw_suspend() != 1)
        return next_unshare()(flags);
    return resume(next_unshare()(flags));
}

SWI_EXPORT int setns(int fd, int type)
{
    if (!swi_preload_needs_one_thread(SYS_setns, fd, type) || sw_suspend() != 1)
        return next_setns()(fd, type);
    return resume(next_setns()(fd, type));
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
