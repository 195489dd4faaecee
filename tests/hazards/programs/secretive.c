/* Has its first argument, reversed, all over its stack and heap, and crashes. */
#include "tests/sampler/fixtures/work.h"

#include <pthread.h>
#include <string.h>
#include <unistd.h>

static const char *reversed;

FRAME static void *hold_secret(void *crash)
{
    char stack[4096];
    size_t length = strlen(reversed);
    for (size_t i = 0; i < sizeof stack; i++)
        stack[i] = reversed[length - 1 - i % length];
    void *heap = memcpy(malloc(sizeof stack), stack, sizeof stack);
    __asm__ volatile("" : : "r"(stack), "r"(heap) : "memory");
    burn(100 * MS);
    if (crash)
        __builtin_trap();
    pause();
    return heap;
}

int main(int argc, char **argv)
{
    pthread_t thread;
    reversed = argv[argc - 1];
    require(pthread_create(&thread, NULL, hold_secret, NULL) == 0, "pthread_create");
    hold_secret(&thread);
}
