/* Programs with known system calls. Usage: trace_workload NAME [COUNT] */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

static long count;
static int pipe_ends[2];

static void *make_calls(void *unused)
{
    for (long i = 0; i < count; i++) {
        syscall(SYS_getppid);
        if (i % 4 == 0)
            syscall(SYS_close, -1);
        if (i % 10 == 0)
            syscall(SYS_uname, NULL);
    }
    return unused;
}

static void four_threads(void)
{
    pthread_t threads[4];
    for (int i = 0; i < 4; i++)
        pthread_create(&threads[i], NULL, make_calls, NULL);
    for (int i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
}

static void feed_pipe(int signal_number)
{
    if (write(pipe_ends[1], &signal_number, 1) != 1)
        _exit(1);
}

/* Interrupts the main thread once it is inside its read. */
static void *interrupt_read(void *main_thread)
{
    char path[64];
    char text[16] = "";
    snprintf(path, sizeof path, "/proc/self/task/%d/syscall", getpid());
    int fd = open(path, O_RDONLY);
    while (pread(fd, text, sizeof text - 1, 0) > 0 &&
           (text[0] == 'r' || strtol(text, NULL, 10) != SYS_read))
        usleep(1000);
    pthread_kill(*(pthread_t *)main_thread, SIGUSR1);
    return NULL;
}

static int restart_a_read(void)
{
    char byte;
    pthread_t self = pthread_self();
    pthread_t thread;
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = feed_pipe, .sa_flags = SA_RESTART}, NULL);
    return pipe(pipe_ends) || pthread_create(&thread, NULL, interrupt_read, &self) ||
           read(pipe_ends[0], &byte, 1) != 1 || pthread_join(thread, NULL);
}

static void *exec_self(void *unused)
{
    char *argv[] = {"trace_workload", "loop", "3", NULL};
    syscall(SYS_execveat, AT_FDCWD, "/proc/self/exe", argv, environ, 0);
    return unused;
}

__attribute__((noinline)) static int wait_in_here(void)
{
    return usleep((useconds_t)count * 1000) != 0;
}

/* Prints the wall time and the thread's CPU time of a call. */
int main(int argc, char **argv)
{
    const char *name = argc > 1 ? argv[1] : "";
    pthread_t thread;
    count = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
    if (strcmp(name, "threads") == 0) {
        four_threads();
    } else if (strcmp(name, "exec") == 0) {
        pthread_create(&thread, NULL, exec_self, NULL);
        return pthread_join(thread, NULL) + 1;
    } else if (strcmp(name, "restart") == 0) {
        return restart_a_read();
    } else if (strcmp(name, "sleep") == 0) {
        return wait_in_here() ? 3 : 0;
    } else {
        for (long i = 0; i < count; i++)
            getppid();
    }
    return 0;
}
