/* Finds lasting cycles among the threads that a sampler follows. */
#include "monitor/deadlock_poll.h"

#include "fault/waits/locks.h"

#include <sys/syscall.h>

struct edge {
    int tid;
    int owner;
    uint64_t address;
    uint64_t since_ns;
};

struct graph {
    SWI_VEC(struct edge) edges;
};

static const struct edge *edge_from(const struct graph *graph, int tid)
{
    for (size_t i = 0; i < graph->edges.count; i++)
        if (graph->edges.at[i].tid == tid)
            return &graph->edges.at[i];
    return NULL;
}

static int next_in_graph(void *graph, int tid)
{
    const struct edge *edge = edge_from(graph, tid);
    return edge ? edge->owner : 0;
}

static bool may_wait_for_ever(const struct swi_followed *thread)
{
    bool has_timeout = thread->call.args[3] != 0;
    return thread->wait.stack && thread->wait.syscall == SYS_futex && !has_timeout &&
           swi_may_wait_for_lock(&thread->call);
}

static void build(struct graph *graph, struct swi_sampler *sampler)
{
    for (size_t i = 0; i < sampler->threads.count; i++) {
        const struct swi_followed *thread = &sampler->threads.at[i];
        if (!may_wait_for_ever(thread))
            continue;
        struct swi_lock_wait lock = swi_identify_lock(&thread->call, sampler->collector->modules);
        struct edge *edge = lock.owner ? swi_vec_push(&graph->edges) : NULL;
        if (edge)
            *edge = (struct edge){thread->task.tid, lock.owner, lock.address, thread->moved_ns};
    }
}

struct cycle {
    uint64_t hash;
    uint64_t oldest_ns;
    uint64_t newest_ns;
};

static struct cycle measure(const struct graph *graph, const struct edge *first)
{
    struct cycle cycle = {1, first->since_ns, first->since_ns};
    const struct edge *edge = first;
    do {
        cycle.hash = swi_hash_mix(swi_hash_mix(cycle.hash, edge->address), (uint64_t)edge->tid);
        cycle.oldest_ns = SWI_MIN(cycle.oldest_ns, edge->since_ns);
        cycle.newest_ns = SWI_MAX(cycle.newest_ns, edge->since_ns);
        edge = edge_from(graph, edge->owner);
    } while (edge && edge != first);
    return cycle;
}

static bool is_known(const struct swi_deadlock_finder *finder, uint64_t hash)
{
    for (size_t i = 0; i < finder->known_count; i++)
        if (finder->known[i] == hash)
            return true;
    return false;
}

static void search(struct swi_deadlock_finder *finder, struct graph *graph, uint64_t now)
{
    uint64_t found[SWI_COUNT_OF(finder->known)];
    size_t count = 0;
    for (size_t i = 0; i < graph->edges.count && count < SWI_COUNT_OF(found); i++) {
        const struct edge *edge = &graph->edges.at[i];
        if (swi_find_cycle(edge->tid, next_in_graph, graph) != edge->tid)
            continue;
        struct cycle cycle = measure(graph, edge);
        /* A member that takes signals never looks old, so the others speak for it. */
        uint64_t due =
            SWI_MIN(cycle.newest_ns + finder->after_ns, cycle.oldest_ns + 5 * finder->after_ns);
        if (is_known(finder, cycle.hash) ||
            (now >= due && finder->tell(edge->tid, cycle.newest_ns)))
            found[count++] = cycle.hash;
        else if (due > now)
            finder->next_ns = SWI_MIN(finder->next_ns, due);
    }
    memcpy(finder->known, found, count * sizeof *found);
    finder->known_count = count;
}

uint64_t swi_find_deadlocks(struct swi_deadlock_finder *finder, struct swi_sampler *sampler,
                            uint64_t now_ns)
{
    if (now_ns < finder->next_ns)
        return finder->next_ns;
    /* Often enough to see a cycle before it is due, and then to wake for just that moment. */
    finder->next_ns = now_ns + SWI_MAX(finder->after_ns * 3 / 4, 10 * SWI_MS);
    struct graph graph = {0};
    build(&graph, sampler);
    search(finder, &graph, now_ns);
    swi_vec_deinit(&graph.edges);
    return finder->next_ns;
}
