/* A program from outside the project: samples a busy thread, and checks its stack in the map. */
#include <stackwatch/lperf.h>

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { DEPTH = 5, LONGEST_CALL_BYTES = 8 };

static atomic_int busy_tid;
static atomic_bool finished;
static uintptr_t outermost_return;
static uintptr_t inner_return;

__attribute__((noinline)) static void descend(int levels)
{
    *(levels == DEPTH ? &outermost_return : &inner_return) = (uintptr_t)__builtin_return_address(0);
    if (levels > 0)
        descend(levels - 1);
    else
        busy_tid = (int)syscall(SYS_gettid);
    while (!finished)
        continue;
}

static void *busy_main(void *unused)
{
    volatile int levels = DEPTH; /* so that no compiler makes a copy of descend for each level */
    descend(levels);
    finished = true;
    return unused;
}

static unsigned long long take(char **text)
{
    return strtoull(*text, text, 10);
}

/* Counts the frames of the map's first thread that are the call before `return_address`. */
static int count_calls(char *map, uintptr_t return_address)
{
    enum { INDENT, COUNT, LEVEL, PC, IS_LEAF, TIMES, FIELDS };
    int calls = 0;
    if (take(&map) != 1 || take(&map) != (unsigned)busy_tid)
        return 0;
    for (unsigned long long frames = take(&map); frames > 0; frames--) {
        unsigned long long frame[FIELDS];
        for (int i = 0; i < FIELDS; i++)
            frame[i] = take(&map);
        while (frame[TIMES]-- > 0)
            take(&map);
        calls += return_address - frame[PC] < LONGEST_CALL_BYTES;
    }
    return calls;
}

int main(void)
{
    pthread_t thread;
    if (PrepareProcessSampling() != 0 || pthread_create(&thread, NULL, busy_main, NULL) != 0) {
        perror("cannot prepare");
        return 1;
    }
    while (!busy_tid)
        usleep(1000);

    int tid = busy_tid;
    char *map = NULL;
    size_t size = 0;
    if (StartProcessSampling(0, &tid, 1, 100, 500) != 0 || CollectSampleStack(&map, &size) != 0) {
        perror("cannot sample");
        return 1;
    }
    FinishProcessSampling();
    finished = true;
    pthread_join(thread, NULL);

    bool whole = count_calls(map, outermost_return) >= 1 && count_calls(map, inner_return) >= DEPTH;
    puts(whole ? "the stack is whole" : map);
    free(map);
    return !whole;
}
