/* Finds deadlocks in two passes. The first clears every thread that can go on, and from there those
 * that wait for it. Each thread that is left leads to a cycle, which the second pass finds. */
#include "fault/waits/graph.h"

/* Threads go by number here: their index plus one, with 0 for none. After them comes a node for
 * each process, which waits for any one of its threads. */
struct swi_graph_node {
    bool can_go_on;
    uint32_t process;
    uint32_t next;         /* its first holder */
    uint32_t first_waiter; /* an edge */
    uint32_t pending;      /* the next on the list of threads whose waiters are still to clear */
    uint32_t walk;         /* the thread from which the second pass came to it */
    uint32_t cycle;
};

struct edge {
    uint32_t waiter;
    uint32_t next; /* of the same holder; its index plus one */
};

struct search {
    struct swi_graph_node *nodes;
    SWI_VEC(struct edge) edges;
    uint32_t pending;
};

static uint32_t number_of(const struct swi_wait_graph *graph, int pid, int tid)
{
    return swi_idmap_get(&graph->numbers, swi_idmap_pair((uint32_t)pid, (uint32_t)tid));
}

static const struct swi_thread_state *thread_of(const struct swi_wait_graph *graph, uint32_t number)
{
    return number ? &graph->threads[number - 1] : NULL;
}

static struct swi_graph_node node_of(const struct swi_wait_graph *graph,
                                     const struct swi_thread_state *thread)
{
    return thread && graph->nodes.count ? graph->nodes.at[thread - graph->threads + 1]
                                        : (struct swi_graph_node){0};
}

static void clear(struct search *search, uint32_t number)
{
    struct swi_graph_node *node = &search->nodes[number];
    if (node->can_go_on)
        return;
    node->can_go_on = true;
    node->pending = search->pending;
    search->pending = number;
}

static void add_edge(struct search *search, uint32_t waiter, uint32_t holder)
{
    struct edge *edge = swi_vec_push(&search->edges);
    if (!edge) {
        clear(search, waiter);
        return;
    }
    *edge = (struct edge){waiter, search->nodes[holder].first_waiter};
    search->nodes[holder].first_waiter = (uint32_t)search->edges.count;
}

/* The threads of one process follow each other. */
static void add_processes(const struct swi_wait_graph *graph, struct search *search)
{
    uint32_t process = (uint32_t)graph->count;
    for (uint32_t i = 0; i < graph->count; i++) {
        process += !i || graph->threads[i].pid != graph->threads[i - 1].pid;
        search->nodes[i + 1].process = process;
        add_edge(search, process, i + 1);
    }
}

static bool may_end_otherwise(const struct swi_thread_state *thread)
{
    const struct swi_wait *wait = &thread->wait;
    return wait->timed || !wait->holders.count || wait->search || wait->descriptors_left_out ||
           thread->moved;
}

static void add_edges(const struct swi_wait_graph *graph, struct search *search, uint32_t waiter)
{
    const struct swi_wait *wait = &thread_of(graph, waiter)->wait;
    if (may_end_otherwise(thread_of(graph, waiter)))
        clear(search, waiter);
    for (SWI_EACH_ROW(holder, &graph->faults->holders, wait->holders)) {
        uint32_t number = number_of(graph, holder->pid, holder->tid);
        if (!search->nodes[waiter].next)
            search->nodes[waiter].next = number;
        if (number && holder->certain)
            add_edge(search, waiter, holder->any_thread ? search->nodes[number].process : number);
        else
            clear(search, waiter);
    }
}

static void clear_waiters(struct search *search)
{
    while (search->pending && search->edges.at) {
        const struct swi_graph_node *node = &search->nodes[search->pending];
        search->pending = node->pending;
        for (uint32_t id = node->first_waiter; id; id = search->edges.at[id - 1].next)
            clear(search, search->edges.at[id - 1].waiter);
    }
}

/* Follows holders from `start` until it meets its own trail, which closes a new cycle, or an older
 * trail, whose cycle is known. */
static void find_cycle(struct swi_graph_node *nodes, uint32_t start)
{
    uint32_t end = start;
    for (; !nodes[end].walk; end = nodes[end].next)
        nodes[end].walk = start;
    uint32_t cycle = nodes[end].cycle;
    if (!cycle) {
        cycle = end;
        for (uint32_t member = nodes[end].next; member != end; member = nodes[member].next)
            cycle = SWI_MIN(cycle, member);
    }
    for (uint32_t at = start; !nodes[at].cycle; at = nodes[at].next)
        nodes[at].cycle = cycle;
}

bool swi_wait_graph_init(struct swi_wait_graph *graph, const struct swi_faults *faults,
                         struct swi_rows threads)
{
    *graph = (struct swi_wait_graph){.faults = faults, .count = threads.count};
    if (!threads.count)
        return true;
    graph->threads = faults->threads.at + threads.first;
    bool whole = true;
    for (uint32_t i = 0; i < threads.count; i++) {
        const struct swi_thread_state *thread = &graph->threads[i];
        whole &= swi_idmap_set(&graph->numbers,
                               swi_idmap_pair((uint32_t)thread->pid, (uint32_t)thread->tid), i + 1);
    }
    struct search search = {.nodes = swi_vec_grow(&graph->nodes, 2 * graph->count + 1)};
    if (!search.nodes)
        return false;
    add_processes(graph, &search);
    for (uint32_t number = 1; number <= threads.count; number++)
        add_edges(graph, &search, number);
    clear_waiters(&search);
    swi_vec_deinit(&search.edges);
    for (uint32_t number = 1; number <= threads.count; number++)
        if (!search.nodes[number].can_go_on)
            find_cycle(search.nodes, number);
    return whole;
}

void swi_wait_graph_deinit(struct swi_wait_graph *graph)
{
    swi_idmap_deinit(&graph->numbers);
    swi_vec_deinit(&graph->nodes);
}

const struct swi_thread_state *swi_wait_graph_find(const struct swi_wait_graph *graph, int pid,
                                                   int tid)
{
    return thread_of(graph, number_of(graph, pid, tid));
}

const struct swi_thread_state *swi_wait_graph_next(const struct swi_wait_graph *graph,
                                                   const struct swi_thread_state *thread)
{
    return thread_of(graph, node_of(graph, thread).next);
}

const struct swi_thread_state *swi_wait_graph_cycle(const struct swi_wait_graph *graph,
                                                    const struct swi_thread_state *thread)
{
    return thread_of(graph, node_of(graph, thread).cycle);
}

uint64_t swi_wait_graph_cycle_id(const struct swi_wait_graph *graph,
                                 const struct swi_thread_state *cycle)
{
    uint64_t id = 1;
    const struct swi_thread_state *member = cycle;
    do {
        id += swi_hash_mix(swi_hash_mix(1, member->wait.address), (uint64_t)member->tid);
        member = swi_wait_graph_next(graph, member);
    } while (member != cycle);
    return id;
}

bool swi_chain_has(const struct swi_chain *chain, const struct swi_thread_state *thread)
{
    for (size_t i = 0; i < chain->count; i++)
        if (chain->at[i] == thread)
            return true;
    return false;
}

struct swi_chain swi_wait_graph_chain(const struct swi_wait_graph *graph,
                                      const struct swi_thread_state *thread)
{
    struct swi_chain chain = {0};
    for (; thread && chain.count < SWI_CHAIN_MAX && !swi_chain_has(&chain, thread);
         thread = swi_wait_graph_next(graph, thread))
        chain.at[chain.count++] = thread;
    return chain;
}
