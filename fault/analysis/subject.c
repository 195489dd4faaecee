/* Chooses the thread that a dump is about. */
#include "fault/analysis/subject.h"

#include "fault/analysis/false_alarms.h"
#include "fault/waits/graph.h"

#include <string.h>

/* A thread that has been in its state for less than this was only caught in passing. */
#define MOMENT (100 * SWI_MS)

static enum swi_suspicion suspect_call(const struct swi_profile *profile,
                                       const struct swi_wait *wait)
{
    const char *call = swi_profile_string(profile, wait->syscall);
    if (swi_waits_for_clients(profile, wait))
        return SWI_LOOKS_IDLE;
    if (wait->disk_sleep || strstr(call, "write") || strstr(call, "send") ||
        strstr(call, "connect"))
        return SWI_LOOKS_BLOCKED;
    return wait->descriptors.count == 1 ? SWI_LOOKS_UNCLEAR : SWI_LOOKS_IDLE;
}

static enum swi_suspicion suspect_wait(const struct swi_profile *profile,
                                       const struct swi_wait *wait)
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
        return wait->holders.count || wait->readers ? SWI_LOOKS_HELD_UP : SWI_LOOKS_BLOCKED;
    case SWI_WAIT_JOIN:
    case SWI_WAIT_CHILD:
    case SWI_WAIT_FUTURE:
        return SWI_LOOKS_EXPECTANT;
    default:
        return suspect_call(profile, wait);
    }
}

enum swi_suspicion swi_suspect(const struct swi_profile *profile, bool is_blocked,
                               const struct swi_wait *wait)
{
    return is_blocked || wait->kind ? suspect_wait(profile, wait) : SWI_LOOKS_BUSY;
}

bool swi_was_in_passing(const struct swi_last_run *run)
{
    return run->is_whole && run->to_ns - run->from_ns < MOMENT;
}

/* Whoever waits for an idle thread is idle, and whoever waits for a stuck one is stuck. */
static enum swi_suspicion suspect_thread(const struct swi_profile *profile,
                                         const struct swi_wait_graph *graph,
                                         const struct swi_thread_state *thread)
{
    const struct swi_chain chain = swi_wait_graph_chain(graph, thread);
    enum swi_suspicion most = SWI_LOOKS_IDLE;
    for (size_t i = 0; i < chain.count; i++) {
        const struct swi_thread_state *link = chain.at[i];
        enum swi_suspicion own =
            swi_suspect(profile, link->state == SWI_STATE_BLOCKED, &link->wait);
        most = SWI_MAX(most, own);
        /* An idle thread may read from a process that is busy with other things. */
        if (most <= SWI_LOOKS_UNCLEAR)
            return most;
    }
    const struct swi_wait *last = &chain.at[chain.count - 1]->wait;
    bool ends_idle = swi_waits_for_clients(profile, last) ||
                     (most == SWI_LOOKS_EXPECTANT && suspect_wait(profile, last) == SWI_LOOKS_IDLE);
    return ends_idle ? SWI_LOOKS_IDLE : most;
}

struct candidate {
    int tid;
    enum swi_suspicion suspicion;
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
    if (swi_was_in_passing(&run))
        candidate.suspicion = SWI_LOOKS_IDLE;
    if (swi_wait_graph_cycle(graph, thread))
        candidate.suspicion = SWI_LOOKS_DEADLOCKED;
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
