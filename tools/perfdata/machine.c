/* Follows the recorded machine's threads, processes and mappings. */
#include "tools/perfdata/machine.h"

#include "perf/sideband.h"
#include "tools/perfdata/framing.h"
#include "tools/perfdata/symtab.h"

enum {
    MISC_FORK_EXEC = 1 << 13, /* made up by perf for a process that was there before it */
    PROT_SIMPLEPERF_JIT = 1 << 14,
};

static void drop_space(struct swi_machine *machine, struct swi_space *space)
{
    machine->mappings -= space->count;
    swi_space_deinit(space);
}

static void empty_process(struct swi_machine *machine, struct swi_recorded_process *process)
{
    drop_space(machine, &process->space);
    drop_space(machine, &process->before_exec);
    process->version = ++machine->versions;
}

void swi_machine_deinit(struct swi_machine *machine)
{
    for (size_t i = 0; i < machine->processes.count; i++)
        empty_process(machine, &machine->processes.at[i]);
    swi_space_deinit(&machine->kernel_modules);
    swi_vec_deinit(&machine->origins);
    swi_vec_deinit(&machine->processes);
    swi_vec_deinit(&machine->tasks);
    swi_idmap_deinit(&machine->processes_by_pid);
    swi_idmap_deinit(&machine->tasks_by_tid);
    swi_binaries_deinit(&machine->binaries);
}

/* The place of `key` in `list`, counted from 1; a new key gets a zeroed item. 0 on failure. */
static uint32_t find_or_add(struct swi_machine *machine, struct swi_idmap *map, int32_t key,
                            void *list, size_t item_size)
{
    uint32_t id = swi_idmap_get(map, (uint32_t)key);
    if (id)
        return id;
    id = (uint32_t)map->entries.count + 1;
    bool added =
        !machine->recording->status &&
        swi_recording_within(machine->recording, id, SWI_PERFDATA_MAX_THREADS, "threads") &&
        swi_recording_got(machine->recording, swi_vec_append(list, item_size, 1) &&
                                                  swi_idmap_set(map, (uint32_t)key, id));
    return added ? id : 0;
}

struct swi_recorded_process *swi_machine_process(struct swi_machine *machine, int32_t pid)
{
    uint32_t id = find_or_add(machine, &machine->processes_by_pid, pid, &machine->processes,
                              sizeof(struct swi_recorded_process));
    struct swi_recorded_process *process = id ? &machine->processes.at[id - 1] : NULL;
    if (process && !process->version)
        *process = (struct swi_recorded_process){.pid = pid, .version = ++machine->versions};
    return process;
}

static void start_task(struct swi_machine *machine, struct swi_recorded_task *task, int32_t pid)
{
    *task = (struct swi_recorded_task){.pid = pid, .live = true, .births = task->births + 1};
    struct swi_recorded_process *process = swi_machine_process(machine, pid);
    if (process)
        process->live_threads++;
}

static struct swi_recorded_task *find_task(struct swi_machine *machine, int32_t pid, int32_t tid)
{
    uint32_t id = find_or_add(machine, &machine->tasks_by_tid, tid, &machine->tasks,
                              sizeof(struct swi_recorded_task));
    struct swi_recorded_task *task = id ? &machine->tasks.at[id - 1] : NULL;
    if (task && !task->births)
        start_task(machine, task, pid);
    return task;
}

uint32_t swi_machine_thread(struct swi_machine *machine, int32_t pid, int32_t tid)
{
    struct swi_profile *profile = machine->recording->profile;
    struct swi_recorded_task *task = find_task(machine, pid, tid);
    if (!task)
        return 0;
    if (!task->thread) {
        struct swi_thread thread = {.pid = pid, .tid = tid, .birth = task->births};
        thread.name = pid || tid ? 0 : swi_profile_add_string(profile, "swapper");
        task->thread = swi_profile_add_thread(profile, &thread);
    }
    if (task->thread && task->name != task->name_at_last)
        profile->threads.at[task->thread].name =
            swi_recording_export(machine->recording, task->name);
    task->name_at_last = task->name;
    return task->thread;
}

