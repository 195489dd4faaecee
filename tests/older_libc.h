/* What the test programs use of glibc 2.34 and 2.35, for building with an older one.
 * tests/CMakeLists.txt includes it in each of them there. The product does without. */
#ifndef SWI_TESTS_OLDER_LIBC_H
#define SWI_TESTS_OLDER_LIBC_H

#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#if !__GLIBC_PREREQ(2, 34)
static inline void closefrom(int lowest)
{
    for (long fd = sysconf(_SC_OPEN_MAX) - 1; fd >= lowest; fd--)
        close((int)fd);
}

#define _Fork() ((pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0))
#endif

#define epoll_pwait2(...) ((int)syscall(441, __VA_ARGS__, _NSIG / 8))

#endif
