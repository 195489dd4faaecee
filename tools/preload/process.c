/* Stands in for the calls that end a program without exit(), or need it to have one thread. */
#include "tools/preload/preload.h"

#include <errno.h>
#include <sched.h>
#include <stackwatch/stackwatch.h>
#include <stdlib.h>
#include <unistd.h>

SWI_NEXT(_exit)
SWI_NEXT(execve)
SWI_NEXT(execv)
SWI_NEXT(execvp)
SWI_NEXT(execvpe)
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

SWI_EXPORT int execve(const char *path, char *const argv[], char *const envp[])
{
    sw_flush();
    return next_execve()(path, argv, envp);
}

SWI_EXPORT int execv(const char *path, char *const argv[])
{
    sw_flush();
    return next_execv()(path, argv);
}

SWI_EXPORT int execvp(const char *file, char *const argv[])
{
    sw_flush();
    return next_execvp()(file, argv);
}

SWI_EXPORT int execvpe(const char *file, char *const argv[], char *const envp[])
{
    sw_flush();
    return next_execvpe()(file, argv, envp);
}

static int resume(int result)
{
    int saved_errno = errno;
    sw_resume();
    errno = saved_errno;
    return result;
}

/* The kernel refuses these to a process with several threads. */
SWI_EXPORT int unshare(int flags)
{
    const int needs_one_thread = CLONE_NEWUSER | CLONE_THREAD | CLONE_SIGHAND | CLONE_VM;
    if (!(flags & needs_one_thread) || sw_suspend() != 1)
        return next_unshare()(flags);
    return resume(next_unshare()(flags));
}

SWI_EXPORT int setns(int fd, int type)
{
    const int any_thread_may = CLONE_NEWNET | CLONE_NEWUTS | CLONE_NEWIPC | CLONE_NEWCGROUP;
    if ((type && !(type & ~any_thread_may)) || sw_suspend() != 1)
        return next_setns()(fd, type);
    return resume(next_setns()(fd, type));
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
