/* Lists CPUs and threads from /sys and /proc. */
#include "trace/targets.h"

#include "base/sys.h"
#include "process/proc.h"
#include "process/tasks.h"

static void add_cpu(struct swi_cpu_set *cpus, uint64_t cpu)
{
    cpus->count += !cpus->has[cpu];
    cpus->has[cpu] = true;
}

void swi_parse_cpu_list(struct swi_cursor text, struct swi_cpu_set *cpus)
{
    *cpus = (struct swi_cpu_set){0};
    do {
        uint64_t first = swi_take_number(&text, 10);
        uint64_t last = swi_take_literal(&text, "-") ? swi_take_number(&text, 10) : first;
        for (uint64_t cpu = first; !text.failed && cpu <= last && cpu < SWI_CPUS_MAX; cpu++)
            add_cpu(cpus, cpu);
    } while (swi_take_literal(&text, ","));
}

void swi_online_cpus(struct swi_cpu_set *cpus)
{
    char text[4096];
    swi_read_file(AT_FDCWD, "/sys/devices/system/cpu/online", text, sizeof text);
    swi_parse_cpu_list(swi_cursor(text, strlen(text)), cpus);
    /* Without sysfs, the CPUs that we may run on are the best guess. */
    uint64_t mask[SWI_CPUS_MAX / 64] = {0};
    if (!cpus->count && swi_sys(SYS_sched_getaffinity, 0, sizeof mask, mask) > 0)
        for (uint64_t cpu = 0; cpu < SWI_CPUS_MAX; cpu++)
            if ((mask[cpu / 64] >> cpu % 64) & 1)
                add_cpu(cpus, cpu);
}

/* Another namespace's /proc would have us attach to, and name, the wrong threads. */
static int check_proc(struct swi_error *error)
{
    struct swi_tasks tasks;
    bool usable =
        !swi_tasks_init(&tasks, &swi_own_process, false, NULL) && !tasks.foreign_namespace;
    swi_tasks_deinit(&tasks);
    return usable ? 0
                  : swi_fail(error, -ENOENT,
                             "/proc is missing or belongs to another pid namespace; mount this "
                             "one's, as unshare --mount-proc does");
}

int swi_check_targets(const struct swi_trace_options *options, struct swi_error *error)
{
    for (size_t i = 0; i < options->pid_count; i++)
        if (options->pids[i] && swi_sys(SYS_kill, options->pids[i], 0) == -ESRCH)
            return swi_fail(error, -ESRCH, "there is no process %d", options->pids[i]);
    struct swi_cpu_set online;
    swi_online_cpus(&online);
    for (size_t i = 0; i < options->cpu_count; i++) {
        int cpu = options->cpus[i];
        if (cpu < 0 || cpu >= SWI_CPUS_MAX || !online.has[cpu])
            return swi_fail(error, -ENODEV,
                            "CPU %d is not online; /sys/devices/system/cpu/online lists those "
                            "that are",
                            cpu);
    }
    return check_proc(error);
}

struct listing {
    int pid;
    void (*visit)(void *context, int pid, int tid);
    void *context;
};

static void visit_thread(void *context, int tid)
{
    const struct listing *listing = context;
    listing->visit(listing->context, listing->pid, tid);
}

int swi_each_thread(int pid, void (*visit)(void *context, int pid, int tid), void *context)
{
    char path[SWI_PROC_PATH_BYTES];
    const struct swi_process process = swi_process_of(pid);
    return swi_each_number_at(swi_thread_path(&process, 0, "task", path), visit_thread,
                              &(struct listing){swi_process_pid(&process), visit, context});
}

int64_t swi_time_namespace_offset(void)
{
    char buffer[256];
    char path[SWI_PROC_PATH_BYTES];
    swi_read_file(AT_FDCWD, swi_thread_path(&swi_own_process, 0, "timens_offsets", path), buffer,
                  sizeof buffer);
    struct swi_cursor text = swi_cursor(buffer, strlen(buffer));
    if (!swi_take_literal(&text, "monotonic"))
        return 0;
    swi_take_blanks(&text);
    bool negative = swi_take_literal(&text, "-");
    uint64_t whole = swi_take_number(&text, 10) * SWI_SECOND;
    return (int64_t)((negative ? -whole : whole) + swi_take_number(&text, 10));
}
