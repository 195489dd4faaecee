/* Stands in for sigaltstack. The kernel accepts a signal stack that is smaller than a signal frame,
 * which harms no program until a signal comes, and the CPU timers send one. Such a stack is
 * replaced by one of ours, while the program goes on seeing its own. */
#include "tools/preload/signal_stack.h"

#include "process/signals.h"

#include <stackwatch/stackwatch.h>
#include <sys/auxv.h>

enum {
    AUXV_FRAME_BYTES = 51,    /* AT_MINSIGSTKSZ, which x86-64 has from Linux 5.14 */
    USUAL_FRAME_BYTES = 4096, /* enough for AVX-512 */
    HANDLER_BYTES = 2048,
};

static __thread __attribute__((tls_model("initial-exec"))) struct {
    stack_t replaced; /* the program's, while ours stands in for it; else its size is 0 */
    stack_t ours;     /* from sw_thread_protect(), once it has been seen */
    bool is_programs; /* the stack that the kernel has */
} thread;

static bool is_too_small(const stack_t *stack)
{
    int saved_errno = errno;
    size_t frame = getauxval(AUXV_FRAME_BYTES);
    errno = saved_errno;
    return !(stack->ss_flags & SS_DISABLE) &&
           stack->ss_size < SWI_MAX(frame, (size_t)USUAL_FRAME_BYTES) + HANDLER_BYTES;
}

static bool install_ours(void)
{
    stack_t now = {.ss_flags = SS_DISABLE};
    swi_sys(SYS_sigaltstack, &now, 0);
    if (sw_thread_protect() != 0)
        return false;
    /* The library gives a thread one stack in its life, and installs it only once. */
    swi_sys(SYS_sigaltstack, 0, &now);
    return !(now.ss_flags & SS_DISABLE) ||
           (thread.ours.ss_size && swi_sys(SYS_sigaltstack, &thread.ours, 0) == 0);
}

/* The kernel has just taken the program's stack in place of `before`. */
static void review(const stack_t *before)
{
    stack_t given = {0};
    swi_sys(SYS_sigaltstack, 0, &given);
    if (!thread.is_programs && !(before->ss_flags & SS_DISABLE) && !is_too_small(before))
        thread.ours = *before;
    bool replaced = is_too_small(&given) && install_ours();
    thread.replaced = replaced ? given : (stack_t){0};
    thread.is_programs = !replaced && !(given.ss_flags & SS_DISABLE);
    if (is_too_small(&given) && !replaced) {
        sw_release_sigurg();
        swi_sys(SYS_sigaltstack, &given, 0);
    }
}

static void show_programs(stack_t *old, const stack_t *replaced)
{
    if (!old || !replaced->ss_size || old->ss_flags & SS_DISABLE)
        return;
    old->ss_sp = replaced->ss_sp;
    old->ss_size = replaced->ss_size;
    old->ss_flags |= replaced->ss_flags;
}

int swi_preload_sigaltstack(const stack_t *stack, stack_t *old)
{
    const stack_t replaced = thread.replaced;
    stack_t before = {0};
    /* No signal may come while the kernel has the small stack. It judges the arguments itself. */
    uint64_t mask = swi_mask_signals(SIG_SETMASK, UINT64_MAX);
    swi_sys(SYS_sigaltstack, 0, &before);
    long result = swi_sys(SYS_sigaltstack, stack, old);
    if (result == 0 && stack)
        review(&before);
    swi_mask_signals(SIG_SETMASK, mask);
    if (result < 0) {
        errno = (int)-result;
        return -1;
    }
    show_programs(old, &replaced);
    if (stack) /* has the monitor look at the new stack's size too */
        sw_monitor_sigaction(SIGSEGV, NULL, NULL);
    return 0;
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's are reserved
SWI_EXPORT int sigaltstack(const stack_t *stack, stack_t *old)
{
    return swi_preload_sigaltstack(stack, old);
}
