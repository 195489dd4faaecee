/* Finds out whether a signal that pid 1 has sent itself is its end. */
#include "monitor/crash/pid_one.h"

#include "base/sys.h"
#include "process/memory.h"
#include "process/signals.h"

#include <stdlib.h>

/* Both cover glibc and musl: how far into abort() it calls raise(), and the stack that that takes.
 */
enum { ABORT_CODE_BYTES = 384, RAISE_STACK_BYTES = 512 };

bool swi_is_pid_one(void)
{
    return swi_getpid() == 1;
}

/* abort() never returns, so a return address in it is not left over from an earlier call. */
bool swi_is_inside_abort(const ucontext_t *context)
{
    uint64_t words[RAISE_STACK_BYTES / sizeof(uint64_t)];
    size_t count =
        swi_read_own_memory(swi_interrupted_sp(context), words, sizeof words) / sizeof *words;
    for (size_t i = 0; i < count; i++)
        if (words[i] - (uintptr_t)abort - 1 < ABORT_CODE_BYTES)
            return true;
    return false;
}