static void rename_task(struct swi_machine *machine, const struct swi_perf_comm *comm)
{
    struct swi_recorded_task *task = find_task(machine, comm->pid, comm->tid);
    struct swi_recorded_process *process = swi_machine_process(machine, comm->pid);
    if (!task || !process)
        return;
    task->name = swi_profile_add_string(&machine->recording->pool, comm->name);
    if (!comm->exec)
        return;
    /* A thread that execs takes the tid of its leader, which has exited for that. */
    process->live_threads += !task->live;
    task->live = true;
    struct swi_space old = process->space;
    process->space = (struct swi_space){0};
    empty_process(machine, process);
    process->before_exec = old;
}

void swi_machine_end_exec(struct swi_machine *machine, struct swi_recorded_process *process)
{
    drop_space(machine, &process->before_exec);
}

static void count_mappings(struct swi_machine *machine, uint32_t before, uint32_t after)
{
    machine->mappings += (uint64_t)after - before;
    swi_recording_within(machine->recording, after, SWI_PERFDATA_MAX_PROCESS_MAPS,
                         "mappings in one process");
    swi_recording_within(machine->recording, machine->mappings, SWI_PERFDATA_MAX_MAPS, "mappings");
}

static void inherit_space(struct swi_machine *machine, const struct swi_perf_task *fork)
{
    struct swi_recorded_process *parent = swi_machine_process(machine, fork->parent_pid);
    struct swi_space inherited = parent ? parent->space : (struct swi_space){0};
    struct swi_recorded_process *child = swi_machine_process(machine, fork->pid);
    if (!child)
        return;
    empty_process(machine, child);
    swi_recording_got(machine->recording, swi_space_copy(&child->space, &inherited));
    count_mappings(machine, 0, child->space.count);
}

static void fork_task(struct swi_machine *machine, const struct swi_perf_task *fork, uint16_t misc)
{
    uint32_t parent = swi_idmap_get(&machine->tasks_by_tid, (uint32_t)fork->parent_tid);
    uint32_t name = parent ? machine->tasks.at[parent - 1].name : 0;
    struct swi_recorded_task *task = find_task(machine, fork->pid, fork->tid);
    if (!task)
        return;
    if (!task->live || task->pid != fork->pid)
        start_task(machine, task, fork->pid);
    if (!task->name)
        task->name = name;
    if (fork->pid != fork->parent_pid && fork->pid == fork->tid && !(misc & MISC_FORK_EXEC))
        inherit_space(machine, fork);
}

static void exit_task(struct swi_machine *machine, const struct swi_perf_task *exit)
{
    struct swi_recorded_task *task = find_task(machine, exit->pid, exit->tid);
    struct swi_recorded_process *process = task ? swi_machine_process(machine, task->pid) : NULL;
    if (!process || !task->live)
        return;
    task->live = false;
    if (--process->live_threads)
        return;
    uint32_t *slot = &machine->lingering[machine->deaths++ % SWI_LINGERING_PROCESSES];
    if (*slot && !machine->processes.at[*slot - 1].live_threads)
        empty_process(machine, &machine->processes.at[*slot - 1]);
    *slot = (uint32_t)(process - machine->processes.at) + 1;
}

static bool is_anonymous(const char *path)
{
    static const char *const prefixes[] = {"//anon", "/dev/zero", "/anon_hugepage", "[heap]",
                                           "[stack"};
    for (size_t i = 0; i < SWI_COUNT_OF(prefixes); i++)
        if (swi_starts_with(path, prefixes[i]))
            return true;
    return false;
}

static struct swi_recorded_mapping make_mapping(struct swi_machine *machine,
                                                const struct swi_perf_mmap *mmap, uint16_t misc)
{
    struct swi_recording *recording = machine->recording;
    bool anonymous = is_anonymous(mmap->path);
    struct swi_file_identity file = {
        swi_profile_add_string(&recording->pool, anonymous ? SWI_PERFDATA_JIT : mmap->path),
        swi_recording_add_build_id(recording, mmap->build_id, mmap->build_id_size),
        mmap->major,
        mmap->minor,
        mmap->inode,
        mmap->generation};
    struct swi_recorded_mapping mapping = {
        .start = mmap->start,
        .end = mmap->start + SWI_MIN(mmap->size, UINT64_MAX - mmap->start),
        /* Old kernels give the vDSO's address as its offset. */
        .file_offset = anonymous || strcmp(mmap->path, "[vdso]") == 0 ? 0 : mmap->file_offset,
        .absolute =
            anonymous || (recording->by_simpleperf && mmap->protection & PROT_SIMPLEPERF_JIT)};
    /* Interpreted code lies in data mappings. */
    if (!(misc & PERF_RECORD_MISC_MMAP_DATA) || swi_find_table(recording, file.path))
        mapping.binary = swi_binaries_add(&machine->binaries, file);
    return mapping;
}

