/* The wait graph: which thread waits for which, in any process, and which can never go on. The
 * deadlock poll and the analysis of a log both use it. Pure, and linear in threads and holders. */
#ifndef SWI_FAULT_WAITS_GRAPH_H
#define SWI_FAULT_WAITS_GRAPH_H

#include "base/idmap.h"
#include "table/fault_record.h"

struct swi_graph_node;

/* It points into the lists that it was made from, so no thread or holder may be added to them. */
struct swi_wait_graph {
    const struct swi_faults *faults;
    const struct swi_thread_state *threads;
    size_t count;
    struct swi_idmap numbers;             /* by pid and tid: the thread's index plus one */
    SWI_VEC(struct swi_graph_node) nodes; /* by that number */
};

/* False if memory ran out; the graph then shows no cycle. Deinit after either. */
bool swi_wait_graph_init(struct swi_wait_graph *graph, const struct swi_faults *faults,
                         struct swi_rows threads);
void swi_wait_graph_deinit(struct swi_wait_graph *graph);

/* NULL if there is no such thread. */
const struct swi_thread_state *swi_wait_graph_find(const struct swi_wait_graph *graph, int pid,
                                                   int tid);

/* The first of the thread's holders that is in the graph, or NULL. */
const struct swi_thread_state *swi_wait_graph_next(const struct swi_wait_graph *graph,
                                                   const struct swi_thread_state *thread);

/* A thread is deadlocked if its wait has no timeout, and all its holders are known, certain and
 * deadlocked too. A holder that is a whole process is so if all its threads are. Returns the first
 * thread of the cycle that it is in or waits for; NULL for any other thread, and for NULL. */
const struct swi_thread_state *swi_wait_graph_cycle(const struct swi_wait_graph *graph,
                                                    const struct swi_thread_state *thread);

/* A number that is equal for one cycle, from whichever of its threads it is taken. */
uint64_t swi_wait_graph_cycle_id(const struct swi_wait_graph *graph,
                                 const struct swi_thread_state *cycle);

/* Whether it is a wait in a system call that another process can end. */
static inline bool swi_wait_is_on_process(const struct swi_wait *wait)
{
    return wait->kind >= SWI_WAIT_PIPE && wait->kind <= SWI_WAIT_FIFO_OPEN;
}

/* Whether one of the wait's holders is in that process. */
static inline bool swi_wait_leads_to(const struct swi_faults *faults, const struct swi_wait *wait,
                                     int pid)
{
    for (SWI_EACH_ROW(holder, &faults->holders, wait->holders))
        if (holder->pid == pid)
            return true;
    return false;
}

enum { SWI_CHAIN_MAX = 16 };

struct swi_chain {
    const struct swi_thread_state *at[SWI_CHAIN_MAX];
    size_t count;
};

/* The thread, the one that it waits for, and so on, each once. Empty for NULL. */
struct swi_chain swi_wait_graph_chain(const struct swi_wait_graph *graph,
                                      const struct swi_thread_state *thread);

bool swi_chain_has(const struct swi_chain *chain, const struct swi_thread_state *thread);

#endif
