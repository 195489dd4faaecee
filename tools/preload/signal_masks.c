/* Keeps the CPU timers' signal deliverable to threads that block every signal, as the workers of a
 * pool do, while the program sees the masks that it has set.
 *
 * A mask of every signal has SIGSTKFLT, which nothing sends. So a mask that blocks SIGSTKFLT and
 * not SIGURG stands for one that blocks both. Unlike a variable, that record follows the mask into
 * new threads and programs, and out of signal handlers and long jumps. */
#include "tools/preload/preload.h"

#include "process/signals.h"

#include <pthread.h>
#include <ucontext.h>

SWI_NEXT(pthread_sigmask)

#define URGENT swi_signal_bit(SIGURG)
#define MARKER swi_signal_bit(SIGSTKFLT)

/* Neither orders other memory. */
static bool is_enabled;
static bool has_opened;

/* The program itself has given this thread a mask with the marker and without SIGURG. */
static __thread __attribute__((tls_model("initial-exec"))) bool is_literal;

void swi_preload_open_masks(bool enabled)
{
    __atomic_store_n(&is_enabled, enabled, __ATOMIC_RELAXED);
}

bool swi_preload_has_opened_masks(void)
{
    return __atomic_load_n(&has_opened, __ATOMIC_RELAXED);
}

bool swi_preload_mask_is_literal(void)
{
    return is_literal;
}

static bool is_open(uint64_t real)
{
    return (real & (MARKER | URGENT)) == MARKER && !is_literal;
}

static bool may_open(uint64_t wanted)
{
    if (~wanted & (MARKER | URGENT) || !__atomic_load_n(&is_enabled, __ATOMIC_RELAXED))
        return false;
    __atomic_store_n(&has_opened, true, __ATOMIC_RELAXED);
    return true;
}

void swi_preload_inherit_mask(bool literal)
{
    is_literal = literal;
}

void swi_preload_close_mask(void)
{
    if (swi_preload_has_opened_masks() && is_open(swi_mask_signals(SIG_BLOCK, 0)))
        swi_mask_signals(SIG_BLOCK, URGENT);
}

bool swi_preload_pass_on_sigurg(siginfo_t *info, ucontext_t *context)
{
    if (!is_open(swi_signal_bits(&context->uc_sigmask)))
        return false;
    sigaddset(&context->uc_sigmask, SIGURG);
    swi_mask_signals(SIG_BLOCK, URGENT);
    if (info->si_code == SI_TKILL)
        swi_sys(SYS_rt_tgsigqueueinfo, swi_getpid(), swi_gettid(), SIGURG, info);
    else if (swi_sys(SYS_rt_sigqueueinfo, swi_getpid(), SIGURG, info) < 0)
        swi_sys(SYS_kill, swi_getpid(), SIGURG); /* only the main thread may name another sender */
    return true;
}

/* Returns 0 or an errno. The call that libc makes never opens SIGURG against the program's wish. */
static int change_mask(int how, const sigset_t *set, sigset_t *old)
{
    uint64_t given = set ? swi_signal_bits(set) : 0;
    /* A thread that blocks SIGURG in fact may have one pending, or be a thread of ours. */
    bool opens = how != SIG_UNBLOCK && may_open(given) &&
                 (how == SIG_BLOCK || !(swi_mask_signals(SIG_BLOCK, 0) & URGENT));
    sigset_t copy;
    sigset_t before;
    uint64_t passed = opens ? given & ~URGENT : given;
    sigemptyset(&copy);
    memcpy(&copy, &passed, sizeof passed);
    int code = next_pthread_sigmask()(how, set ? &copy : NULL, &before);
    if (code)
        return code;
    uint64_t seen = swi_signal_bits(&before) | (is_open(swi_signal_bits(&before)) ? URGENT : 0);
    if (old)
        memcpy(old, &seen, sizeof seen);
    if (!set)
        return 0;
    uint64_t wanted = how == SIG_BLOCK ? seen | given : how == SIG_UNBLOCK ? seen & ~given : given;
    is_literal = (wanted & (MARKER | URGENT)) == MARKER;
    if (wanted & URGENT && !(passed & URGENT) && !may_open(wanted))
        swi_mask_signals(SIG_BLOCK, URGENT);
    return 0;
}

/* libc's headers give the parameters reserved names. */
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

SWI_EXPORT int pthread_sigmask(int how, const sigset_t *set, sigset_t *old)
{
    return change_mask(how, set, old);
}

SWI_EXPORT int sigprocmask(int how, const sigset_t *set, sigset_t *old)
{
    int code = change_mask(how, set, old);
    if (code)
        errno = code;
    return code ? -1 : 0;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
