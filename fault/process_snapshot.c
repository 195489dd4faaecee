/* What every thread is doing at this moment. */
#include "fault/process_snapshot.h"

#include "base/arch/syscalls.h"
#include "base/clock.h"
#include "base/map.h"
#include "base/sort.h"
#include "base/sys.h"
#include "fault/waits/descriptors.h"
#include "process/own_threads.h"
#include "report/naming.h"
#include "sampler/blocked.h"
#include "table/export.h"

struct camera {
    struct swi_scene *scene;
    struct swi_profile *profile;
    const struct swi_fault_event *fault;
    struct swi_tasks tasks;
    struct swi_modules *modules;
    struct swi_unwinder *unwinder;
    struct swi_raw_frame frames[SWI_DEPTH_DEFAULT + 1];
    char copy[SWI_STACK_COPY_MAX];
};

static uint32_t keep_stack(struct camera *camera, struct swi_unwind_result result)
{
    if (!result.count)
        return 0;
    size_t count =
        swi_mark_if_truncated(camera->frames, result.count, result.stop == SWI_UNWIND_ROOT);
    return swi_export_frames(camera->profile, camera->modules, camera->frames, count, swi_getpid());
}

/* After an overflow, the innermost frames do not tell who began the recursion. */
static void take_origin(struct camera *camera, const struct swi_snapshot *snapshot,
                        struct swi_actor *actor)
{
    enum { DEPTH_MAX = 1 << 19, KEPT = 48 };
    struct swi_raw_frame *frames = swi_map(DEPTH_MAX * sizeof *frames, NULL);
    if (!frames)
        return;
    struct swi_unwind_result result = swi_unwind(
        camera->unwinder, swi_modules_view(camera->modules), snapshot, frames, DEPTH_MAX);
    if (result.stop == SWI_UNWIND_ROOT && result.count > KEPT) {
        actor->depth = result.count;
        actor->origin = swi_export_frames(camera->profile, camera->modules,
                                          frames + result.count - KEPT, KEPT, swi_getpid());
    }
    swi_unmap(frames, DEPTH_MAX * sizeof *frames);
}

/* The thread waits in its signal handler, so its stack stands still. */
static void take_context(struct camera *camera, struct swi_actor *actor)
{
    const struct swi_snapshot snapshot = {.regs = camera->fault->regs,
                                          .stack = camera->copy,
                                          .stack_start = camera->fault->regs.value[SWI_REG_SP],
                                          .live_stack = &swi_own_memory};
    struct swi_unwind_result result =
        swi_unwind(camera->unwinder, swi_modules_view(camera->modules), &snapshot, camera->frames,
                   SWI_DEPTH_DEFAULT);
    actor->stack = keep_stack(camera, result);
    if (result.stop == SWI_UNWIND_TOO_DEEP)
        take_origin(camera, &snapshot, actor);
}

static void take_blocked(struct camera *camera, const struct swi_task *task,
                         struct swi_actor *actor)
{
    struct swi_blocked_look look = {0};
    if (!swi_clock_read(swi_thread_clock(task->tid, SWI_CPU_EXACT), &look.cpu_clock))
        return;
    enum swi_look_result result = swi_look_at_blocked(&camera->tasks, task, camera->copy, &look);
    if (result == SWI_LOOK_DENIED)
        return;
    actor->blocked = result == SWI_LOOK_BLOCKED;
    if (!actor->blocked)
        return;
    actor->call = look.call;
    actor->lock = swi_identify_lock(&look.call, camera->modules);
    actor->stack =
        keep_stack(camera, swi_unwind_blocked(camera->unwinder, swi_modules_view(camera->modules),
                                              task->tid, &look, camera->frames, SWI_DEPTH_DEFAULT));
}

