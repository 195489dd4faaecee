/* A breadth-first walk from thread to holder, across processes. */
#include "fault/follow.h"

#include "base/clock.h"
#include "base/search.h"
#include "fault/analysis/holder_order.h"
#include "fault/waits/graph.h"
#include "fault/waits/shared_locks.h"

enum { THREADS_A_PROCESS = 256, PROCESSES_A_WAIT = 8 };

#define RUNNING_PATIENCE (30 * SWI_MS)

struct walk {
    struct swi_process_set *set;
    bool may_leave;          /* the record's process */
    SWI_VEC(uint32_t) queue; /* threads, by their index in the set */
    struct swi_idmap queued;
    bool is_all_queued[SWI_PROCESSES_MAX];
};

static struct swi_holder *holder_at(const struct walk *walk, size_t thread, size_t at)
{
    return &walk->set->profile->faults.holders
                .at[swi_set_thread(walk->set, thread)->wait.holders.first + at];
}

static bool has_time(const struct walk *walk)
{
    return swi_now() < walk->set->cache->deadline_ns;
}

static void enqueue(struct walk *walk, uint32_t thread)
{
    uint32_t *row = !swi_idmap_get(&walk->queued, thread) && swi_idmap_set(&walk->queued, thread, 1)
                        ? swi_vec_push(&walk->queue)
                        : NULL;
    if (row)
        *row = thread;
}

static struct swi_process_entry *find_process(struct swi_process_set *set, int pid)
{
    for (size_t i = 0; i < set->count; i++)
        if (set->processes[i].reader->pid == pid)
            return &set->processes[i];
    return NULL;
}

static bool has_lower_tid(const void *look, const void *tid)
{
    return ((const struct swi_thread_look *)look)->task.tid < *(const int *)tid;
}

/* The thread's index plus one, or 0. A process's threads are sorted by tid. */
static uint32_t find_thread(const struct swi_process_set *set,
                            const struct swi_process_entry *process, int tid)
{
    const struct swi_thread_look *looks = set->looks.at + process->first;
    uint32_t at =
        (uint32_t)swi_partition_point(looks, process->count, sizeof *looks, has_lower_tid, &tid);
    return at < process->count && looks[at].task.tid == tid ? process->first + at + 1 : 0;
}

static void enqueue_process(struct walk *walk, const struct swi_process_entry *process)
{
    bool *is_queued = &walk->is_all_queued[process - walk->set->processes];
    for (uint32_t i = 0; !*is_queued && i < process->count; i++)
        enqueue(walk, process->first + i);
    *is_queued = true;
}

static bool is_shared_lock(const struct swi_wait *wait)
{
    return wait->shared && wait->holders.count && wait->kind != SWI_WAIT_JOIN;
}

/* A lock holds the tid that its owner has in its own pid namespace, which may lie inside ours. */
static void translate_holders(const struct swi_process_set *set,
                              const struct swi_process_entry *process, const struct swi_wait *wait)
{
    const struct swi_thread_look *looks = set->looks.at + process->first;
    for (SWI_EACH_ROW(holder, &set->profile->faults.holders, wait->holders)) {
        bool is_inner = swi_own_tid_of(process->reader, &looks->task) != looks->task.tid;
        uint32_t i = 0;
        while (is_inner && i < process->count &&
               swi_own_tid_of(process->reader, &looks[i].task) != holder->tid)
            i++;
        if (is_inner && i < process->count)
            holder->tid = looks[i].task.tid;
        else if (is_inner)
            *holder = (struct swi_holder){.tid = holder->tid, .absence = SWI_ABSENCE_ELSEWHERE};
        if (!process->is_whole && !find_thread(set, process, holder->tid))
            holder->absence = SWI_ABSENCE_LIMIT;
    }
}

/* Those of shared locks are left until it is known whether their memory is shared too. */
static void translate_process(const struct swi_process_set *set,
                              const struct swi_process_entry *process)
{
    for (uint32_t i = 0; process && i < process->count; i++) {
        const struct swi_wait *wait = &swi_set_thread(set, process->first + i)->wait;
        if (!is_shared_lock(wait))
            translate_holders(set, process, wait);
    }
}

/* The first probe found no holder in another process, since it was not asked to. */
static void probe_again(const struct walk *walk, uint32_t at)
{
    struct swi_thread_state *thread = swi_set_thread(walk->set, at);
    struct swi_wait *wait = &thread->wait;
    const struct swi_thread_look *look = &walk->set->looks.at[at];
    struct swi_wait_query query = swi_query_of(look, walk->set->cache);
    bool is_followable = thread->state == SWI_STATE_BLOCKED && !wait->address &&
                         !wait->holders.count && wait->kind != SWI_WAIT_FIFO_OPEN &&
                         (!wait->kind || swi_wait_is_on_process(wait));
    query.following = walk->may_leave;
    if (is_shared_lock(wait)) {
        if (!swi_find_shared_owner(&query, thread->tid, wait))
            translate_holders(walk->set, find_process(walk->set, thread->pid), wait);
    } else if (is_followable && query.following && has_time(walk)) {
        *wait = (struct swi_wait){0};
        swi_probe_wait(&query, wait);
    } else if (is_followable && wait->kind && query.following) {
        wait->search = SWI_SEARCH_TIMED_OUT;
    } else if (is_followable && wait->kind && look->reader->tasks.foreign_namespace) {
        wait->search = SWI_SEARCH_FOREIGN_PROC;
    }
}

