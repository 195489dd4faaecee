/* Something to record: threads, a forked child, recursion, libc, the vDSO and system calls. */
#include <pthread.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static volatile unsigned sink;
static long budget_ms = 150;

static int compare(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

__attribute__((noinline)) static void leaf_work(void)
{
    int numbers[64];
    for (unsigned i = 0; i < 64; i++)
        numbers[i] = (int)((i + sink) * 2654435761U >> 20);
    qsort(numbers, 64, sizeof *numbers, compare);
    struct timespec now;
    for (int i = 0; i < 20; i++)
        clock_gettime(CLOCK_MONOTONIC, &now);
    for (int i = 0; i < 2000; i++)
        sink += (unsigned)numbers[i % 64];
}

__attribute__((noinline)) static void descend(int depth)
{
    if (depth)
        descend(depth - 1);
    else
        leaf_work();
    sink++;
}

__attribute__((noinline)) static void *spin(void *unused)
{
    struct timespec used = {0};
    for (int round = 0; used.tv_sec * 1000 + used.tv_nsec / 1000000 < budget_ms; round++) {
        descend(round % 24);
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    }
    return unused;
}

int main(int argc, char **argv)
{
    if (argc > 1)
        budget_ms = strtol(argv[1], NULL, 10);
    pid_t child = fork();
    if (child == 0) {
        spin(NULL);
        _exit(0);
    }
    pthread_t thread;
    if (child < 0 || pthread_create(&thread, NULL, spin, NULL))
        return 1;
    spin(NULL);
    return pthread_join(thread, NULL) || waitpid(child, NULL, 0) != child;
}