static void take_thread(void *context, int proc_tid)
{
    struct camera *camera = context;
    struct swi_task task;
    struct swi_proc_stat stat;
    if (!swi_task_init(&task, &camera->tasks, proc_tid) ||
        (swi_thread_is_ours(task.tid) && task.tid != camera->fault->tid) ||
        swi_task_stat(&camera->tasks, proc_tid, &stat) < 0 || stat.state == 'Z')
        return;
    struct swi_actor *actor = swi_vec_push(&camera->scene->actors);
    if (!actor)
        return;
    *actor =
        (struct swi_actor){task.tid, proc_tid, .blocked = stat.state != 'R', .call.number = -1};
    memcpy(actor->name, stat.name, sizeof actor->name);
    const struct swi_thread identity = {swi_getpid(),
                                        task.tid,
                                        stat.start_ticks,
                                        swi_profile_add_string(camera->profile, stat.name),
                                        0,
                                        0};
    actor->thread = swi_profile_add_thread(camera->profile, &identity);
    if (task.tid == camera->fault->tid && camera->fault->regs.known) {
        actor->blocked = false;
        take_context(camera, actor);
    } else {
        take_blocked(camera, &task, actor);
    }
}

static int by_tid(const void *a, const void *b, void *context)
{
    (void)context;
    return SWI_ORDER(((const struct swi_actor *)a)->tid, ((const struct swi_actor *)b)->tid);
}

/* A thread that runs cannot be looked at without a signal; its latest sample is the next best. */
static void use_latest_samples(struct swi_scene *scene, const struct swi_profile *profile)
{
    /* A thread's samples lie in the profile in time order. */
    for (size_t i = profile->samples.count; i-- > 0;) {
        const struct swi_sample *sample = &profile->samples.at[i];
        const struct swi_stack *stack = &profile->stacks.at[sample->stack];
        if (!stack->caller && swi_pc_is_mark(profile->frames.at[stack->frame].pc))
            continue;
        struct swi_actor *actor = swi_scene_find(scene, profile->threads.at[sample->thread].tid);
        if (actor && !actor->stack && actor->thread == sample->thread &&
            actor->blocked == (sample->state == SWI_STATE_BLOCKED)) {
            actor->stack = sample->stack;
            actor->stack_is_sample = true;
        }
    }
}

/* A global lock lies in the data of the module whose code comes last before it. */
static uint32_t name_lock(struct swi_profile *profile, struct swi_symbolizer *symbolizer,
                          uint64_t address)
{
    const struct swi_module *nearest = NULL;
    for (size_t i = 1; i < profile->modules.count; i++) {
        const struct swi_module *module = &profile->modules.at[i];
        if (module->start <= address && swi_profile_string(profile, module->path)[0] == '/' &&
            (!nearest || module->start > nearest->start))
            nearest = module;
    }
    if (!nearest || !symbolizer)
        return 0;
    struct swi_symbols_module module = swi_symbols_module_of(profile, nearest);
    module.memory = &swi_own_memory;
    char name[200];
    char text[sizeof name + 24];
    uint64_t offset = 0;
    if (!swi_symbolize_data(symbolizer, &module, address - module.bias, name, sizeof name, &offset))
        return 0;
    return swi_profile_add_string(
        profile,
        offset ? swi_format(text, sizeof text, "%s+%lu", name, (unsigned long)offset) : name);
}

/* Each lock costs a pass over a symbol table, so it is named once, and only so many are. */
static void name_locks(struct camera *camera, struct swi_symbolizer *symbolizer)
{
    struct swi_actor *actors = camera->scene->actors.at;
    const struct swi_actor *named[32];
    size_t count = 0;
    for (struct swi_actor *actor = actors; actor < actors + camera->scene->actors.count; actor++) {
        if (actor->lock.kind != SWI_LOCK_MUTEX && actor->lock.kind != SWI_LOCK_RWLOCK)
            continue;
        size_t i = 0;
        while (i < count && named[i]->lock.address != actor->lock.address)
            i++;
        if (i < count) {
            actor->lock_name = named[i]->lock_name;
        } else if (count < SWI_COUNT_OF(named)) {
            actor->lock_name = name_lock(camera->profile, symbolizer, actor->lock.address);
            named[count++] = actor;
        }
    }
}

