/* Keeps a sampler's list of threads as they come and go. */
#include "sampler/thread_list.h"

#include "base/clock.h"
#include "base/search.h"
#include "base/sort.h"
#include "process/own_threads.h"
#include "sampler/attribute.h"
#include "sampler/policy.h"
#include "sampler/poll_thread.h"
#include "sampler/sources.h"

enum listing_kind { AT_START, WHOLE, WITHIN_BUDGET };

/* What following a thread costs, for planning. */
#define FOLLOWING_COST (100 * SWI_US)

struct listing {
    struct swi_sampler *sampler;
    size_t known; /* threads[0 .. known) are in order */
    enum listing_kind kind;
    size_t room; /* threads are followed up to this count, and beyond it if they use CPU time */
    bool out_of_memory;
};

static bool has_lower_tid(const void *item, const void *key)
{
    return ((const struct swi_followed *)item)->task.proc_tid < *(const int *)key;
}

static struct swi_followed *search(struct swi_followed *threads, size_t count, int proc_tid)
{
    size_t low = swi_partition_point(threads, count, sizeof *threads, has_lower_tid, &proc_tid);
    return low < count && threads[low].task.proc_tid == proc_tid ? &threads[low] : NULL;
}

struct swi_followed *swi_thread_list_find(struct swi_sampler *sampler, int tid)
{
    struct swi_followed *thread = search(sampler->threads.at, sampler->threads.count, tid);
    if (sampler->collector->tasks.foreign_namespace) {
        thread = NULL;
        for (size_t i = 0; !thread && i < sampler->threads.count; i++)
            thread = sampler->threads.at[i].task.tid == tid ? &sampler->threads.at[i] : NULL;
    }
    return thread && !thread->ended ? thread : NULL;
}

/* Without memory for the list it counts as idle, and so is polled all the same. */
void swi_thread_list_set_idle(struct swi_sampler *sampler, struct swi_followed *thread, bool idle)
{
    uint32_t *place =
        thread->listed || (idle && !swi_has_source(thread)) ? NULL : swi_vec_push(&sampler->active);
    if (place)
        *place = (uint32_t)(thread - sampler->threads.at);
    thread->listed |= place != NULL;
    sampler->idle.count -= thread->idle;
    thread->idle = idle || !thread->listed;
    sampler->idle.count += thread->idle;
}

/* After threads have changed places. */
static void list_active(struct swi_sampler *sampler)
{
    sampler->active.count = 0;
    for (size_t i = 0; i < sampler->threads.count; i++) {
        struct swi_followed *thread = &sampler->threads.at[i];
        thread->listed = false;
        swi_thread_list_set_idle(sampler, thread, thread->idle);
    }
}

static bool is_wanted(const struct swi_sampler_config *config, int tid)
{
    for (size_t i = 0; i < config->tid_count; i++)
        if (config->tids[i] == tid)
            return true;
    return !config->tid_count && !swi_thread_is_ours(tid);
}

static void start_account(struct swi_sampler *sampler, struct swi_followed *thread, uint64_t clock,
                          bool at_start)
{
    const struct swi_tasks *tasks = &sampler->collector->tasks;
    struct swi_proc_status status;
    if (swi_task_status(tasks, thread->task.proc_tid, &status) == 0)
        thread->times_blocked = status.times_blocked;
    swi_task_schedstat(tasks, &thread->task, &thread->schedstat);
    /* A thread born since the start has spent all its CPU time on our watch. */
    uint64_t now = swi_now();
    uint64_t missed = at_start ? 0 : SWI_MIN(clock, now - sampler->started_ns);
    thread->account = (struct swi_time_account){.period_ns = sampler->config.period_ns,
                                                .next_ns = now - missed,
                                                .seen_ns = now - missed,
                                                .cpu_clock = clock - missed};
    sampler->idle.explained_ns += thread->account.cpu_clock;
    thread->looked_ns = thread->followed_ns = thread->moved_ns = thread->waits_seen_ns = now;
    thread->recheck_ns = now + SWI_MS;
    thread->paused_ns = sampler->collector->paused_ns;
}

