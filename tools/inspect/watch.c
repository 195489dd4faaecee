/* Looks at each thread once a period: at a blocked one through /proc, and at a running one through
 * a perf event or else a stop. */
#include "tools/inspect/watch.h"

#include "base/arch/syscalls.h"
#include "base/clock.h"
#include "base/writer.h"
#include "sampler/wait_object.h"
#include "tools/inspect/stop.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>

#define PERIOD (10 * SWI_MS)

enum {
    ROUNDS_A_SCAN = 10, /* of the modules */
    PENDING_MAX = 4,
};

struct watched_thread {
    struct swi_task task;
    uint32_t id;        /* in the profile */
    uint64_t period;    /* the first that has no sample yet */
    uint64_t progress;  /* at the last look */
    uint64_t sleeps;    /* count_wakeups() at the first look */
    uint32_t pending;   /* periods on a CPU, before `period`, that wait for a stack */
    uint32_t starved;   /* the same, of waiting for a CPU */
    uint64_t wait_ns;   /* for a CPU, as far as samples stand for it; 0 before the first look */
    uint32_t cpu_stack; /* the latest since it last slept */
    size_t last;        /* the index of its last sample, plus one */
    bool is_asleep;
    int perf_error;
    struct swi_perf_source perf;
    struct swi_stopper stopper;
};

struct watch {
    struct swi_process_reader *reader;
    struct swi_profile *profile;
    uint64_t start_ns, length_ns;
    uint64_t period; /* the one under way */
    uint32_t event;
    size_t alive; /* threads, in this round */
    SWI_VEC(struct watched_thread) threads;
    struct swi_idmap numbers; /* by tid: the index plus one */
};

/* Adds `sample.count` periods from `first` on. */
static void add_sample(const struct watch *watch, struct watched_thread *thread, uint64_t first,
                       struct swi_sample sample)
{
    struct swi_profile *profile = watch->profile;
    struct swi_sample *last = thread->last ? &profile->samples.at[thread->last - 1] : NULL;
    sample.time_ns = watch->start_ns + first * PERIOD;
    sample.thread = thread->id;
    sample.event = watch->event;
    sample.cpu = -1;
    if (last && last->stack == sample.stack && last->state == sample.state &&
        last->syscall == sample.syscall && last->wait_object == sample.wait_object &&
        last->time_ns + last->count * PERIOD == sample.time_ns) {
        last->count += sample.count;
    } else if (sample.count) {
        swi_profile_add_sample(profile, &sample);
        thread->last = profile->samples.count;
    }
}

static uint32_t add_unseen(const struct watch *watch, enum swi_mark mark, enum swi_loss loss,
                           uint32_t count)
{
    watch->profile->lost[loss] += count;
    return swi_profile_add_mark(watch->profile, mark);
}

static void settle_starved(const struct watch *watch, struct watched_thread *thread, uint32_t stack)
{
    struct swi_profile *profile = watch->profile;
    uint32_t mark = swi_profile_add_mark(profile, SWI_MARK_RUNNABLE);
    stack = swi_profile_add_stack(profile, stack, profile->stacks.at[mark].frame);
    add_sample(
        watch, thread, thread->period - thread->pending - thread->starved,
        (struct swi_sample){.count = thread->starved, .stack = stack, .state = SWI_STATE_RUNNABLE});
    thread->starved = 0;
}

static void settle_pending(const struct watch *watch, struct watched_thread *thread, uint32_t stack)
{
    uint32_t count = thread->pending;
    if (thread->starved)
        settle_starved(watch, thread, stack);
    if (!count)
        return;
    if (!stack)
        stack = thread->perf.ring.control
                    ? add_unseen(watch, SWI_MARK_KERNEL, SWI_LOSS_KERNEL, count)
                    : add_unseen(watch, SWI_MARK_CPU, SWI_LOSS_NO_SOURCE, count);
    add_sample(watch, thread, thread->period - count,
               (struct swi_sample){.count = count, .stack = stack, .state = SWI_STATE_CPU});
    thread->pending = 0;
}

static uint32_t latest_perf_stack(const struct watch *watch, struct watched_thread *thread)
{
    struct swi_sample sample;
    uint32_t latest = 0;
    if (thread->perf.ring.control && swi_perf_ring_begin(&thread->perf.ring))
        while (swi_read_perf_stack(watch->reader, &thread->task, &thread->perf, &sample))
            latest = sample.stack;
    return latest;
}

static void open_perf(const struct watch *watch, struct watched_thread *thread)
{
    struct swi_perf_shape shape = swi_perf_shape_for(0, PERIOD / 2);
    shape.ring_bytes = (uint32_t)swi_perf_least_ring(shape);
    thread->perf_error =
        swi_perf_source_open(&thread->perf, thread->task.tid, PERIOD / 2, shape, false);
    if (!thread->perf_error)
        watch->profile->threads.at[thread->id].sources |= SWI_SOURCE_PERF;
}

