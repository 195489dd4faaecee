/* Spends 0.2 s of CPU time two inlined calls deep. report_test.py finds the lines by their notes.
 */
#include <time.h>

static volatile unsigned long sink;

static inline __attribute__((always_inline)) void innermost(void)
{
    for (unsigned long i = 0; i < 1000000; i++)
        sink += i;
}

static inline __attribute__((always_inline)) void middle(void)
{
    innermost(); /* the call in middle */
}

__attribute__((noinline)) void outer(void)
{
    middle(); /* the call in outer */
}

int main(void)
{
    while (clock() < CLOCKS_PER_SEC / 5)
        outer(); /* the call in main */
    return 0;
}
