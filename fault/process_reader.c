/* Turns snapshots of one process's threads into stacks of a profile. */
#include "fault/process_reader.h"

#include "base/map.h"
#include "fault/access.h"
#include "process/own_threads.h"
#include "sampler/stack_pages.h"
#include "table/export.h"

struct swi_process_reader *swi_process_reader_create(struct swi_profile *profile, int pid)
{
    struct swi_process_reader *reader = swi_map(sizeof *reader, NULL);
    if (!reader)
        return NULL;
    const struct swi_process process = swi_process_of(pid);
    reader->profile = profile;
    reader->pid = pid;
    if (swi_tasks_init(&reader->tasks, &process, false, NULL) < 0 ||
        swi_modules_create(process.pid, &reader->modules, NULL) < 0 ||
        swi_unwinder_create(SWI_INTERPRETER_BUILTIN, &reader->unwinder) < 0) {
        swi_process_reader_destroy(reader);
        return NULL;
    }
    reader->denial = process.pid ? swi_check_access(&reader->tasks) : SWI_DENIAL_NONE;
    if (!reader->denial)
        swi_modules_scan(reader->modules);
    return reader;
}

void swi_process_reader_destroy(struct swi_process_reader *reader)
{
    if (!reader)
        return;
    swi_unwinder_destroy(reader->unwinder);
    swi_vm_tracker_deinit(&reader->vms);
    swi_modules_destroy(reader->modules);
    swi_unmap(reader, sizeof *reader);
}

bool swi_is_library_thread(const struct swi_process_reader *reader, const struct swi_task *task,
                           const char *name)
{
    struct swi_proc_status status;
    if (!reader->tasks.process.pid)
        return swi_thread_is_ours(task->tid);
    return swi_starts_with(name, "sw-") &&
           swi_task_status(&reader->tasks, task->proc_tid, &status) == 0 &&
           (swi_thread_is_marked(name, status.blocked_signals) ||
            swi_worker_it_resembles(name, status.blocked_signals) >= 0);
}

int swi_own_tid_of(struct swi_process_reader *reader, const struct swi_task *task)
{
    struct swi_proc_status status;
    if (!reader->tasks.process.pid || reader->shares_namespace ||
        swi_task_status(&reader->tasks, task->proc_tid, &status) < 0 || !status.inner_tid)
        return task->tid;
    reader->shares_namespace = status.inner_tid == task->tid && task->tid == reader->pid;
    return status.inner_tid;
}

uint32_t swi_read_stack(struct swi_process_reader *reader, const struct swi_task *task,
                        const struct swi_snapshot *snapshot, enum swi_unwind_stop *stop)
{
    const struct swi_mixed_request request = {reader->unwinder, reader->modules, snapshot,
                                              .tid = swi_own_tid_of(reader, task)};
    struct swi_mixed_result result = swi_unwind_mixed(
        &reader->vms, &request, (struct swi_frame_buffer){reader->frames, SWI_DEPTH_DEFAULT, NULL});
    reader->moved = result.moved;
    if (result.in_refused_vm)
        swi_profile_add_note(reader->profile, "warning", reader->vms.refusal.text);
    if (stop)
        *stop = result.native.stop;
    return swi_export_frames(reader->profile, reader->modules, reader->frames, result.native.count,
                             reader->pid);
}

bool swi_read_perf_stack(struct swi_process_reader *reader, const struct swi_task *task,
                         struct swi_perf_source *source, struct swi_sample *sample)
{
    struct swi_perf_record record;
    while (swi_perf_ring_next(&source->ring, reader->copy, &record)) {
        struct swi_perf_item item = {0};
        if (swi_perf_source_decode(&record, source->shape, task->tid, &item) != SWI_PERF_SAMPLE)
            continue;
        enum swi_unwind_stop stop;
        sample->stack = swi_read_stack(reader, task, &item.snapshot, &stop);
        if (stop == SWI_UNWIND_COPY_ENDED)
            swi_fill_absent_pages(&reader->tasks.process.memory, &item.snapshot,
                                  source->shape.copy_bytes);
        sample->time_ns = item.time_ns;
        if (sample->stack)
            return true;
    }
    swi_perf_ring_release(&source->ring);
    return false;
}