/* An interpreter's frames cannot be had from a perf sample, which is read too late. */
static uint32_t running_stack(const struct watch *watch, struct watched_thread *thread)
{
    if (watch->reader->denial)
        return 0;
    if (!thread->perf.ring.control && !thread->perf_error)
        open_perf(watch, thread);
    uint32_t sampled = latest_perf_stack(watch, thread);
    if ((!thread->perf_error && !swi_vm_of(&watch->reader->vms)) ||
        (swi_now() >= watch->start_ns + watch->length_ns && !thread->stopper.is_attached))
        return sampled;
    uint32_t stopped = swi_stop_for_stack(&thread->stopper, watch->reader, &thread->task);
    return stopped ? stopped : thread->pending + 1 >= PENDING_MAX ? sampled : 0;
}

/* How many of these periods the thread has waited for a CPU. The kernel counts such a wait only at
 * its end. */
static uint32_t count_starved(const struct watch *watch, struct watched_thread *thread,
                              uint32_t count, bool has_run)
{
    struct swi_proc_schedstat stat;
    if (swi_task_schedstat(&watch->reader->tasks, &thread->task, &stat) < 0)
        return 0;
    if (!thread->wait_ns)
        thread->wait_ns = stat.wait_ns;
    if (has_run)
        count = (uint32_t)SWI_MIN((uint64_t)count,
                                  swi_sub_saturating(stat.wait_ns, thread->wait_ns) / PERIOD);
    thread->wait_ns += count * PERIOD;
    return count;
}

/* A stack comes only once in so much CPU time, so the periods before it wait for it. */
static void take_running(const struct watch *watch, struct watched_thread *thread, uint32_t count,
                         bool has_run)
{
    uint32_t starved = count_starved(watch, thread, count, has_run);
    uint32_t stack = running_stack(watch, thread);
    thread->cpu_stack = stack ? stack : thread->cpu_stack;
    thread->starved += starved;
    thread->pending += count - starved;
    thread->period += count;
    if (stack || thread->pending > PENDING_MAX) {
        thread->cpu_stack = stack;
        settle_pending(watch, thread, stack);
    }
}

static struct swi_sample blocked_sample(const struct watch *watch, struct watched_thread *thread,
                                        const struct swi_blocked_look *look, char state)
{
    const char *call = look ? swi_syscall_name(look->call.number) : NULL;
    bool is_stopped = state == 'T' || state == 't';
    return (struct swi_sample){
        .stack = look ? swi_read_stack(watch->reader, &thread->task, &look->snapshot, NULL) : 0,
        .wait_object =
            look && !is_stopped ? swi_wait_object(&look->call, &look->tasks->process.memory) : 0,
        .syscall = is_stopped ? 0 : swi_profile_add_string(watch->profile, call),
        .state = is_stopped ? SWI_STATE_STOPPED : SWI_STATE_BLOCKED};
}

/* False if the thread is on a CPU or waits for one. */
static bool look_at_sleeper(const struct watch *watch, struct watched_thread *thread, char state,
                            struct swi_sample *sample)
{
    struct swi_process_reader *reader = watch->reader;
    struct swi_blocked_look look = {.cpu_clock = thread->progress};
    enum swi_look_result result =
        state == 'R'     ? SWI_LOOK_RUNNING
        : reader->denial ? SWI_LOOK_DENIED
                         : swi_look_at_blocked(&reader->tasks, &thread->task, reader->copy, &look);
    if (result == SWI_LOOK_RUNNING)
        return false;
    thread->progress = look.cpu_clock;
    *sample = blocked_sample(watch, thread, result == SWI_LOOK_BLOCKED ? &look : NULL, state);
    return true;
}

static void take_sleeping(const struct watch *watch, struct watched_thread *thread,
                          struct swi_sample sample, uint32_t count)
{
    settle_pending(watch, thread, thread->cpu_stack);
    thread->cpu_stack = 0;
    sample.count = count;
    if (!sample.stack)
        sample.stack = add_unseen(watch, SWI_MARK_BLOCKED, SWI_LOSS_BLOCKED_UNSEEN, count);
    add_sample(watch, thread, thread->period, sample);
    thread->period += count;
}

static void look_at(struct watch *watch, struct watched_thread *thread)
{
    const struct swi_tasks *tasks = &watch->reader->tasks;
    uint32_t count = (uint32_t)(watch->period + 1 - thread->period);
    uint64_t before = thread->progress;
    struct swi_proc_stat stat;
    struct swi_sample sample;
    if (!swi_task_progress(tasks, &thread->task, &thread->progress))
        return;
    if (thread->is_asleep && thread->last && thread->progress == before) {
        sample = watch->profile->samples.at[thread->last - 1];
    } else if (swi_task_stat(tasks, thread->task.tid, &stat) < 0 || stat.state == 'Z') {
        return;
    } else {
        thread->is_asleep =
            !thread->stopper.is_attached && look_at_sleeper(watch, thread, stat.state, &sample);
    }
    watch->alive++;
    if (thread->is_asleep)
        take_sleeping(watch, thread, sample, count);
    else
        take_running(watch, thread, count, thread->progress != before);
}

