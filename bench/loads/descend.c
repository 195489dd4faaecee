/* A stack of a chosen depth, through 32 distinct functions with 64 bytes of locals each. */
#include "bench/loads/load.h"

#include <execinfo.h>

typedef void step(int left, void (*leaf)(void));

#define STEP(name, next)                                                                           \
    static step next;                                                                              \
    __attribute__((noinline)) static void name(int left, void (*leaf)(void))                       \
    {                                                                                              \
        volatile int locals[16] = {left};                                                          \
        if (left > 1)                                                                              \
            next(left - 1, leaf);                                                                  \
        else                                                                                       \
            leaf();                                                                                \
        locals[1] = locals[0];                                                                     \
    }
#define FOUR(name, next)                                                                           \
    STEP(name, name##1) STEP(name##1, name##2) STEP(name##2, name##3) STEP(name##3, next)

FOUR(a, b)
FOUR(b, c)
FOUR(c, d)
FOUR(d, e)
FOUR(e, f)
FOUR(f, g)
FOUR(g, h)
FOUR(h, a)

void call_at_depth(int frames, void (*leaf)(void))
{
    void *above[16];
    a(frames - backtrace(above, 16) - 1, leaf);
    __asm__ volatile(""); /* no tail call: this frame has been counted */
}