static uint32_t add_process_name(struct swi_profile *profile, int pid)
{
    struct swi_tasks tasks;
    struct swi_proc_stat stat = {0};
    swi_tasks_init(&tasks, &(struct swi_process){.pid = pid}, false, NULL);
    swi_task_stat(&tasks, pid, &stat);
    return swi_profile_add_string(profile, stat.name);
}

static void visit_holder(struct walk *walk, uint32_t waiter, size_t at)
{
    struct swi_process_set *set = walk->set;
    int pid = holder_at(walk, waiter, at)->pid;
    struct swi_process_entry *process = find_process(set, pid);
    if (!process && pid && at < PROCESSES_A_WAIT && has_time(walk)) {
        process = swi_process_set_add(set, pid, NULL, THREADS_A_PROCESS);
        translate_process(set, process);
    }
    /* Both lists may have moved. */
    struct swi_thread_state *thread = swi_set_thread(set, waiter);
    struct swi_holder *holder = holder_at(walk, waiter, at);
    if (pid && pid != thread->pid)
        holder->name = add_process_name(set->profile, pid);
    if (pid && (!process || !process->count))
        holder->absence = process ? SWI_ABSENCE_EXITED : SWI_ABSENCE_LIMIT;
    if (!process)
        return;
    uint32_t number = find_thread(set, process, holder->tid);
    if (holder->any_thread)
        enqueue_process(walk, process);
    else if (number)
        enqueue(walk, number - 1);
    if (holder->any_thread && !process->is_whole)
        thread->wait.search = SWI_SEARCH_TIMED_OUT;
}

static void visit_queue(struct walk *walk, size_t first)
{
    for (size_t i = first; i < walk->queue.count; i++) {
        uint32_t thread = walk->queue.at[i];
        probe_again(walk, thread);
        for (size_t at = 0; at < swi_set_thread(walk->set, thread)->wait.holders.count; at++)
            visit_holder(walk, thread, at);
    }
}

/* The threads were looked at one after another, and a healthy exchange of messages looks like a
 * cycle that way. Those that have not moved by now were all waiting at the last look. */
static void find_moved(const struct walk *walk)
{
    for (size_t i = 0; i < walk->queue.count; i++) {
        struct swi_thread_state *thread = swi_set_thread(walk->set, walk->queue.at[i]);
        thread->moved = thread->state == SWI_STATE_BLOCKED &&
                        swi_thread_has_moved(&walk->set->looks.at[walk->queue.at[i]]);
    }
}

static void catch_running_holders(const struct walk *walk)
{
    struct swi_process_set *set = walk->set;
    for (size_t i = 0; i < walk->queue.count; i++) {
        const struct swi_holder *holder = swi_set_thread(set, walk->queue.at[i])->wait.holders.count
                                              ? holder_at(walk, walk->queue.at[i], 0)
                                              : NULL;
        const struct swi_process_entry *process = holder ? find_process(set, holder->pid) : NULL;
        uint32_t number =
            process && process != set->processes ? find_thread(set, process, holder->tid) : 0;
        struct swi_thread_state *thread = number ? swi_set_thread(set, number - 1) : NULL;
        if (thread && thread->state == SWI_STATE_CPU && !thread->stack && has_time(walk))
            swi_catch_running_thread(
                &set->looks.at[number - 1], thread,
                SWI_MIN(swi_now() + RUNNING_PATIENCE, set->cache->deadline_ns));
    }
}

static void start_walk(struct walk *walk)
{
    struct swi_process_set *set = walk->set;
    const struct swi_process_entry *own = set->processes;
    uint32_t subject =
        find_thread(set, own, set->record->tid ? set->record->tid : set->record->pid);
    translate_process(set, own);
    if (subject)
        enqueue(walk, subject - 1);
    visit_queue(walk, 0);
    size_t visited = walk->queue.count;
    for (uint32_t i = 0; i < own->count; i++)
        if (!set->record->tid || is_shared_lock(&swi_set_thread(set, i)->wait))
            enqueue(walk, i);
    visit_queue(walk, visited);
}

void swi_follow_waits(struct swi_process_set *set)
{
    const struct swi_fault_record *record = set->record;
    struct walk walk = {.set = set,
                        .may_leave = record->kind != SWI_FAULT_CRASH &&
                                     record->stage != SWI_STAGE_ENDED &&
                                     !set->processes[0].reader->tasks.foreign_namespace};
    start_walk(&walk);
    if (set->count > 1 || walk.is_all_queued[0]) {
        find_moved(&walk);
        swi_order_holders(set->profile, record->threads);
        catch_running_holders(&walk);
    }
    swi_vec_deinit(&walk.queue);
    swi_idmap_deinit(&walk.queued);
}
