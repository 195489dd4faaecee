/* An alternate signal stack for a thread. */
#include "watch/spare_stack.h"

#include "base/map.h"
#include "base/sys.h"

#include <signal.h>
#include <sys/mman.h>

/* The program's own handlers run on it too. Only what they touch is resident. */
enum { STACK_BYTES = 256 << 10 };

int swi_spare_stack_create(void **stack)
{
    *stack = NULL;
    stack_t current = {0};
    long result = swi_sys(SYS_sigaltstack, 0, &current);
    if (result < 0 || !(current.ss_flags & SS_DISABLE))
        return (int)result;
    size_t guard = swi_page_size();
    char *memory = swi_map(guard + STACK_BYTES, NULL);
    if (!memory)
        return -ENOMEM;
    swi_sys(SYS_mprotect, memory, guard, PROT_NONE);
    const stack_t ours = {.ss_sp = memory + guard, .ss_size = STACK_BYTES};
    result = swi_sys(SYS_sigaltstack, &ours, 0);
    if (result < 0)
        swi_unmap(memory, guard + STACK_BYTES);
    else
        *stack = memory;
    return (int)result;
}

void swi_spare_stack_destroy(void *stack)
{
    size_t guard = swi_page_size();
    stack_t current = {0};
    const stack_t none = {.ss_flags = SS_DISABLE};
    swi_sys(SYS_sigaltstack, 0, &current);
    /* It cannot be given up by a thread that is running on it. */
    if (current.ss_sp != (char *)stack + guard || swi_sys(SYS_sigaltstack, &none, 0) == 0)
        swi_unmap(stack, guard + STACK_BYTES);
}
