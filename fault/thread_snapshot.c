/* Looks at one thread. */
#include "fault/thread_snapshot.h"

#include "base/clock.h"
#include "base/map.h"
#include "fault/interrupted.h"
#include "table/export.h"

/* After an overflow, the innermost frames do not tell who began the recursion. */
static void take_origin(struct swi_process_reader *reader, const struct swi_snapshot *snapshot,
                        struct swi_thread_state *thread)
{
    enum { DEPTH_MAX = 1 << 19, KEPT = 48 };
    struct swi_raw_frame *frames = swi_map(DEPTH_MAX * sizeof *frames, NULL);
    if (!frames)
        return;
    struct swi_unwind_result result =
        swi_unwind(reader->unwinder, swi_modules_view(reader->modules), snapshot,
                   (struct swi_frame_buffer){frames, DEPTH_MAX - 1, NULL});
    if (result.stop == SWI_UNWIND_ROOT && result.count > KEPT) {
        thread->depth = (uint32_t)result.count;
        thread->origin = swi_export_frames(reader->profile, reader->modules,
                                           frames + result.count - KEPT, KEPT, thread->pid);
    }
    swi_unmap(frames, DEPTH_MAX * sizeof *frames);
}

/* The thread waits in its signal handler, so its stack stands still. */
static void take_context(const struct swi_thread_look *look, const struct swi_regs *regs,
                         struct swi_thread_state *thread)
{
    const struct swi_snapshot snapshot = {.regs = *regs,
                                          .stack = look->reader->copy,
                                          .stack_start = regs->value[SWI_REG_SP],
                                          .live_stack = &swi_own_memory};
    enum swi_unwind_stop stop;
    thread->state = SWI_STATE_CPU;
    thread->stack = swi_read_stack(look->reader, &look->task, &snapshot, &stop);
    if (stop == SWI_UNWIND_TOO_DEEP)
        take_origin(look->reader, &snapshot, thread);
}

static enum swi_look_result look_at(const struct swi_thread_look *look,
                                    struct swi_blocked_look *blocked)
{
    struct swi_process_reader *reader = look->reader;
    *blocked = (struct swi_blocked_look){0};
    return swi_task_progress(&reader->tasks, &look->task, &blocked->cpu_clock) && !reader->denial
               ? swi_look_at_blocked(&reader->tasks, &look->task, reader->copy, blocked)
               : SWI_LOOK_DENIED;
}

struct swi_wait_query swi_query_of(const struct swi_thread_look *look,
                                   struct swi_waits_cache *cache)
{
    struct swi_process_reader *reader = look->reader;
    const struct swi_vm *vm = swi_vm_of(&reader->vms);
    return (struct swi_wait_query){.profile = reader->profile,
                                   .tasks = &reader->tasks,
                                   .modules = reader->modules,
                                   .pid = reader->pid,
                                   .proc_tid = look->task.proc_tid,
                                   .call = &look->call,
                                   .state = look->stat.state,
                                   .cache = cache,
                                   .vm = vm,
                                   .stack = look->stack,
                                   .own_tid = vm ? swi_own_tid_of(reader, &look->task) : 0};
}

/* A thread that waits for the GIL wakes every 5 ms, which may fall within the look. */
static enum swi_look_result take_call_and_stack(struct swi_thread_look *look,
                                                struct swi_blocked_look *blocked)
{
    enum { ATTEMPTS = 8 };
    enum swi_look_result result = look_at(look, blocked);
    look->progress = blocked->cpu_clock;
    look->stack = 0;
    for (int attempt = 1; result == SWI_LOOK_BLOCKED; attempt++) {
        look->call = blocked->call;
        look->progress = blocked->cpu_clock;
        look->stack = swi_read_stack(look->reader, &look->task, &blocked->snapshot, NULL);
        if (!look->reader->moved || attempt == ATTEMPTS ||
            look_at(look, blocked) != SWI_LOOK_BLOCKED)
            break;
    }
    return result;
}

