/* Finds lasting cycles among the threads that a sampler follows. */
#include "monitor/deadlock_poll.h"

#include "base/clock.h"
#include "base/sys.h"
#include "fault/waits/graph.h"
#include "fault/waits/locks.h"
#include "fault/waits/probes.h"
#include "monitor/focus.h"

enum { SAVED_PERCENT = 75 };

/* The threads that may wait for ever, and their waits. */
struct waiters {
    struct swi_profile profile;
    struct swi_rows threads;
    SWI_VEC(uint64_t) since_ns; /* by the thread's index */
};

static bool may_wait_for_ever(const struct swi_followed *thread)
{
    bool has_timeout = thread->call.args[3] != 0;
    return thread->wait.stack && thread->wait.syscall == SYS_futex && !has_timeout &&
           swi_may_wait_for_lock(&thread->call);
}

static bool is_same_wait(const struct swi_proc_syscall *a, const struct swi_proc_syscall *b)
{
    return a->pc == b->pc && memcmp(a->args, b->args, 3 * sizeof *a->args) == 0;
}

/* Neighbours that wait for the same lock, as a pool's threads do, share one probe. */
static void probe_waiters(struct waiters *waiters, struct swi_sampler *sampler)
{
    struct swi_wait_query query = {&waiters->profile, &sampler->collector->tasks,
                                   sampler->collector->modules, swi_getpid(), .polling = true};
    struct swi_wait wait = {0};
    for (size_t i = 0; i < sampler->threads.count; i++) {
        const struct swi_followed *thread = &sampler->threads.at[i];
        if (!may_wait_for_ever(thread))
            continue;
        if (!waiters->profile.strings.count && swi_profile_init(&waiters->profile) < 0)
            return;
        if (!query.call || !is_same_wait(query.call, &thread->call)) {
            query.call = &thread->call;
            query.proc_tid = thread->task.proc_tid;
            wait = (struct swi_wait){0};
            swi_probe_wait(&query, &wait);
        }
        if (!wait.holders.count)
            continue;
        uint64_t *since = swi_vec_push(&waiters->since_ns);
        struct swi_thread_state *row =
            since ? swi_rows_push(&waiters->profile.faults.threads, &waiters->threads) : NULL;
        if (!row)
            return;
        *since = thread->wait_began_ns;
        *row = (struct swi_thread_state){query.pid, thread->task.tid, .wait = wait};
    }
}

struct cycle_age {
    uint64_t oldest_ns;
    uint64_t newest_ns;
};

static struct cycle_age age_of(const struct waiters *waiters, const struct swi_wait_graph *graph,
                               const struct swi_thread_state *first)
{
    struct cycle_age age = {SWI_NEVER, 0};
    const struct swi_thread_state *member = first;
    do {
        uint64_t since = waiters->since_ns.at[member - graph->threads];
        age = (struct cycle_age){SWI_MIN(age.oldest_ns, since), SWI_MAX(age.newest_ns, since)};
        member = swi_wait_graph_next(graph, member);
    } while (member != first);
    return age;
}

static bool is_known(const struct swi_deadlock_finder *finder, uint64_t hash)
{
    for (size_t i = 0; i < finder->known_count; i++)
        if (finder->known[i] == hash)
            return true;
    return false;
}

static void set_due(struct swi_deadlock_finder *finder, uint64_t due_ns)
{
    finder->due_ns = finder->due_ns ? SWI_MIN(finder->due_ns, due_ns) : due_ns;
}