/* True if it took another's place. */
static bool add_mapping(struct swi_machine *machine, struct swi_space *space,
                        const struct swi_recorded_mapping *mapping)
{
    uint32_t before = space->count;
    int result = mapping->start < mapping->end ? swi_space_map(space, mapping) : 0;
    swi_recording_got(machine->recording, result >= 0);
    count_mappings(machine, before, space->count);
    return result > 0;
}

static void map_file(struct swi_machine *machine, const struct swi_perf_mmap *mmap, uint16_t misc)
{
    unsigned mode = misc & PERF_RECORD_MISC_CPUMODE_MASK;
    if (mode == PERF_RECORD_MISC_GUEST_KERNEL || mode == PERF_RECORD_MISC_GUEST_USER)
        return;
    struct swi_recorded_mapping mapping = make_mapping(machine, mmap, misc);
    struct swi_cursor name = swi_cursor(mmap->path, strlen(mmap->path));
    if (swi_take_literal(&name, SWI_PERFDATA_KERNEL)) {
        machine->kernel = (struct swi_kernel_image){
            mapping.start, mapping.end, swi_recording_add_text(machine->recording, name),
            mmap->file_offset,
            swi_recording_add_build_id(machine->recording, mmap->build_id, mmap->build_id_size)};
    } else if (mode == PERF_RECORD_MISC_KERNEL) {
        add_mapping(machine, &machine->kernel_modules, &mapping);
    } else {
        struct swi_recorded_process *process = swi_machine_process(machine, mmap->pid);
        if (process && add_mapping(machine, &process->space, &mapping))
            process->version = ++machine->versions;
    }
}

/* Code that the kernel makes as it runs, such as a BPF program. */
static bool add_kernel_symbol(struct swi_recording *recording, struct swi_cursor body)
{
    enum { UNREGISTER = 1 };
    uint64_t start = swi_take_u64(&body);
    uint32_t size = swi_take_u32(&body);
    swi_take_u16(&body); /* kind */
    uint16_t flags = swi_take_u16(&body);
    if (!(flags & UNREGISTER))
        swi_add_symbol(recording, swi_profile_add_string(&recording->pool, SWI_PERFDATA_KERNEL),
                       start, size, swi_take_until(&body, '\0'));
    return !body.failed;
}

bool swi_machine_follows(uint32_t type)
{
    return type == PERF_RECORD_MMAP || type == PERF_RECORD_MMAP2 || type == PERF_RECORD_COMM ||
           type == PERF_RECORD_FORK || type == PERF_RECORD_EXIT || type == SWI_RECORD_KSYMBOL;
}

bool swi_machine_apply(struct swi_machine *machine, const struct swi_perf_record *record)
{
    struct swi_perf_mmap mmap;
    struct swi_perf_comm comm;
    struct swi_perf_task task;
    uint32_t type = record->type;
    if ((type == PERF_RECORD_MMAP || type == PERF_RECORD_MMAP2) &&
        swi_perf_decode_mmap(record, &mmap))
        map_file(machine, &mmap, record->misc);
    else if (type == PERF_RECORD_COMM && swi_perf_decode_comm(record, &comm))
        rename_task(machine, &comm);
    else if (type == PERF_RECORD_FORK && swi_perf_decode_task(record, &task))
        fork_task(machine, &task, record->misc);
    else if (type == PERF_RECORD_EXIT && swi_perf_decode_task(record, &task))
        exit_task(machine, &task);
    else
        return type == SWI_RECORD_KSYMBOL && add_kernel_symbol(machine->recording, record->body);
    return true;
}
