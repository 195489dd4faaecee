/* The collector: the thread that drains the sources, unwinds, and owns every sampler. Others
 * reach it through its mailbox; all else here is for that thread alone. */
#ifndef SWI_SAMPLER_COLLECTOR_H
#define SWI_SAMPLER_COLLECTOR_H

#include "base/mailbox.h"
#include "process/stops.h"
#include "sampler/timer_source.h"
#include "symbolize/modules.h"

struct swi_sampler;

struct swi_collector {
    struct swi_mailbox *mailbox;
    struct swi_tasks tasks;
    struct swi_task self;
    struct swi_modules *modules;
    struct swi_unwinder *unwinder;
    enum swi_interpreter_kind interpreter;
    bool memory_hidden; /* a seccomp filter leaves no way to read it */
    struct swi_sampler *samplers;

    /* Runs after each round, and returns when it next wants to. May be NULL. */
    uint64_t (*watcher)(uint64_t now_ns);

    size_t ring_bytes;
    uint64_t no_rings_until_ns;
    bool kernel_denied;    /* perf events work for user code only */
    char perf_denied[192]; /* why they do not work at all, or "" */

    /* Of the round under way: */
    uint64_t cpu_taken_ns; /* this thread's CPU clock, up to which its time is spoken for */
    bool is_unmetered;
    bool modules_checked;
    struct swi_timer_sample *timer_samples[SWI_TIMER_SLOTS_MAX];
    size_t timer_sample_count;

    struct swi_stop_detector stops;
    uint64_t paused_ns; /* how long the process has been stopped, in all */
    uint64_t wake_ns;
    uint64_t next_chores_ns;
    uint32_t heard;
    bool host_has_ended;

    struct swi_raw_frame *frames; /* SWI_DEPTH_MAX, and a mark */
    void *copy;                   /* SWI_STACK_COPY_MAX bytes */
};

/* `own_fds`: this thread's descriptors are detached from the host's. Deinit is safe after either
 * result. */
int swi_collector_init(struct swi_collector *collector, struct swi_mailbox *mailbox, bool own_fds,
                       enum swi_interpreter_kind interpreter, struct swi_error *error);
void swi_collector_deinit(struct swi_collector *collector);

/* A job for the prepare step. libunwind sets itself up at its first use, with calls such as mincore
 * that a filter installed by then may kill for. This is that first use. */
void swi_collector_start_libunwind(void *collector);

/* Sleeps until something is due or asked for, and does it. */
void swi_collector_step(struct swi_collector *collector);

/* For a job that looks at threads between two rounds. */
void swi_collector_begin_round(struct swi_collector *collector);

/* The CPU time that this thread has used since the last call, or else since it went to sleep: what
 * a budget is charged with. Jobs are left out. */
uint64_t swi_collector_take_cpu(struct swi_collector *collector);

/* Leaves out of that the work since this time by swi_now(), which was for running threads. */
void swi_collector_exempt(struct swi_collector *collector, uint64_t since_ns);

/* Whether it is known that no thread of the host has run for a second. */
bool swi_host_is_quiet(const struct swi_collector *collector);

/* The view to unwind with, checked against unloads once a round. */
const struct swi_code_view *swi_collector_code(struct swi_collector *collector);

#endif
