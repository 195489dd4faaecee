/* Measures the room on a signal stack, and lends another where there is too little. */
#include "monitor/crash/stack_room.h"

#include "base/arch/stack.h"
#include "base/clock.h"
#include "process/seccomp_probe.h"
#include "process/signals.h"

#include <sys/auxv.h>

enum {
    AUXV_MINSIGSTKSZ = 51,
    FRAME_BYTES_UNTOLD = 5120, /* for kernels that do not say */
    ROOM_BYTES = 4096,         /* what our handler takes before it is on the log's stack */
    /* The old SIGSTKSZ. The kernel's figure may include AMX's registers, but it saves those only
     * for a process whose signal stacks it has found large enough. */
    ENOUGH_BYTES = 8192,
};

/* A crash holds the stack until the process dies, which takes 10 s at most. */
#define LENDER_PATIENCE (11 * SWI_SECOND)

static _Alignas(16) char lent_stack[4 * ROOM_BYTES];
static bool lent; /* acquired and released like a lock */

bool swi_signal_stack_is_small(void)
{
    stack_t stack = {0};
    if (swi_sys(SYS_sigaltstack, 0, &stack) < 0 || stack.ss_flags & SS_DISABLE ||
        stack.ss_size >= ENOUGH_BYTES)
        return false;
    int saved_errno = errno;
    size_t frame = getauxval(AUXV_MINSIGSTKSZ);
    errno = saved_errno;
    return stack.ss_size < (frame ? frame : FRAME_BYTES_UNTOLD) + ROOM_BYTES / 4;
}

void swi_with_stack_room(const stack_t *stack, void (*function)(void *argument), void *argument)
{
    size_t room = (uintptr_t)__builtin_frame_address(0) - (uintptr_t)stack->ss_sp;
    size_t needed = swi_probe_is_postponed() ? 2 * ROOM_BYTES : ROOM_BYTES;
    if (room >= SWI_MIN(stack->ss_size, needed)) {
        function(argument);
        return;
    }
    swi_mask_signals(SIG_SETMASK, UINT64_MAX);
    /* Counted naps, because reading the clock would take stack. */
    static const struct timespec nap = {.tv_nsec = SWI_MS};
    for (uint64_t naps = 0; __atomic_exchange_n(&lent, true, __ATOMIC_ACQUIRE); naps++) {
        if (naps == LENDER_PATIENCE / SWI_MS) {
            function(argument);
            return;
        }
        swi_sys(SYS_clock_nanosleep, CLOCK_MONOTONIC, 0, &nap);
    }
    swi_call_on_stack(argument, function, lent_stack + sizeof lent_stack);
    __atomic_store_n(&lent, false, __ATOMIC_RELEASE);
}

void swi_stack_room_reset_after_fork(void)
{
    lent = false;
}
