/* Hands the CPU timers' signal back to the program. */
#include "base/clock.h"
#include "process/signals.h"
#include "runtime/runtime.h"
#include "sampler/sources.h"

#define PATIENCE (2 * SWI_SECOND)

static void stop_timers(void *unused)
{
    (void)unused;
    for (struct swi_sampler *each = swi_runtime_threads.collector.samplers; each; each = each->next)
        swi_sources_check_signal(each);
}

/* Takes what is pending for this thread, and keeps in *kept one that is the program's. */
static void take_pending(siginfo_t *kept)
{
    const uint64_t set = swi_signal_bit(SWI_TIMER_SIGNAL);
    const struct timespec no_wait = {0, 0};
    siginfo_t info = {0};
    /* There is room for one for the thread and one for the process, and one from each timer. */
    for (int i = 0; i < 16 && swi_sys(SYS_rt_sigtimedwait, &set, &info, &no_wait, sizeof set) > 0;
         i++)
        if (!swi_timer_sent(&info))
            *kept = info;
}

int swi_release_sigurg(void)
{
    if (swi_mailbox_is_mine(&swi_runtime_threads.collector_box))
        return -EDEADLK;
    if (!swi_runtime_is_up()) {
        swi_timers_forbid();
        return 0;
    }
    /* Putting the default action back discards what is pending, the program's own included. */
    siginfo_t kept = {0};
    take_pending(&kept);
    swi_timers_forbid();
    int result = swi_mailbox_call(&swi_runtime_threads.collector_box, stop_timers, NULL,
                                  swi_now() + PATIENCE);
    take_pending(&kept);
    if (kept.si_signo)
        swi_sys(SYS_rt_tgsigqueueinfo, swi_getpid(), swi_gettid(), kept.si_signo, &kept);
    return result < 0 && result != -ESRCH ? -ETIMEDOUT : 0;
}
