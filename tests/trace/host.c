/* A host that is careless with an open trace. It prints what it finds.
 * Usage: trace_host main-exits|closes-fds|denied|bad-types */
#include <stackwatch/pmu.h>

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

static int pd;

static void close_trace(void)
{
    PmuTraceClose(pd);
    printf("closed\n");
}

static int locks_own_file(void)
{
    struct flock lock = {.l_type = F_WRLCK};
    int status;
    if (fork() == 0)
        _exit(fcntl(0, F_GETLK, &lock) || lock.l_type == F_UNLCK);
    return wait(&status) > 0 && status == 0;
}

/* Naming a stack opens and closes the very file that the host has locked. */
static void close_fds_and_lock(void)
{
    for (int fd = 0; fd < 256; fd++)
        if (fd != STDOUT_FILENO && fd != STDERR_FILENO)
            close(fd);
    fcntl(open("/proc/self/exe", O_RDONLY), F_SETLK, &(struct flock){.l_type = F_RDLCK});
    getppid();
    struct PmuTraceData *data;
    int count = PmuTraceRead(pd, &data);
    PmuTraceClose(pd);
    printf("calls %d, lock held %d\n", count, locks_own_file());
}

/* C++ may not make such values. */
static void give_bad_types(struct PmuTraceAttr *attr)
{
    unsigned count = 1;
    int result = PmuTraceOpen((enum PmuTraceType)7, attr);
    printf("%d %d ", result, Perrorno());
    result = PmuEventList((enum PmuEventType)7, &count) != NULL;
    printf("%d %u %d\n", result, count, Perrorno());
}

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "";
    const char *funcs[] = {"getppid"};
    int self = 0;
    struct PmuTraceAttr attr = {funcs, 1, &self, 1, NULL, 0, 1, RESOLVE_ELF_DWARF};
    if (strcmp(mode, "bad-types") == 0) {
        give_bad_types(&attr);
        return 0;
    }
    pd = PmuTraceOpen(TRACE_SYS_CALL, &attr);
    if (pd == -1 || PmuTraceEnable(pd)) {
        printf("%d %s\n", Perrorno(), Perror());
        return 1;
    }
    if (strcmp(mode, "main-exits") == 0) {
        printf("buffered\n");
        atexit(close_trace);
        pthread_exit(NULL);
    }
    close_fds_and_lock();
    return 0;
}
