/* A sampler's life, and its round over the threads. */
#include "sampler/sampler.h"

#include "base/clock.h"
#include "base/index.h"
#include "base/map.h"
#include "sampler/drain.h"
#include "sampler/policy.h"
#include "sampler/poll_thread.h"
#include "sampler/sources.h"
#include "sampler/thread_list.h"
#include "table/export.h"

/* How far a capture may fall behind, however short the history. */
#define STREAM_LAG (10 * SWI_SECOND)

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
    sampler->moved_ns = sampler->started_ns = swi_now();
    int result = swi_thread_list_begin(sampler, error);
    if (result == 0 && config->engine == SWI_ENGINE_PERF && collector->perf_denied[0])
        return swi_fail(error, -EACCES, "%s; the auto and timer engines work without them",
                        collector->perf_denied);
    sampler->config.tids = NULL;
    sampler->next_look_ns = swi_now() + swi_look_interval(config->period_ns, 1) / 2;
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
    if (sampler->first_source_ns)
        swi_sources_begin(sampler, sampler->threads.at);
    sampler->first_source_ns = 0;
}

void swi_sampler_settle(struct swi_sampler *sampler)
{
    if (sampler->stopped_ns)
        return;
    begin_first_source(sampler);
    uint64_t process_cpu = 0;
    swi_clock_read(CLOCK_PROCESS_CPUTIME_ID, &process_cpu);
    swi_collector_begin_round(sampler->collector);
    sampler->listed_ns = 0;
    swi_thread_list_find_new(sampler, swi_now());
    for (size_t i = 0; i < sampler->threads.count; i++)
        swi_poll_thread(sampler, &sampler->threads.at[i], true);
    swi_thread_list_drop_ended(sampler);
    swi_thread_list_count_unseen(sampler, process_cpu);
}

void swi_sampler_export(struct swi_sampler *sampler, struct swi_profile *profile, uint64_t from_ns,
                        uint64_t to_ns)
{
    swi_sampler_settle(sampler);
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

/* Looks at the threads that are due. Returns whether the next look should come soon. */
static bool look_round(struct swi_sampler *sampler, uint64_t now)
{
    bool ended = false;
    swi_sources_check_signal(sampler);
    for (size_t i = 0; i < sampler->threads.count; i++) {
        struct swi_followed *thread = &sampler->threads.at[i];
        if (!thread->ended && (now >= thread->next_look_ns || swi_has_samples(sampler, thread)))
            swi_poll_thread(sampler, thread, false);
        ended |= thread->ended;
        if (!thread->ended && thread->moved_ns >= now) {
            swi_sources_review(sampler, thread);
            sampler->moved_ns = now;
        }
    }
    if (ended)
        swi_thread_list_drop_ended(sampler);
    size_t known = sampler->threads.count;
    swi_thread_list_find_new(sampler, now);
    uint64_t kept = SWI_MAX(sampler->config.history_ns, sampler->config.streamed ? STREAM_LAG : 0);
    swi_history_expire(&sampler->history, swi_sub_saturating(now, kept));
    if (sampler->threads.count > known)
        sampler->alert_until_ns = now + SWI_ALERT_TIME;
    return sampler->threads.count > known ||
           (sampler->moved_ns == now && now < sampler->alert_until_ns);
}

/* Within a quarter either way, so that looks do not fall in step with a periodic workload. */
static uint64_t jittered(struct swi_sampler *sampler, uint64_t interval)
{
    sampler->jitter = swi_hash_mix(sampler->jitter, interval);
    return interval - interval / 4 + sampler->jitter % (interval / 2);
}

uint64_t swi_sampler_round(struct swi_sampler *sampler, uint64_t now_ns)
{
    if (sampler->stopped_ns)
        return SWI_NEVER;
    if (now_ns < sampler->first_source_ns)
        return sampler->first_source_ns;
    begin_first_source(sampler);
    uint64_t period = sampler->config.period_ns;
    /* A round that is nearly due rides on this wake-up. */
    if (now_ns + sampler->look_slack_ns >= sampler->next_look_ns) {
        sampler->costly_looks = 0;
        bool soon = look_round(sampler, now_ns);
        uint64_t interval = swi_look_interval(period, sampler->costly_looks);
        uint64_t calm = swi_calm_interval(now_ns - sampler->moved_ns);
        sampler->next_look_ns =
            now_ns + jittered(sampler, soon ? interval : SWI_MAX(interval, calm));
        sampler->look_slack_ns = soon ? 2 * SWI_MS : calm / 2;
    }
    uint64_t wake = SWI_NEVER;
    for (size_t i = 0; i < sampler->threads.count; i++) {
        struct swi_followed *thread = &sampler->threads.at[i];
        if (thread->perf.ring.control) {
            uint64_t fill = swi_perf_fill_time(thread->perf.shape, period);
            uint64_t busy = SWI_MAX(fill / 3, swi_sub_saturating(fill, SWI_PERF_RING_TIME));
            wake = SWI_MIN(wake, now_ns + (thread->wait.stack ? fill - period : busy));
        }
        if (thread->ended || !swi_has_samples(sampler, thread))
            continue;
        /* Time off the CPU must be known first, or the samples would be dated too early. */
        bool woke = thread->wait.stack && !thread->flickers;
        swi_poll_thread(sampler, thread, false);
        if (woke) {
            sampler->next_look_ns = SWI_MIN(sampler->next_look_ns, now_ns + 10 * SWI_MS);
            sampler->look_slack_ns = 2 * SWI_MS;
            wake = SWI_MIN(wake, now_ns + SWI_MAX(period, SWI_MS));
        }
    }
    return SWI_MIN(wake, sampler->next_look_ns);
}
