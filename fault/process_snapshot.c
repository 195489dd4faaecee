/* Looks at every thread of the process once. */
#include "fault/process_snapshot.h"

#include "base/map.h"
#include "base/sort.h"
#include "base/sys.h"
#include "fault/waits/descriptors.h"
#include "fault/waits/graph.h"
#include "fault/waits/lock_names.h"
#include "fault/waits/probes.h"
#include "process/own_threads.h"
#include "sampler/blocked.h"
#include "table/export.h"

struct walk {
    struct swi_profile *profile;
    struct swi_fault_record *record;
    const struct swi_regs *regs;
    struct swi_tasks tasks;
    struct swi_modules *modules;
    struct swi_unwinder *unwinder;
    struct swi_idmap proc_tids; /* by tid */
    struct swi_raw_frame frames[SWI_DEPTH_DEFAULT + 1];
    char copy[SWI_STACK_COPY_MAX];
};

/* After an overflow, the innermost frames do not tell who began the recursion. */
static void take_origin(struct walk *walk, const struct swi_snapshot *snapshot,
                        struct swi_thread_state *thread)
{
    enum { DEPTH_MAX = 1 << 19, KEPT = 48 };
    struct swi_raw_frame *frames = swi_map(DEPTH_MAX * sizeof *frames, NULL);
    if (!frames)
        return;
    struct swi_unwind_result result =
        swi_unwind(walk->unwinder, swi_modules_view(walk->modules), snapshot,
                   (struct swi_frame_buffer){frames, DEPTH_MAX - 1, NULL});
    if (result.stop == SWI_UNWIND_ROOT && result.count > KEPT) {
        thread->depth = (uint32_t)result.count;
        thread->origin = swi_export_frames(walk->profile, walk->modules,
                                           frames + result.count - KEPT, KEPT, thread->pid);
    }
    swi_unmap(frames, DEPTH_MAX * sizeof *frames);
}

static enum swi_unwind_stop take_stack(struct walk *walk, const struct swi_snapshot *snapshot,
                                       struct swi_thread_state *thread)
{
    struct swi_unwind_result result =
        swi_unwind(walk->unwinder, swi_modules_view(walk->modules), snapshot,
                   (struct swi_frame_buffer){walk->frames, SWI_DEPTH_DEFAULT, NULL});
    thread->stack =
        swi_export_frames(walk->profile, walk->modules, walk->frames, result.count, thread->pid);
    return result.stop;
}

/* The thread waits in its signal handler, so its stack stands still. */
static void take_context(struct walk *walk, struct swi_thread_state *thread)
{
    const struct swi_snapshot snapshot = {.regs = *walk->regs,
                                          .stack = walk->copy,
                                          .stack_start = walk->regs->value[SWI_REG_SP],
                                          .live_stack = &swi_own_memory};
    thread->state = SWI_STATE_CPU;
    if (take_stack(walk, &snapshot, thread) == SWI_UNWIND_TOO_DEEP)
        take_origin(walk, &snapshot, thread);
}

/* Where /proc denies a look, the thread keeps the state that its stat file gave. */
static void take_blocked(struct walk *walk, const struct swi_task *task,
                         struct swi_thread_state *thread)
{
    struct swi_blocked_look look = {0};
    enum swi_look_result result = swi_task_progress(&walk->tasks, task, &look.cpu_clock)
                                      ? swi_look_at_blocked(&walk->tasks, task, walk->copy, &look)
                                      : SWI_LOOK_DENIED;
    if (result == SWI_LOOK_DENIED)
        look.call.number = -1;
    else
        thread->state = result == SWI_LOOK_BLOCKED ? SWI_STATE_BLOCKED : SWI_STATE_CPU;
    if (thread->state == SWI_STATE_BLOCKED)
        swi_probe_wait(&(struct swi_wait_query){walk->profile, &walk->tasks, walk->modules,
                                                thread->pid, task->proc_tid, .call = &look.call},
                       &thread->wait);
    if (result == SWI_LOOK_BLOCKED)
        take_stack(walk, &look.snapshot, thread);
}

