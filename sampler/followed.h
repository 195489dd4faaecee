/* What a sampler knows of a live thread. */
#ifndef SWI_SAMPLER_FOLLOWED_H
#define SWI_SAMPLER_FOLLOWED_H

#include "process/tasks.h"
#include "sampler/perf_source.h"
#include "sampler/time_account.h"
#include "sampler/timer_source.h"

/* Where a look found the thread blocked. */
struct swi_seen_wait {
    uint32_t stack; /* held; 0 if it was not blocked */
    int16_t syscall;
    uint64_t object; /* see swi_wait_object() */
};

static inline struct swi_seen_wait swi_wait_at_mark(uint32_t mark)
{
    return (struct swi_seen_wait){mark, -1, 0};
}

/* Which of the history's notes on a thread says what. */
enum { SWI_NOTE_PERF, SWI_NOTE_TIMER, SWI_NOTE_BLOCKED, SWI_NOTE_SCRIPT };

struct swi_followed {
    /* What every round reads comes first. */
    struct swi_perf_source perf;
    struct swi_timer *timer;
    bool ended;
    bool idle;    /* it has been in one wait for long; see sampler/idle_threads.h */
    bool listed;  /* among the sampler's active threads */
    bool unknown; /* it has been off the CPU since the last look, and the budget allowed no other */

    struct swi_task task;
    uint32_t record; /* its index in the history */
    struct swi_time_account account;
    uint64_t followed_ns;
    uint64_t moved_ns; /* when its clock was last found to have moved */
    uint64_t recheck_ns;
    uint64_t paused_ns; /* the collector's, at the last look */
    struct swi_proc_schedstat schedstat;
    uint64_t times_blocked;
    uint64_t waits_seen_ns; /* the last look that left no blocked time unexplained */
    bool flickers;          /* see swi_is_flickering() */
    uint64_t unsplit_ns;    /* time off the CPU since `schedstat` was read */
    uint64_t looked_ns;     /* the last poll that left its state known */
    uint64_t focused_ns;    /* the last that a fault which may be forming asked for */
    uint64_t work_began_ns; /* of the watched work that was last in focus */
    uint64_t look_reach_ns; /* how far back in that work a look may be taken to hold */

    struct swi_seen_wait wait;
    struct swi_proc_syscall call;  /* while wait.stack is set; number -1 if unknown */
    uint64_t wait_began_ns;        /* see swi_wait_start() */
    uint16_t turn;                 /* see swi_take_turn() */
    struct swi_seen_wait stand_in; /* gets the blocked time that passes between sparse looks */
    uint32_t misses;               /* looks since then that found the thread running */

    uint32_t latest_stack; /* held; of its last sample or wait, 0 if it has run unseen since */
    uint64_t stack_top;
    size_t deepest;       /* the most stack that a sample has needed */
    uint32_t written_off; /* timer periods given to a mark before their sample came */
    bool throttled;       /* these two explain CPU time that the ring has no sample for */
    bool ring_overflowed;

    /* For the choice of source: */
    uint32_t ring_samples;
    bool much_in_kernel;
    bool runs_scripts; /* it has been seen in an interpreter: see sampler/script_source.h */
    bool takes_signals;
    uint8_t timer_refusals;
    uint64_t no_timer_until_ns;
    uint64_t no_timer_until_cpu_ns; /* by its own clock */
    uint64_t mask_checked_ns;
    uint64_t masked_cpu_ns; /* its clock when its signal was found blocked; 0 since any sample */
    uint64_t signalled_ns;  /* the time of the timer's last sample */
    uint64_t window_cpu_ns; /* its clocks when the kernel's share was last judged */
    uint64_t window_kernel_ns;
};

static inline bool swi_has_source(const struct swi_followed *thread)
{
    return thread->perf.ring.control || thread->timer;
}

/* Whether the last poll found it on a CPU or waiting for one. */
static inline bool swi_was_running(const struct swi_followed *thread)
{
    return !thread->wait.stack && !thread->unknown;
}

#endif
