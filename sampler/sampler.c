/* A sampler's life. */
#include "sampler/sampler.h"

#include "base/clock.h"
#include "base/map.h"
#include "sampler/policy.h"
#include "sampler/poll_thread.h"
#include "sampler/round.h"
#include "sampler/sources.h"
#include "sampler/thread_list.h"
#include "table/export.h"

static int start(struct swi_sampler *sampler, struct swi_error *error)
{
    const struct swi_sampler_config *config = &sampler->config;
    struct swi_collector *collector = sampler->collector;
    if (swi_history_init(&sampler->history, config->table_bytes, config->log_bytes,
                         config->period_ns) < 0)
        return swi_fail(error, -ENOMEM,
                        "cannot map %zu KiB for the stack table and sample log; ask for less, or "
                        "check ulimit -v",
                        (config->table_bytes + config->log_bytes) >> 10);
    swi_sources_read_limits(sampler);
    swi_collector_begin_round(collector);
    sampler->random = sampler->changed_ns = sampler->moved_ns = sampler->started_ns = swi_now();
    sampler->pass.begun_ns = sampler->started_ns;
    sampler->budget = swi_cpu_budget(config->cpu_budget_us, sampler->started_ns);
    int result = swi_thread_list_begin(sampler, error);
    if (result == 0 && config->engine == SWI_ENGINE_PERF && collector->perf_denied[0])
        return swi_fail(error, -EACCES, "%s; the auto and timer engines work without them",
                        collector->perf_denied);
    sampler->config.tids = NULL;
    sampler->next_look_ns = swi_now() + swi_look_interval(config->period_ns, true) / 2;
    return result;
}

int swi_sampler_create(struct swi_collector *collector, const struct swi_sampler_config *config,
                       struct swi_sampler **out, struct swi_error *error)
{
    struct swi_sampler *sampler = swi_map(sizeof *sampler, NULL);
    if (!sampler)
        return swi_fail(error, -ENOMEM, "cannot map memory for a sampler; check ulimit -v");
    *sampler = (struct swi_sampler){
        .next = collector->samplers, .collector = collector, .config = *config};
    collector->samplers = sampler;
    int result = start(sampler, error);
    if (result < 0)
        swi_sampler_destroy(sampler);
    else
        *out = sampler;
    return result;
}

bool swi_sampler_is_young(const struct swi_sampler *sampler)
{
    return swi_now() - sampler->started_ns < sampler->config.period_ns;
}

static void begin_first_source(struct swi_sampler *sampler)
{
    if (!sampler->first_source_ns)
        return;
    uint64_t begun = swi_now();
    swi_sources_begin(sampler, sampler->threads.at);
    swi_collector_exempt(sampler->collector, begun);
    sampler->first_source_ns = 0;
}

static void settle(struct swi_sampler *sampler, enum swi_export_kind kind)
{
    if (sampler->stopped_ns)
        return;
    begin_first_source(sampler);
    uint64_t process_cpu = 0;
    swi_clock_read(CLOCK_PROCESS_CPUTIME_ID, &process_cpu);
    swi_collector_begin_round(sampler->collector);
    swi_thread_list_find_all(sampler);
    bool by_clock = kind == SWI_EXPORT_FOR_LOG && sampler->idle.count > SWI_FEW_IDLE_THREADS;
    for (size_t i = 0; i < sampler->threads.count; i++) {
        struct swi_followed *thread = &sampler->threads.at[i];
        if (by_clock && thread->idle)
            swi_poll_thread(sampler, thread, SWI_POLL_NO_LOOK);
        if (!by_clock || !thread->idle)
            swi_poll_thread(sampler, thread, SWI_POLL_SETTLE);
    }
    swi_thread_list_drop_ended(sampler);
    swi_thread_list_count_unseen(sampler, process_cpu);
}

void swi_sampler_settle(struct swi_sampler *sampler)
{
    settle(sampler, SWI_EXPORT_WHOLE);
}

void swi_sampler_export(struct swi_sampler *sampler, struct swi_profile *profile, uint64_t from_ns,
                        uint64_t to_ns, enum swi_export_kind kind)
{
    settle(sampler, kind);
    /* Runs that began earlier are kept whole, so only their threads would reach further back. */
    uint64_t end = sampler->stopped_ns ? sampler->stopped_ns : swi_now();
    uint64_t oldest = swi_sub_saturating(end, sampler->config.history_ns);
    swi_export_process(profile);
    swi_export_window(profile, &sampler->history, sampler->collector->modules,
                      SWI_MAX(from_ns, oldest), to_ns);
}

static void release_threads(struct swi_sampler *sampler)
{
    for (size_t i = 0; i < sampler->threads.count; i++)
        sampler->threads.at[i].ended = true;
    swi_thread_list_drop_ended(sampler);
    swi_vec_deinit(&sampler->threads);
    swi_vec_deinit(&sampler->active);
}

void swi_sampler_stop(struct swi_sampler *sampler)
{
    if (sampler->stopped_ns)
        return;
    swi_sampler_settle(sampler);
    sampler->stopped_ns = swi_now();
    release_threads(sampler);
}

void swi_sampler_destroy(struct swi_sampler *sampler)
{
    release_threads(sampler);
    struct swi_sampler **link = &sampler->collector->samplers;
    while (*link != sampler)
        link = &(*link)->next;
    *link = sampler->next;
    if (!sampler->collector->samplers)
        swi_task_deinit(&sampler->collector->self, &sampler->collector->tasks);
    swi_history_deinit(&sampler->history);
    swi_unmap(sampler, sizeof *sampler);
}

uint64_t swi_sampler_round(struct swi_sampler *sampler, uint64_t now_ns)
{
    if (sampler->stopped_ns)
        return SWI_NEVER;
    if (now_ns < sampler->first_source_ns)
        return sampler->first_source_ns;
    begin_first_source(sampler);
    return swi_run_round(sampler, now_ns);
}
