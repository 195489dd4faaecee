/* Keeps our threads asleep while a crash handler of the program's runs. */
#include "monitor/crash/pause_threads.h"

#include "base/clock.h"
#include "monitor/settings.h"
#include "process/signals.h"
#include "sampler/timer_source.h"

/* Looks are rare, because each is a moment awake. */
#define LOOK_INTERVAL (5 * SWI_SECOND)
enum { LOOKS_MAX = 24 };

/* The thread that wants it. This orders no other memory. */
static uint32_t wanted;

/* siglongjmp() unblocks the signal that swi_pause_threads() has blocked. */
static bool is_in_handler(int tid)
{
    struct swi_tasks tasks;
    struct swi_proc_status status;
    return swi_tasks_init(&tasks, &swi_own_process, false, NULL) == 0 && !tasks.foreign_namespace &&
           swi_task_status(&tasks, tid, &status) == 0 &&
           status.blocked_signals & swi_signal_bit(SWI_TIMER_SIGNAL);
}

static void stand_still(void *flush_first)
{
    if (flush_first)
        swi_monitor_settings.flush_captures(NULL);
    uint32_t tid;
    for (int looks = 0; looks < LOOKS_MAX && (tid = __atomic_load_n(&wanted, __ATOMIC_RELAXED));
         looks++)
        if (!swi_futex_wait(&wanted, tid, swi_now() + LOOK_INTERVAL) && !is_in_handler((int)tid))
            break;
    swi_unpause_threads();
}

/* Only the kernel can say that a thread is asleep: one that said so itself has still to get there.
 */
static void halt(struct swi_mailbox *box, void *flush_first)
{
    unsigned before = swi_futex_sleepers(&wanted);
    uint64_t deadline = swi_now() + SWI_SECOND;
    if (swi_mailbox_post(box, stand_still, flush_first))
        while (swi_futex_sleepers(&wanted) == before &&
               __atomic_load_n(&wanted, __ATOMIC_RELAXED) && swi_now() < deadline)
            swi_sleep_until(swi_now() + 200 * SWI_US);
}

void swi_pause_threads(void)
{
    struct swi_runtime_threads *threads = swi_runtime_threads_to_ask();
    swi_mask_signals(SIG_BLOCK, swi_signal_bit(SWI_TIMER_SIGNAL));
    if (!threads || __atomic_exchange_n(&wanted, (uint32_t)swi_gettid(), __ATOMIC_RELAXED))
        return;
    halt(&threads->reporter_box, threads); /* first, since it may be waiting for the collector */
    halt(&threads->collector_box, NULL);
}

void swi_unpause_threads(void)
{
    if (__atomic_exchange_n(&wanted, 0, __ATOMIC_RELAXED))
        swi_futex_wake(&wanted);
}

void swi_standstill_reset_after_fork(void)
{
    wanted = 0;
}
