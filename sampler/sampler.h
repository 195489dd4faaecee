/* A sampler: some or all threads, followed at one rate into one flight recorder. Everything here
 * runs on the collector, and takes no lock of the host's. */
#ifndef SWI_SAMPLER_SAMPLER_H
#define SWI_SAMPLER_SAMPLER_H

#include "sampler/collector.h"
#include "sampler/cpu_budget.h"
#include "sampler/followed.h"
#include "sampler/idle_threads.h"
#include "table/history.h"

enum swi_engine { SWI_ENGINE_AUTO, SWI_ENGINE_PERF, SWI_ENGINE_TIMER };

/* Checked, with every default filled in. */
struct swi_sampler_config {
    const int *tids; /* with none, all threads; read only while the sampler is created */
    size_t tid_count;
    enum swi_engine engine;
    uint64_t period_ns;
    uint64_t history_ns;
    size_t depth;
    size_t table_bytes;
    size_t log_bytes;
    uint64_t cpu_budget_us;
    bool streamed;              /* a capture must get each sample before it expires */
    struct swi_mailbox *writer; /* the capture's; rung when the sampler stops being quiet */
};

struct swi_sampler_counts {
    uint64_t periods[SWI_STATE_COUNT];
    uint64_t perf_samples;
    uint64_t timer_samples;
    uint64_t blocked_samples;
    uint64_t truncated; /* of those three */
};

/* One pass over the active threads, which may take several rounds. */
struct swi_pass {
    uint64_t begun_ns;
    size_t next;  /* a place in `active` */
    size_t moved; /* how many threads it has found to have run */
    size_t last_moved;
    uint64_t last_length_ns;
};

struct swi_sampler {
    struct swi_sampler *next;
    struct swi_collector *collector;
    struct swi_sampler_config config;
    struct swi_history history;
    struct swi_sampler_counts counts;
    SWI_VEC(struct swi_followed) threads; /* by rising number in /proc */
    SWI_VEC(uint32_t) active; /* the places of those that are not idle, or have a source */
    struct swi_idle_threads idle;
    struct swi_pass pass;
    struct swi_cpu_budget budget;
    uint64_t started_ns;
    uint64_t stopped_ns; /* 0 while it runs */

    uint64_t next_look_ns;
    uint64_t look_slack_ns;  /* a wake-up this much earlier serves for that look */
    uint64_t alert_until_ns; /* looks come at the full rate until then */
    uint64_t moved_ns;       /* the last look that found any thread active */
    uint64_t changed_ns;     /* the last that found one at work, or in another wait than before */
    uint64_t affordable_ns;  /* the budget allows no round before this */
    uint64_t lengthened_ns;  /* the last try to lengthen the rings */
    bool quiet;
    uint64_t random;
    size_t costly_looks;
    size_t timers;
    size_t ring_budget; /* for the rings of all samplers together */

    /* The thread list's: */
    size_t most_threads;
    size_t listed_count; /* what /proc counted at the last listing; 0 asks for a new one */
    uint64_t listed_ns;
    uint64_t first_source_ns;  /* when the first thread gets its source, if it has yet to */
    uint64_t cpu_explained_ns; /* CPU time from before the start, and of threads that ended */
};

/* Starts it. Returns 0 or a negative errno: -ESRCH for a tid that is not ours. */
int swi_sampler_create(struct swi_collector *collector, const struct swi_sampler_config *config,
                       struct swi_sampler **out, struct swi_error *error);

/* Takes the sources off the threads. The history stays. */
void swi_sampler_stop(struct swi_sampler *sampler);
void swi_sampler_destroy(struct swi_sampler *sampler);

/* Does what is due, and returns when it next needs to run. */
uint64_t swi_sampler_round(struct swi_sampler *sampler, uint64_t now_ns);

/* Brings every thread's history up to now, with marks for the time that still lacks a stack. */
void swi_sampler_settle(struct swi_sampler *sampler);

enum swi_export_kind {
    SWI_EXPORT_WHOLE,
    /* Of a crowd of idle threads, only the clocks are read. A log's snapshot reads their names. */
    SWI_EXPORT_FOR_LOG,
};

/* Settles, then adds the samples in [from_ns, to_ns) that are within the history to a profile. */
void swi_sampler_export(struct swi_sampler *sampler, struct swi_profile *profile, uint64_t from_ns,
                        uint64_t to_ns, enum swi_export_kind kind);

/* Whether it cannot have a sample yet. Most programs end that soon. Any thread may ask. */
bool swi_sampler_is_young(const struct swi_sampler *sampler);

/* Whether no thread has run for a second, so that there is nothing new but their waiting. Any
 * thread may ask. */
static inline bool swi_sampler_is_quiet(const struct swi_sampler *sampler)
{
    return __atomic_load_n(&sampler->quiet, __ATOMIC_SEQ_CST);
}

static inline bool swi_wants_full_rate(const struct swi_sampler *sampler)
{
    return sampler->config.cpu_budget_us >= SWI_BUDGET_FULL_RATE;
}

static inline struct swi_history_thread *swi_record_of(struct swi_sampler *sampler,
                                                       const struct swi_followed *thread)
{
    return &sampler->history.threads.at[thread->record];
}

#endif