static void search(struct swi_deadlock_finder *finder, const struct waiters *waiters,
                   const struct swi_wait_graph *graph, uint64_t now)
{
    uint64_t found[SWI_COUNT_OF(finder->known)];
    size_t count = 0;
    for (size_t i = 0; waiters->since_ns.at && i < graph->count && count < SWI_COUNT_OF(found);
         i++) {
        const struct swi_thread_state *thread = &graph->threads[i];
        if (swi_wait_graph_cycle(graph, thread) != thread)
            continue;
        uint64_t id = swi_wait_graph_cycle_id(graph, thread);
        struct cycle_age cycle = age_of(waiters, graph, thread);
        /* A signal restarts a futex wait and resets its age, so the oldest wait counts too. */
        uint64_t due =
            SWI_MIN(cycle.newest_ns + finder->after_ns, cycle.oldest_ns + 5 * finder->after_ns);
        if (is_known(finder, id) || (now >= due && finder->tell(thread->tid, cycle.newest_ns)))
            found[count++] = id;
        else
            set_due(finder, due > now ? due : now + finder->after_ns / 2);
    }
    memcpy(finder->known, found, count * sizeof *found);
    finder->known_count = count;
}

static void note_holders(struct swi_deadlock_finder *finder, const struct swi_wait_graph *graph)
{
    for (size_t i = 0; i < graph->count && finder->holder_count < SWI_COUNT_OF(finder->holders);
         i++) {
        int tid = graph->faults->holders.at[graph->threads[i].wait.holders.first].tid;
        bool repeats = finder->holder_count && finder->holders[finder->holder_count - 1] == tid;
        if (!repeats && !swi_wait_graph_next(graph, &graph->threads[i]))
            finder->holders[finder->holder_count++] = tid;
    }
}

/* A cycle can close only by a new wait, so equal hashes need no new search. 0 if all the waits are
 * too young to matter, as those for a lock that is merely busy are. */
static uint64_t hash_waits(const struct swi_sampler *sampler, uint64_t old_before_ns)
{
    uint64_t hash = 0;
    bool any_old = false;
    for (size_t i = 0; i < sampler->threads.count; i++) {
        const struct swi_followed *thread = &sampler->threads.at[i];
        if (!may_wait_for_ever(thread))
            continue;
        hash += swi_hash_mix(thread->moved_ns, thread->call.args[0]);
        any_old |= thread->wait_began_ns < old_before_ns;
    }
    return any_old ? hash : 0;
}

static void probe_and_search(struct swi_deadlock_finder *finder, struct swi_sampler *sampler,
                             uint64_t now)
{
    struct waiters waiters = {0};
    struct swi_wait_graph graph;
    finder->due_ns = 0;
    finder->holder_count = 0;
    probe_waiters(&waiters, sampler);
    swi_wait_graph_init(&graph, &waiters.profile.faults, waiters.threads);
    search(finder, &waiters, &graph, now);
    note_holders(finder, &graph);
    swi_wait_graph_deinit(&graph);
    swi_vec_deinit(&waiters.since_ns);
    swi_profile_deinit(&waiters.profile);
}

/* Waits change only in the sampler's rounds, so it needs no wake-up but for a cycle that is due. */
uint64_t swi_find_deadlocks(struct swi_deadlock_finder *finder, struct swi_sampler *sampler,
                            uint64_t now_ns)
{
    for (size_t i = 0; i < finder->holder_count; i++)
        swi_focus_on_holder(sampler, finder->holders[i], now_ns);
    bool is_due = finder->due_ns && now_ns >= finder->due_ns;
    if (is_due || now_ns >= finder->next_ns) {
        swi_collector_take_cpu(sampler->collector);
        uint64_t hash = hash_waits(sampler, swi_sub_saturating(now_ns, finder->after_ns / 4));
        if (is_due || hash != finder->waits_hash)
            probe_and_search(finder, sampler, now_ns);
        finder->waits_hash = hash;
        uint64_t cost = swi_collector_take_cpu(sampler->collector);
        swi_budget_spend(&sampler->budget, SWI_FOR_FOCUS, cost);
        /* Past a little of the savings, it takes a quarter of the budget at most. */
        bool is_saved = swi_budget_level(&sampler->budget, SWI_FOR_FOCUS) >= SAVED_PERCENT;
        uint64_t pause = is_saved ? 0 : 4 * swi_budget_time_to_earn(&sampler->budget, cost);
        finder->next_ns = now_ns + SWI_MAX(finder->after_ns / 8, pause);
    }
    return finder->due_ns ? finder->due_ns : SWI_NEVER;
}