static void consider(void *context, int proc_tid)
{
    struct listing *listing = context;
    struct swi_sampler *sampler = listing->sampler;
    struct swi_tasks *tasks = &sampler->collector->tasks;
    struct swi_task task;
    struct swi_proc_stat stat;
    uint64_t clock;
    if (search(sampler->threads.at, listing->known, proc_tid) ||
        !swi_task_init(&task, tasks, proc_tid) || !is_wanted(&sampler->config, task.tid) ||
        !swi_clock_read(swi_thread_clock(task.tid, SWI_CPU_EXACT), &clock))
        return;
    if (sampler->threads.count >= listing->room && clock < SWI_MS) {
        sampler->listed_count = 0;
        return;
    }
    if (swi_task_stat(tasks, proc_tid, &stat) < 0 || stat.state == 'Z' || stat.state == 'X')
        return;
    uint32_t record = swi_history_add_thread(&sampler->history, task.tid, stat.start_ticks);
    struct swi_followed *thread = record ? swi_vec_push(&sampler->threads) : NULL;
    if (!thread) {
        listing->out_of_memory = true;
        if (record)
            swi_history_end_thread(&sampler->history, record);
        return;
    }
    *thread = (struct swi_followed){.task = task, .record = record, .turn = swi_first_turn(record)};
    memcpy(swi_record_of(sampler, thread)->name, stat.name, sizeof stat.name);
    swi_task_keep_open(&thread->task, tasks);
    start_account(sampler, thread, clock, listing->kind == AT_START);
}

static int by_proc_tid(const void *a, const void *b, void *context)
{
    (void)context;
    return SWI_ORDER(((const struct swi_followed *)a)->task.proc_tid,
                     ((const struct swi_followed *)b)->task.proc_tid);
}

/* New threads have the highest numbers until those wrap around. */
static void sort_threads(struct swi_sampler *sampler, size_t in_order)
{
    struct swi_followed *threads = sampler->threads.at;
    size_t next = SWI_MAX(in_order, 1U);
    while (next < sampler->threads.count &&
           by_proc_tid(&threads[next - 1], &threads[next], NULL) < 0)
        next++;
    if (next < sampler->threads.count)
        swi_sort(threads, sampler->threads.count, sizeof *threads, by_proc_tid, NULL);
}

/* Threads beyond the most that there have been are free: that cost comes once. */
static size_t room_for_threads(const struct swi_sampler *sampler, size_t count)
{
    int64_t balance = SWI_MAX(sampler->budget.balance_ns[SWI_FOR_NEW_THREADS], 0);
    return sampler->threads.count + swi_sub_saturating(count, sampler->most_threads) +
           ((uint64_t)balance + FOLLOWING_COST - 1) / FOLLOWING_COST;
}

static int list_threads(struct swi_sampler *sampler, enum listing_kind kind)
{
    const struct swi_tasks *tasks = &sampler->collector->tasks;
    bool at_start = kind == AT_START;
    size_t count = sampler->listed_count = swi_tasks_count(tasks);
    struct listing listing = {sampler, sampler->threads.count, kind,
                              kind == WITHIN_BUDGET ? room_for_threads(sampler, count) : SIZE_MAX,
                              false};
    sampler->most_threads = SWI_MAX(sampler->most_threads, count);
    sampler->listed_ns = swi_now();
    int result = swi_tasks_each(tasks, consider, &listing);
    for (size_t i = listing.known; i < sampler->threads.count; i++) {
        struct swi_followed *thread = &sampler->threads.at[i];
        /* A new program's only thread is waiting for this. To unwind it would hold it up. */
        bool is_starter = at_start && sampler->threads.count == 1 && !sampler->config.tid_count &&
                          thread->account.cpu_clock < 50 * SWI_MS;
        if (!is_starter)
            swi_poll_thread(sampler, thread, SWI_POLL_SAMPLE);
        /* So would its ring, by 7 ms if it is the system's first, and many programs end at once. */
        if (is_starter && sampler->config.engine == SWI_ENGINE_AUTO)
            sampler->first_source_ns =
                swi_now() + SWI_MIN(sampler->config.period_ns / 5, 2 * SWI_MS);
        else if (!thread->ended)
            swi_sources_begin(sampler, thread);
    }
    if (sampler->threads.count > listing.known) {
        sort_threads(sampler, listing.known);
        list_active(sampler);
    }
    return listing.out_of_memory ? -ENOMEM : result;
}

/* The CPU time of the threads that we follow, and of our own. */
static uint64_t known_cpu(const struct swi_sampler *sampler)
{
    uint64_t total = swi_own_cpu();
    for (size_t i = 0; i < sampler->threads.count; i++)
        total += sampler->threads.at[i].account.cpu_clock;
    return total;
}

