/* Looks at every thread of a process once. */
#include "fault/process_snapshot.h"

#include "base/clock.h"
#include "base/idmap.h"
#include "base/sort.h"
#include "base/sys.h"
#include "fault/follow.h"
#include "fault/waits/graph.h"
#include "fault/waits/holders.h"
#include "fault/waits/lock_names.h"
#include "fault/waits/vm_locks.h"
#include "process/own_threads.h"

/* How long the kernel's tables and other processes may hold up a log. */
static uint64_t search_deadline(const struct swi_fault_record *record)
{
    return swi_now() + (record->pid == swi_getpid() ? 500 * SWI_MS : 2 * SWI_SECOND);
}

struct listing {
    struct swi_process_set *set;
    struct swi_process_entry *process;
    size_t most_threads;
};

static void list_thread(void *context, int proc_tid)
{
    const struct listing *listing = context;
    struct swi_process_entry *process = listing->process;
    struct swi_thread_look look = {.reader = process->reader};
    if (process->count < listing->most_threads &&
        (!swi_task_init(&look.task, &look.reader->tasks, proc_tid) ||
         swi_task_stat(&look.reader->tasks, proc_tid, &look.stat) < 0 || look.stat.state == 'Z' ||
         (look.task.tid != listing->set->record->tid &&
          swi_is_library_thread(look.reader, &look.task, look.stat.name))))
        return;
    struct swi_thread_look *row =
        process->count < listing->most_threads ? swi_vec_push(&listing->set->looks) : NULL;
    process->is_whole &= row != NULL;
    process->count += row != NULL;
    if (row)
        *row = look;
}

static int by_tid(const void *left, const void *right, void *context)
{
    const struct swi_thread_look *a = left;
    const struct swi_thread_look *b = right;
    (void)context;
    return SWI_ORDER(a->task.tid, b->task.tid);
}

static void look_at_threads(struct swi_process_set *set, struct swi_process_entry *process,
                            const struct swi_regs *regs)
{
    struct swi_rows *rows = &set->record->threads;
    while (rows->count < set->looks.count) {
        struct swi_thread_look *look = &set->looks.at[rows->count];
        struct swi_thread_state *thread = swi_rows_push(&set->profile->faults.threads, rows);
        if (!thread)
            break;
        bool has_regs = regs && regs->known && look->task.tid == set->record->tid;
        swi_snapshot_thread(look, has_regs ? regs : NULL, set->cache, thread);
    }
    process->is_whole &= rows->count == set->looks.count;
    process->count = rows->count - process->first;
    set->looks.count = rows->count;
}

struct swi_process_entry *swi_process_set_add(struct swi_process_set *set, int pid,
                                              const struct swi_regs *regs, size_t most_threads)
{
    struct swi_process_reader *reader =
        set->count < SWI_PROCESSES_MAX ? swi_process_reader_create(set->profile, pid) : NULL;
    if (!reader)
        return NULL;
    struct swi_process_entry *process = &set->processes[set->count++];
    *process = (struct swi_process_entry){reader, (uint32_t)set->looks.count, .is_whole = true};
    swi_tasks_each(&reader->tasks, list_thread, &(struct listing){set, process, most_threads});
    if (process->count)
        swi_sort(set->looks.at + process->first, process->count, sizeof *set->looks.at, by_tid,
                 NULL);
    look_at_threads(set, process, regs);
    swi_settle_gil_waits(set, process);
    return process;
}

/* A thread that runs cannot be looked at without a signal; its latest sample is the next best. One
 * from before a long time in the other state says nothing of where it is now. */
static void use_latest_samples(struct swi_profile *profile, const struct swi_wait_graph *graph)
{
    enum { STALE_AFTER_US = 100000 };
    struct swi_idmap us_since = {0}; /* by thread */
    /* A thread's samples lie in the profile in time order. */
    for (size_t i = profile->samples.count; i-- > 0;) {
        const struct swi_sample *sample = &profile->samples.at[i];
        const struct swi_stack *stack = &profile->stacks.at[sample->stack];
        const struct swi_thread *owner = &profile->threads.at[sample->thread];
        if (!stack->caller && swi_pc_is_mark(profile->frames.at[stack->frame].pc))
            continue;
        struct swi_thread_state *thread =
            (struct swi_thread_state *)swi_wait_graph_find(graph, owner->pid, owner->tid);
        uint64_t since = swi_idmap_get(&us_since, sample->thread);
        if (!thread || thread->stack || thread->thread != sample->thread || since >= STALE_AFTER_US)
            continue;
        if ((thread->state == SWI_STATE_BLOCKED) == (sample->state == SWI_STATE_BLOCKED)) {
            thread->stack = sample->stack;
            thread->stack_is_sample = true;
        } else {
            since += sample->count * profile->events.at[sample->event].period_ns / SWI_US;
            swi_idmap_set(&us_since, sample->thread, (uint32_t)SWI_MIN(since, STALE_AFTER_US));
        }
    }
    swi_idmap_deinit(&us_since);
}

/* Signal 0 only asks whether there is such a thread. */
static enum swi_absence explain_absence(const struct swi_wait *wait,
                                        const struct swi_holder *holder)
{
    if (swi_thread_is_ours(holder->tid))
        return SWI_ABSENCE_CALLBACK;
    if (wait->shared)
        return SWI_ABSENCE_ELSEWHERE;
    bool is_another_process = swi_sys(SYS_tgkill, holder->pid, holder->tid, 0) == -ESRCH &&
                              swi_sys(SYS_kill, holder->tid, 0) == 0;
    return is_another_process ? SWI_ABSENCE_FORKED : SWI_ABSENCE_EXITED;
}

/* Adds what can be told only once all threads are known. */
static void complete(struct swi_profile *profile, const struct swi_fault_record *record)
{
    struct swi_wait_graph graph;
    if (swi_wait_graph_init(&graph, &profile->faults, record->threads))
        for (SWI_EACH_ROW(thread, &profile->faults.threads, record->threads))
            for (SWI_EACH_ROW(holder, &profile->faults.holders, thread->wait.holders))
                if (!holder->absence && !holder->any_thread && holder->pid == thread->pid &&
                    !swi_wait_graph_find(&graph, holder->pid, holder->tid))
                    holder->absence = (uint8_t)explain_absence(&thread->wait, holder);
    use_latest_samples(profile, &graph);
    swi_wait_graph_deinit(&graph);
}

void swi_snapshot_process(struct swi_profile *profile, struct swi_fault_record *record,
                          const struct swi_regs *regs, struct swi_symbolizer *symbolizer)
{
    struct swi_waits_cache cache = {.sockets.deadline_ns = search_deadline(record)};
    struct swi_process_set set = {.profile = profile, .record = record, .cache = &cache};
    if (swi_process_set_add(&set, record->pid, regs, SIZE_MAX) && record->threads.count) {
        cache.deadline_ns = cache.sockets.deadline_ns = search_deadline(record);
        cache.own_tid = record->pid == swi_getpid() ? set.looks.at[0].task.proc_tid : swi_gettid();
        swi_follow_waits(&set);
        complete(profile, record);
    }
    swi_waits_cache_deinit(&cache);
    if (symbolizer)
        swi_name_locks(profile, record, symbolizer);
    for (size_t i = 0; i < set.count; i++)
        swi_process_reader_destroy(set.processes[i].reader);
    swi_vec_deinit(&set.looks);
}
