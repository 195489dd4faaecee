/* Chooses the thread that a dump is about. */
#include "fault/analysis/subject.h"

#include "fault/analysis/false_alarms.h"
#include "fault/waits/graph.h"
#include "report/last_runs.h"

#include <string.h>

/* A thread that has been in its state for less than this was only caught in passing. */
#define MOMENT (100 * SWI_MS)

/* How much a wait says that something is wrong. */
enum suspicion {
    IDLE,        /* for a client, a timer, a signal or a pool's next job */
    UNCLEAR,     /* for input, which an idle thread may wait for too */
    AWAITS_WORK, /* for a thread, a child or a future to finish */
    NEVER_WAITS,
    BLOCKED, /* idle threads do not wait like this, but no holder is known */
    BEHIND_HOLDER,
    DEADLOCKED,
};

static enum suspicion suspect_call(const struct swi_profile *profile, const struct swi_wait *wait)
{
    const char *call = swi_profile_string(profile, wait->syscall);
    if (swi_waits_for_clients(profile, wait))
        return IDLE;
    if (wait->disk_sleep || strstr(call, "write") || strstr(call, "send") ||
        strstr(call, "connect"))
        return BLOCKED;
    return wait->descriptors.count == 1 ? UNCLEAR : IDLE;
}

static enum suspicion suspect_wait(const struct swi_profile *profile, const struct swi_wait *wait)
{
    switch (wait->kind) {
    case SWI_WAIT_MUTEX:
    case SWI_WAIT_RWLOCK:
    case SWI_WAIT_ONCE:
    case SWI_WAIT_STREAM:
    case SWI_WAIT_LIBC_LOCK:
    case SWI_WAIT_SPIN_LOCK:
    case SWI_WAIT_SPIN_LOOP:
    case SWI_WAIT_FILE_LOCK:
    case SWI_WAIT_FIFO_OPEN:
        return wait->holders.count || wait->readers ? BEHIND_HOLDER : BLOCKED;
    case SWI_WAIT_JOIN:
    case SWI_WAIT_CHILD:
    case SWI_WAIT_FUTURE:
        return AWAITS_WORK;
    default:
        return suspect_call(profile, wait);
    }
}

/* Whoever waits for an idle thread is idle, and whoever waits for a stuck one is stuck. */
static enum suspicion suspect_thread(const struct swi_profile *profile,
                                     const struct swi_wait_graph *graph,
                                     const struct swi_thread_state *thread)
{
    const struct swi_chain chain = swi_wait_graph_chain(graph, thread);
    enum suspicion most = IDLE;
    for (size_t i = 0; i < chain.count; i++) {
        const struct swi_thread_state *link = chain.at[i];
        bool runs = link->state != SWI_STATE_BLOCKED && !link->wait.kind;
        most = SWI_MAX(most, runs ? NEVER_WAITS : suspect_wait(profile, &link->wait));
        /* An idle thread may read from a process that is busy with other things. */
        if (most <= UNCLEAR)
            return most;
    }
    const struct swi_wait *last = &chain.at[chain.count - 1]->wait;
    bool ends_idle = swi_waits_for_clients(profile, last) ||
                     (most == AWAITS_WORK && suspect_wait(profile, last) == IDLE);
    return ends_idle ? IDLE : most;
}

struct candidate {
    int tid;
    enum suspicion suspicion;
    bool is_main;
    uint64_t length_ns;
};

static bool is_better(const struct candidate *a, const struct candidate *b)
{
    if (a->suspicion != b->suspicion)
        return a->suspicion > b->suspicion;
    return a->is_main != b->is_main ? a->is_main : a->length_ns > b->length_ns;
}

static struct candidate weigh(const struct swi_profile *profile, const struct swi_wait_graph *graph,
                              const struct swi_last_runs *runs,
                              const struct swi_thread_state *thread)
{
    struct swi_last_run run = {0};
    if (thread->thread < runs->list.count)
        run = runs->list.at[thread->thread];
    struct candidate candidate = {thread->tid, suspect_thread(profile, graph, thread),
                                  thread->tid == thread->pid, run.to_ns - run.from_ns};
    if (run.is_whole && candidate.length_ns < MOMENT)
        candidate.suspicion = IDLE;
    if (swi_wait_graph_cycle(graph, thread))
        candidate.suspicion = DEADLOCKED;
    return candidate;
}

int swi_choose_subject(const struct swi_profile *profile, const struct swi_fault_record *record)
{
    struct swi_wait_graph graph;
    struct swi_last_runs runs;
    struct candidate best = {0};
    swi_wait_graph_init(&graph, &profile->faults, record->threads);
    swi_find_last_runs(&runs, profile);
    for (SWI_EACH_ROW(thread, &profile->faults.threads, record->threads)) {
        if (thread->pid != record->pid)
            continue;
        struct candidate candidate = weigh(profile, &graph, &runs, thread);
        if (!best.tid || is_better(&candidate, &best))
            best = candidate;
    }
    swi_vec_deinit(&runs.list);
    swi_wait_graph_deinit(&graph);
    return best.tid;
}
