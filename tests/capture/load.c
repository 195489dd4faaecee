/* Works in ever new stacks, which makes a capture grow fast. Each byte on stdin is a command:
 * 'n' goes on to the next phase, 'f' forks a child that works briefly, and 'x' execs itself with
 * the next phase. It answers each with a line, and exits at the end of its input. */
#include <poll.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { DEPTH = 12, SPINS = 20000, CHILD_CPU_MS = 25 };

static volatile uint64_t sink;

static void descend(unsigned depth, uint64_t path);

#define STEP(name, mark)                                                                           \
    static __attribute__((noinline)) void name(unsigned depth, uint64_t path)                      \
    {                                                                                              \
        descend(depth, path);                                                                      \
        sink += (mark);                                                                            \
    }

// NOLINTBEGIN(misc-no-recursion): the stacks are the point
STEP(left, 1)
STEP(right, 2)
STEP(first_phase, 3)
STEP(second_phase, 4)
STEP(third_phase, 5)

static void descend(unsigned depth, uint64_t path)
{
    if (depth)
        (path & 1 ? left : right)(depth - 1, path >> 1);
    for (int i = 0; !depth && i < SPINS; i++)
        sink++;
}
// NOLINTEND(misc-no-recursion)

static void work(long phase)
{
    static uint64_t path;
    path = path * 6364136223846793005U + 1;
    (phase == 0 ? first_phase : phase == 1 ? second_phase : third_phase)(DEPTH, path >> 40);
}

static void fork_and_wait(long phase)
{
    pid_t child = fork();
    while (child == 0 && clock() < CHILD_CPU_MS * (CLOCKS_PER_SEC / 1000))
        work(phase);
    if (child == 0)
        exit(0);
    waitpid(child, NULL, 0);
    printf("%d\n", child);
}

/* load [PHASE [REST_MS]]: it rests for that long after every 64 rounds of work. */
int main(int argc, char **argv)
{
    long phase = argc > 1 ? strtol(argv[1], NULL, 10) : 0;
    int rest_ms = argc > 2 ? (int)strtol(argv[2], NULL, 10) : 0;
    setvbuf(stdout, NULL, _IOLBF, 0);
    puts("started");
    for (unsigned round = 0;; round++) {
        char command;
        work(phase);
        if (round % 64 || poll(&(struct pollfd){.events = POLLIN}, 1, rest_ms) <= 0)
            continue;
        if (read(0, &command, 1) != 1)
            return 0;
        if (command == 'x')
            execl(argv[0], argv[0], phase ? "2" : "1", NULL);
        else if (command == 'f')
            fork_and_wait(phase);
        else
            printf("%ld\n", ++phase);
    }
}
