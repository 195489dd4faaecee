/* The timer source: a timer on a thread's CPU clock, whose signal handler copies registers and
 * stack into a pool that the collector drains. Only the collector calls these functions. */
#ifndef SWI_SAMPLER_TIMER_SOURCE_H
#define SWI_SAMPLER_TIMER_SOURCE_H

#include "base/mailbox.h"
#include "process/tasks.h"
#include "unwind/unwind.h"

#include <signal.h>

/* Its default action is to do nothing. A host that resets its handlers, or a signal that outlives
 * sampling, therefore cannot kill the process, as SIGPROF or a real-time signal would. */
enum { SWI_TIMER_SIGNAL = SIGURG };

enum { SWI_TIMERS_MAX = 1024, SWI_TIMER_SLOTS_MAX = 256 };

struct swi_timer;

/* `collector` is rung when the pool is half full. Returns 0; -EBUSY if the host has taken the
 * signal; or another negative errno. */
int swi_timer_start(int tid, uint64_t period_ns, struct swi_mailbox *collector,
                    struct swi_timer **out);

/* `task` is its thread, or NULL if it has never run. */
void swi_timer_stop(struct swi_timer *timer, const struct swi_tasks *tasks,
                    const struct swi_task *task);

/* Lets the handler copy just the bytes in use. 0: not known. */
void swi_timer_set_stack_top(struct swi_timer *timer, uint64_t top);

/* Periods whose samples found the pool full since the last call. */
uint32_t swi_timer_take_lost(struct swi_timer *timer);

/* Whether our handler still gets the signal. One that the host has merely reset is put back. */
bool swi_timer_signal_is_ours(void);

/* For any thread: from now on the signal is never ours. */
void swi_timers_forbid(void);

/* For any thread: whether one of our timers sent the signal. */
bool swi_timer_sent(const siginfo_t *info);

struct swi_timer_sample {
    const struct swi_timer *timer;
    uint64_t time_ns;
    uint32_t periods;
    int cpu; /* -1 if unknown */
    struct swi_snapshot snapshot;
};

/* How many samples the pool holds. It never changes. */
size_t swi_timer_slot_count(void);

/* Lists the samples that wait, oldest first. They stay valid until released. */
size_t swi_timer_gather(struct swi_timer_sample *samples[SWI_TIMER_SLOTS_MAX]);
void swi_timer_release(struct swi_timer_sample *sample);

/* For a forked child, which has no timers and no pool: gives the signal back. */
void swi_timers_reset_after_fork(void);

#endif