static void take_thread(void *context, int proc_tid)
{
    struct walk *walk = context;
    struct swi_fault_record *record = walk->record;
    struct swi_task task;
    struct swi_proc_stat stat;
    if (!swi_task_init(&task, &walk->tasks, proc_tid) ||
        (swi_thread_is_ours(task.tid) && task.tid != record->tid) ||
        swi_task_stat(&walk->tasks, proc_tid, &stat) < 0 || stat.state == 'Z')
        return;
    struct swi_thread_state *thread =
        swi_rows_push(&walk->profile->faults.threads, &record->threads);
    if (!thread)
        return;
    *thread = (struct swi_thread_state){
        record->pid, task.tid, .name = swi_profile_add_string(walk->profile, stat.name),
        .state = stat.state == 'R' ? SWI_STATE_CPU : SWI_STATE_BLOCKED};
    thread->thread = swi_profile_add_thread(
        walk->profile,
        &(struct swi_thread){record->pid, task.tid, stat.start_ticks, .name = thread->name});
    swi_idmap_set(&walk->proc_tids, (uint64_t)task.tid, (uint32_t)proc_tid);
    if (task.tid == record->tid && walk->regs->known)
        take_context(walk, thread);
    else
        take_blocked(walk, &task, thread);
}

static int by_tid(const void *left, const void *right, void *context)
{
    const struct swi_thread_state *a = left;
    const struct swi_thread_state *b = right;
    (void)context;
    return SWI_ORDER(a->tid, b->tid);
}

/* A thread that runs cannot be looked at without a signal; its latest sample is the next best. */
static void use_latest_samples(struct swi_profile *profile, const struct swi_wait_graph *graph)
{
    /* A thread's samples lie in the profile in time order. */
    for (size_t i = profile->samples.count; i-- > 0;) {
        const struct swi_sample *sample = &profile->samples.at[i];
        const struct swi_stack *stack = &profile->stacks.at[sample->stack];
        const struct swi_thread *owner = &profile->threads.at[sample->thread];
        if (!stack->caller && swi_pc_is_mark(profile->frames.at[stack->frame].pc))
            continue;
        struct swi_thread_state *thread =
            (struct swi_thread_state *)swi_wait_graph_find(graph, owner->pid, owner->tid);
        if (thread && !thread->stack && thread->thread == sample->thread &&
            (thread->state == SWI_STATE_BLOCKED) == (sample->state == SWI_STATE_BLOCKED)) {
            thread->stack = sample->stack;
            thread->stack_is_sample = true;
        }
    }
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
static void complete(struct walk *walk)
{
    struct swi_profile *profile = walk->profile;
    const struct swi_fault_record *record = walk->record;
    struct swi_wait_graph graph;
    swi_sort(profile->faults.threads.at + record->threads.first, record->threads.count,
             sizeof(struct swi_thread_state), by_tid, NULL);
    if (swi_wait_graph_init(&graph, &profile->faults, record->threads))
        for (SWI_EACH_ROW(thread, &profile->faults.threads, record->threads))
            for (SWI_EACH_ROW(holder, &profile->faults.holders, thread->wait.holders))
                if (!swi_wait_graph_find(&graph, holder->pid, holder->tid))
                    holder->absence = (uint8_t)explain_absence(&thread->wait, holder);
    use_latest_samples(profile, &graph);
    struct swi_chain chain =
        swi_wait_graph_chain(&graph, swi_wait_graph_find(&graph, record->pid, record->tid));
    for (size_t i = 0; i < chain.count; i++)
        swi_add_socket_addresses(profile,
                                 (int)swi_idmap_get(&walk->proc_tids, (uint64_t)chain.at[i]->tid),
                                 &chain.at[i]->wait);
    swi_wait_graph_deinit(&graph);
}

void swi_snapshot_process(struct swi_profile *profile, struct swi_fault_record *record,
                          const struct swi_regs *regs, struct swi_symbolizer *symbolizer)
{
    struct walk *walk = swi_map(sizeof *walk, NULL);
    if (!walk)
        return;
    walk->profile = profile;
    walk->record = record;
    walk->regs = regs;
    if (swi_tasks_init(&walk->tasks, &swi_own_process, false, NULL) == 0 &&
        swi_modules_create(0, &walk->modules, NULL) == 0 &&
        swi_unwinder_create(SWI_INTERPRETER_BUILTIN, &walk->unwinder) == 0) {
        swi_modules_scan(walk->modules);
        swi_tasks_each(&walk->tasks, take_thread, walk);
    }
    if (record->threads.count)
        complete(walk);
    if (symbolizer)
        swi_name_locks(profile, record->threads, symbolizer);
    if (walk->unwinder)
        swi_unwinder_destroy(walk->unwinder);
    if (walk->modules)
        swi_modules_destroy(walk->modules);
    swi_idmap_deinit(&walk->proc_tids);
    swi_unmap(walk, sizeof *walk);
}