/* Each wake-up but the one under way has ended in a sleep. */
static uint64_t count_wakeups(const struct watch *watch, const struct watched_thread *thread)
{
    struct swi_proc_status status;
    swi_task_status(&watch->reader->tasks, thread->task.tid, &status);
    return status.times_blocked + (status.state == 'R');
}

static struct watched_thread *add_thread(struct watch *watch, int tid)
{
    struct swi_process_reader *reader = watch->reader;
    struct watched_thread thread = {.period = watch->period};
    struct swi_proc_stat stat;
    if (!swi_task_init(&thread.task, &reader->tasks, tid) ||
        swi_task_stat(&reader->tasks, tid, &stat) < 0 || stat.state == 'Z' ||
        swi_is_library_thread(reader, &thread.task, stat.name))
        return NULL;
    uint32_t name = swi_profile_add_string(watch->profile, stat.name);
    thread.id = swi_profile_add_thread(
        watch->profile, &(struct swi_thread){reader->pid, tid, stat.start_ticks, .name = name,
                                             .sources = SWI_SOURCE_PROC});
    thread.sleeps = count_wakeups(watch, &thread);
    if (!thread.id || !swi_vec_add(&watch->threads, thread))
        return NULL;
    swi_idmap_set(&watch->numbers, (uint64_t)tid, (uint32_t)watch->threads.count);
    return &watch->threads.at[watch->threads.count - 1];
}

static void visit_thread(void *context, int tid)
{
    struct watch *watch = context;
    uint32_t number = swi_idmap_get(&watch->numbers, (uint64_t)tid);
    struct watched_thread *thread =
        number ? &watch->threads.at[number - 1] : add_thread(watch, tid);
    if (thread && thread->period <= watch->period)
        look_at(watch, thread);
}

static void *run_rounds(void *context)
{
    struct watch *watch = context;
    for (uint64_t round = 1; watch->period * PERIOD < watch->length_ns; round++) {
        watch->alive = 0;
        swi_tasks_each(&watch->reader->tasks, visit_thread, watch);
        if (!watch->alive)
            break;
        if (round % ROUNDS_A_SCAN == 0 && !watch->reader->denial)
            swi_modules_scan(watch->reader->modules);
        swi_sleep_until(watch->start_ns + (watch->period + 1) * PERIOD);
        watch->period = (swi_now() - watch->start_ns) / PERIOD;
    }
    return NULL;
}

static void note_source(const struct watch *watch, const struct watched_thread *thread)
{
    char text[200];
    if (thread->stopper.error && thread->stopper.error != ESRCH)
        swi_format(text, sizeof text, "it could not be stopped for its stack (ptrace: %s)",
                   swi_strerror(-thread->stopper.error));
    else if (thread->perf_error)
        swi_format(text, sizeof text,
                   "no perf event (%s), so it was stopped for an instant, and "
                   "only while it was computing",
                   swi_strerror(thread->perf_error));
    else
        return;
    watch->profile->threads.at[thread->id].note = swi_profile_add_string(watch->profile, text);
}

static void finish_thread(const struct watch *watch, struct watched_thread *thread,
                          struct swi_idmap *wakeups)
{
    uint64_t count =
        swi_sub_saturating(count_wakeups(watch, thread), thread->sleeps + thread->stopper.stops);
    settle_pending(watch, thread, thread->cpu_stack);
    note_source(watch, thread);
    swi_idmap_set(wakeups, (uint64_t)thread->task.tid,
                  (uint32_t)SWI_MIN(count, (uint64_t)UINT32_MAX));
    if (thread->perf.ring.control)
        swi_perf_source_close(&thread->perf);
}

/* The rounds have a thread of their own, for swi_stop_for_stack(). Ctrl-Z must not suspend them
 * while they hold a thread of the other process. */
int swi_watch_process(struct swi_process_reader *reader, uint64_t length_ns,
                      struct swi_idmap *wakeups)
{
    struct watch watch = {reader, reader->profile, swi_now(), length_ns,
                          .event = swi_profile_add_event(reader->profile, SWI_WALL_EVENT, PERIOD)};
    pthread_t rounds;
    sigset_t suspend;
    sigset_t saved;
    sigemptyset(&suspend);
    sigaddset(&suspend, SIGTSTP);
    pthread_sigmask(SIG_BLOCK, &suspend, &saved);
    int error = pthread_create(&rounds, NULL, run_rounds, &watch);
    if (!error)
        pthread_join(rounds, NULL);
    pthread_sigmask(SIG_SETMASK, &saved, NULL);
    for (size_t i = 0; i < watch.threads.count; i++)
        finish_thread(&watch, &watch.threads.at[i], wakeups);
    swi_vec_deinit(&watch.threads);
    swi_idmap_deinit(&watch.numbers);
    return -error;
}