/* Where /proc denies a look, the thread keeps the state that its stat file gave. */
static void take_blocked(struct swi_thread_look *look, struct swi_waits_cache *cache,
                         struct swi_thread_state *thread)
{
    struct swi_blocked_look blocked;
    enum swi_look_result result = take_call_and_stack(look, &blocked);
    thread->stack = look->stack;
    if (result != SWI_LOOK_DENIED)
        thread->state = result == SWI_LOOK_BLOCKED ? SWI_STATE_BLOCKED : SWI_STATE_CPU;
    if (look->reader->tasks.process.pid && (look->stat.state == 'T' || look->stat.state == 't'))
        thread->state = SWI_STATE_STOPPED;
    if (thread->state == SWI_STATE_BLOCKED) {
        const struct swi_wait_query query = swi_query_of(look, cache);
        swi_probe_wait(&query, &thread->wait);
    }
}

/* False for any thread but the one that waits in the handler of a dump's signal. */
static bool take_interrupted(struct swi_thread_look *look, struct swi_waits_cache *cache,
                             struct swi_thread_state *thread)
{
    struct swi_interrupted before;
    if (!swi_interrupted_get(thread->pid, &before) || before.tid != thread->tid)
        return false;
    take_context(look, &before.regs, thread);
    if (before.call.running)
        return true;
    thread->state = SWI_STATE_BLOCKED;
    look->call = before.call;
    look->stack = thread->stack;
    swi_task_progress(&look->reader->tasks, &look->task, &look->progress);
    const struct swi_wait_query query = swi_query_of(look, cache);
    if (before.call.number >= 0)
        swi_probe_wait(&query, &thread->wait);
    return true;
}

void swi_snapshot_thread(struct swi_thread_look *look, const struct swi_regs *regs,
                         struct swi_waits_cache *cache, struct swi_thread_state *thread)
{
    struct swi_process_reader *reader = look->reader;
    *thread = (struct swi_thread_state){
        .pid = reader->pid,
        .tid = look->task.tid,
        .name = swi_profile_add_string(reader->profile, look->stat.name),
        .state = look->stat.state == 'R' ? SWI_STATE_CPU : SWI_STATE_BLOCKED,
        .denial = (uint8_t)reader->denial};
    thread->thread = swi_profile_add_thread(
        reader->profile, &(struct swi_thread){thread->pid, thread->tid, look->stat.start_ticks,
                                              .name = thread->name});
    if (thread->thread) /* the history's name may be older */
        reader->profile->threads.at[thread->thread].name = thread->name;
    look->call = (struct swi_proc_syscall){.number = -1};
    if (regs)
        take_context(look, regs, thread);
    else if (!take_interrupted(look, cache, thread))
        take_blocked(look, cache, thread);
}

/* A thread that has been woken, and has not had a CPU yet, shows that in its state alone. */
bool swi_thread_has_moved(const struct swi_thread_look *look)
{
    struct swi_proc_stat stat;
    uint64_t progress;
    return swi_task_stat(&look->reader->tasks, look->task.proc_tid, &stat) < 0 ||
           stat.state == 'R' || !swi_task_progress(&look->reader->tasks, &look->task, &progress) ||
           progress != look->progress;
}

void swi_catch_running_thread(struct swi_thread_look *look, struct swi_thread_state *thread,
                              uint64_t deadline_ns)
{
    const uint64_t period_ns = SWI_MS;
    struct swi_perf_shape shape = swi_perf_shape_for(0, period_ns);
    struct swi_perf_source source = {0};
    struct swi_sample sample = {0};
    shape.ring_bytes = (uint32_t)swi_perf_least_ring(shape);
    bool has_perf = !look->reader->denial &&
                    swi_perf_source_open(&source, thread->tid, period_ns, shape, false) == 0;
    while (!sample.stack && !look->reader->denial && swi_now() < deadline_ns) {
        struct swi_blocked_look blocked;
        swi_sleep_until(swi_now() + period_ns);
        if (has_perf && swi_perf_ring_begin(&source.ring))
            swi_read_perf_stack(look->reader, &look->task, &source, &sample);
        else if (look_at(look, &blocked) == SWI_LOOK_BLOCKED)
            sample.stack = swi_read_stack(look->reader, &look->task, &blocked.snapshot, NULL);
    }
    thread->stack = sample.stack;
    thread->stack_is_sample = sample.stack != 0;
    if (has_perf)
        swi_perf_source_close(&source);
}