static void describe_wait(struct camera *camera, struct swi_actor *actor, bool thorough)
{
    char text[1024];
    char channel[64];
    struct swi_writer out = swi_writer_to_buffer(text, sizeof text);
    const char *name = swi_syscall_name(actor->call.number);
    if (!actor->blocked || actor->lock.kind)
        return;
    if (name) {
        swi_print(&out, "in %s()", name);
        swi_put_descriptors(&out, actor->proc_tid, &actor->call, thorough);
    } else if (swi_task_read(&camera->tasks, actor->proc_tid, "wchan", channel, sizeof channel) >
               1) {
        swi_print(&out, "in the kernel's %s", channel);
    } else {
        swi_put_string(&out, "in the kernel");
    }
    actor->doing = swi_profile_add_string(camera->profile, text);
}

static void describe(struct camera *camera, struct swi_symbolizer *symbolizer)
{
    struct swi_scene *scene = camera->scene;
    swi_sort(scene->actors.at, scene->actors.count, sizeof *scene->actors.at, by_tid, NULL);
    use_latest_samples(scene, camera->profile);
    name_locks(camera, symbolizer);
    struct swi_actor *chain[SWI_CHAIN_MAX];
    for (size_t i = swi_scene_chain(scene, camera->fault->tid, chain); i-- > 0;)
        describe_wait(camera, chain[i], true);
    for (size_t i = 0; i < scene->actors.count; i++)
        if (!scene->actors.at[i].doing)
            describe_wait(camera, &scene->actors.at[i], false);
}

void swi_scene_take(struct swi_scene *scene, struct swi_profile *profile,
                    const struct swi_fault_event *fault, struct swi_symbolizer *symbolizer)
{
    struct camera *camera = swi_map(sizeof *camera, NULL);
    if (!camera)
        return;
    camera->scene = scene;
    camera->profile = profile;
    camera->fault = fault;
    if (swi_tasks_init(&camera->tasks, false, NULL) == 0 &&
        swi_modules_create(0, &camera->modules, NULL) == 0 &&
        swi_unwinder_create(SWI_INTERPRETER_BUILTIN, &camera->unwinder) == 0) {
        swi_modules_scan(camera->modules);
        swi_tasks_each(&camera->tasks, take_thread, camera);
        describe(camera, symbolizer);
    }
    if (camera->unwinder)
        swi_unwinder_destroy(camera->unwinder);
    if (camera->modules)
        swi_modules_destroy(camera->modules);
    swi_unmap(camera, sizeof *camera);
}

struct swi_actor *swi_scene_find(const struct swi_scene *scene, int tid)
{
    size_t low = 0;
    for (size_t high = scene->actors.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (scene->actors.at[middle].tid == tid)
            return &scene->actors.at[middle];
        if (scene->actors.at[middle].tid < tid)
            low = middle + 1;
        else
            high = middle;
    }
    return NULL;
}

static int next_in_scene(void *scene, int tid)
{
    const struct swi_actor *actor = swi_scene_find(scene, tid);
    return actor && !actor->lock.timed ? actor->lock.owner : 0;
}

int swi_scene_cycle(const struct swi_scene *scene, int tid)
{
    return swi_find_cycle(tid, next_in_scene, (void *)scene);
}

size_t swi_scene_chain(const struct swi_scene *scene, int tid,
                       struct swi_actor *chain[SWI_CHAIN_MAX])
{
    size_t count = 0;
    for (struct swi_actor *actor; count < SWI_CHAIN_MAX && (actor = swi_scene_find(scene, tid));) {
        for (size_t i = 0; i < count; i++)
            if (chain[i] == actor)
                return count;
        chain[count++] = actor;
        tid = actor->lock.owner;
    }
    return count;
}