int swi_thread_list_begin(struct swi_sampler *sampler, struct swi_error *error)
{
    int result = list_threads(sampler, AT_START);
    if (result < 0)
        return swi_fail(error, result, "cannot list the threads in /proc/self/task: %s",
                        swi_strerror(result));
    for (size_t i = 0; i < sampler->config.tid_count; i++)
        if (!swi_thread_list_find(sampler, sampler->config.tids[i]))
            return swi_fail(error, -ESRCH,
                            "thread %d is not a live thread of this process; pass the result of "
                            "gettid()",
                            sampler->config.tids[i]);
    uint64_t known = known_cpu(sampler);
    uint64_t process = 0;
    swi_clock_read(CLOCK_PROCESS_CPUTIME_ID, &process);
    sampler->cpu_explained_ns = swi_sub_saturating(process, known);
    return 0;
}

/* Those of the new threads that are beyond the former most, or use CPU time, are not charged for.
 */
static void list_within_budget(struct swi_sampler *sampler)
{
    size_t known = sampler->threads.count;
    size_t most = sampler->most_threads;
    size_t room = room_for_threads(sampler, 0) - known;
    list_threads(sampler, WITHIN_BUDGET);
    size_t added = sampler->threads.count - known;
    size_t charged = SWI_MIN(swi_sub_saturating(added, sampler->most_threads - most), room);
    uint64_t cost = swi_collector_take_cpu(sampler->collector);
    swi_budget_spend(&sampler->budget, SWI_FOR_NEW_THREADS, added ? cost * charged / added : cost);
}

void swi_thread_list_find_new(struct swi_sampler *sampler, uint64_t now_ns)
{
    /* A listing costs about a microsecond a thread, and twice that for one that is passed over. */
    bool in_debt = !swi_budget_level(&sampler->budget, SWI_FOR_NEW_THREADS);
    uint64_t pause =
        in_debt ? sampler->most_threads * SWI_MS : sampler->threads.count * 100 * SWI_US;
    if (sampler->config.tid_count || swi_thread_is_starting() ||
        now_ns < sampler->listed_ns + SWI_MIN(pause, 2 * SWI_SECOND))
        return;
    /* An equal count could hide a new thread only behind one that ended: we find that at our next
     * look at it, or, if it was our own, by listing now and then all the same. */
    uint64_t stale = (sampler->quiet ? 10 : 1) * SWI_SECOND + sampler->threads.count * 10 * SWI_MS;
    if (swi_tasks_count(&sampler->collector->tasks) != sampler->listed_count ||
        now_ns > sampler->listed_ns + stale)
        list_within_budget(sampler);
}

void swi_thread_list_find_all(struct swi_sampler *sampler)
{
    if (!sampler->config.tid_count && !swi_thread_is_starting())
        list_threads(sampler, WHOLE);
}

static void let_go(struct swi_sampler *sampler, struct swi_followed *thread)
{
    swi_sources_end(sampler, thread);
    if (thread->unknown)
        swi_attribute_blocked(sampler, thread, UINT32_MAX, thread->stand_in);
    swi_attribute_runnable(sampler, thread, UINT32_MAX);
    swi_write_off_cpu(sampler, thread, sampler->config.period_ns);
    swi_stack_table_release(&sampler->history.stacks, thread->wait.stack);
    swi_stack_table_release(&sampler->history.stacks, thread->stand_in.stack);
    swi_set_latest_stack(sampler, thread, 0);
    sampler->idle.count -= thread->idle;
    swi_history_end_thread(&sampler->history, thread->record);
    swi_task_deinit(&thread->task, &sampler->collector->tasks);
    /* What no sample has covered is left to count as unseen. */
    sampler->cpu_explained_ns += thread->account.cpu_clock - (uint64_t)thread->account.cpu_due;
    sampler->listed_count = 0;
}

void swi_thread_list_drop_ended(struct swi_sampler *sampler)
{
    for (size_t i = 0; i < sampler->threads.count; i++)
        if (sampler->threads.at[i].ended)
            let_go(sampler, &sampler->threads.at[i]);
    size_t kept = 0;
    for (size_t i = 0; i < sampler->threads.count; i++)
        if (!sampler->threads.at[i].ended)
            sampler->threads.at[kept++] = sampler->threads.at[i];
    sampler->threads.count = kept;
    list_active(sampler);
}

void swi_thread_list_count_unseen(struct swi_sampler *sampler, uint64_t process_cpu_ns)
{
    if (sampler->config.tid_count)
        return;
    uint64_t unseen =
        swi_sub_saturating(process_cpu_ns, sampler->cpu_explained_ns + known_cpu(sampler));
    uint64_t *lost = &sampler->history.lost[SWI_LOSS_THREAD_UNSEEN];
    *lost = SWI_MAX(*lost, unseen / sampler->config.period_ns);
}
