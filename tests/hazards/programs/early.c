/* A library that faults or works in its constructor or destructor, as EARLY says; and, with
 * PROGRAM defined, a program that only links it. */
int early_anchor(void);

#ifdef PROGRAM
int main(void)
{
    return early_anchor();
}
#else
#include "tests/sampler/fixtures/work.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static int *volatile nowhere;
static long threads_in_child;

static int is(const char *wanted)
{
    const char *mode = getenv("EARLY");
    return mode && strcmp(mode, wanted) == 0;
}

/* Where an allocator would release its locks. No thread may have been started before that. */
static void count_threads(void)
{
    char line[256];
    FILE *status = fopen("/proc/self/status", "re");
    while (status && fgets(line, sizeof line, status))
        if (strncmp(line, "Threads:", 8) == 0)
            threads_in_child = strtol(line + 8, NULL, 10);
    require(status && fclose(status) == 0, "status");
}

int early_anchor(void)
{
    int status = 0;
    if (is("fork") && fork() == 0)
        _exit(threads_in_child != 1);
    wait(&status);
    puts(program_invocation_short_name);
    return status != 0;
}

__attribute__((constructor)) FRAME static void set_up_library(void)
{
    pthread_atfork(NULL, NULL, count_threads);
    if (is("crash_first"))
        *nowhere = 1;
    if (is("work_first"))
        burn(300 * MS);
}

__attribute__((destructor)) FRAME static void tear_down_library(void)
{
    if (is("crash_last"))
        *nowhere = 1;
    if (is("work_last"))
        burn(300 * MS);
}
#endif
