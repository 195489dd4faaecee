/* A library whose builds differ only in the name WORK. */
#include "tests/sampler/fixtures/work.h"

FRAME static void WORK(uint64_t ms)
{
    burn(ms * MS);
}

__attribute__((visibility("default"))) void enter(uint64_t ms)
{
    WORK(ms);
    NO_TAIL_CALL();
}
