/* Decodes a trace's records, and tells the pairer and the stack taker what they mean. */
#include "trace/follower.h"

#include "base/clock.h"
#include "base/sys.h"
#include "perf/sideband.h"
#include "process/own_threads.h"
#include "process/process.h"

#include <signal.h>

/* With SWI_STACKS_SLOW, more entries than this in a second end the copying of every stack. */
enum { BURST_STACKS = 1000 };

/* A thread of ours makes its first calls before it can say that it is. A start that is stuck, as
 * on the host's malloc lock, is waited for only once. */
static bool is_ours(struct swi_follower *follower, int pid, int tid)
{
    if (pid != follower->own_pid)
        return false;
    uint64_t deadline_ns = follower->start_is_stuck ? 0 : swi_now() + 100 * SWI_MS;
    while (!swi_thread_is_ours(tid) && swi_thread_is_starting() && swi_now() < deadline_ns)
        swi_sleep_until(swi_now() + 100 * SWI_US);
    follower->start_is_stuck = swi_thread_is_starting() && swi_now() >= deadline_ns;
    return swi_thread_is_ours(tid);
}

static struct swi_traced_thread *add_thread(struct swi_follower *follower, int pid, int tid)
{
    struct swi_traced_thread *thread = swi_pairer_add(&follower->pairer, pid, tid);
    if (thread)
        thread->ours = is_ours(follower, pid, tid);
    return thread;
}

static void set_comm(struct swi_traced_thread *thread, const char *name, size_t length)
{
    memset(thread->comm, 0, sizeof thread->comm);
    memcpy(thread->comm, name, SWI_MIN(length, sizeof thread->comm - 1));
}

/* NULL without room, and for a thread outside our pid namespace, whose tid is 0. */
static struct swi_traced_thread *thread_of(struct swi_follower *follower, int pid, int tid)
{
    struct swi_traced_thread *thread = swi_pairer_find(&follower->pairer, tid);
    if (tid <= 0 || (thread && thread->pid == pid))
        return thread;
    char path[48];
    char name[SWI_THREAD_NAME_BYTES + 1];
    swi_format(path, sizeof path, "/proc/%d/task/%d/comm", pid, tid);
    long length = swi_read_file(AT_FDCWD, path, name, sizeof name);
    thread = add_thread(follower, pid, tid);
    if (thread && length > 0)
        set_comm(thread, name, (size_t)length - 1);
    return thread;
}

void swi_follower_meet(struct swi_follower *follower, int pid, int tid)
{
    thread_of(follower, pid, tid);
    if (follower->stacks)
        swi_spaces_get(&follower->taker.spaces, pid, tid);
}

static inline uint64_t raw_field(const struct swi_perf_sample *sample, size_t offset, size_t size)
{
    struct swi_cursor raw = swi_cursor(sample->raw, sample->raw_size);
    swi_take(&raw, offset);
    return swi_take_uint(&raw, size);
}

static bool comes_from(const struct swi_perf_sample *sample,
                       const struct swi_syscall_layout *tracepoint)
{
    return raw_field(sample, 0, sizeof(uint16_t)) == tracepoint->id;
}

static void read_entry(struct swi_follower *follower, const struct swi_lane *lane,
                       struct swi_perf_sample *sample)
{
    const struct swi_syscall_layout *layout = &follower->events.enter;
    struct swi_traced_call entry = {
        .start_ns = lane->time_ns,
        .number = (int32_t)raw_field(sample, layout->number_at, sizeof(int64_t)),
        .cpu = lane->cpu,
        .compat = swi_take_u64(&sample->rest) == PERF_SAMPLE_REGS_ABI_32,
    };
    bool talks_to_us =
        entry.number == SYS_futex && sample->pid == follower->own_pid &&
        raw_field(sample, layout->value_at, sizeof(uint64_t)) - follower->quiet_start <
            follower->quiet_size;
    /* The filter's numbers mean other calls to a 32-bit program. */
    entry.ignored = talks_to_us || sample->tid <= 0 || (entry.compat && follower->filtered);
    swi_pair_enter(&follower->pairer, thread_of(follower, sample->pid, sample->tid), &entry);
}

static void read_exit(struct swi_follower *follower, const struct swi_lane *lane,
                      const struct swi_perf_sample *sample)
{
    const struct swi_syscall_layout *layout = &follower->events.leave;
    struct swi_traced_thread *thread = swi_pairer_find(&follower->pairer, sample->tid);
    if (!thread)
        return;
    const struct swi_traced_call *call =
        swi_pair_exit(&follower->pairer, thread, lane->time_ns,
                      (int32_t)raw_field(sample, layout->number_at, sizeof(int64_t)),
                      (int64_t)raw_field(sample, layout->value_at, sizeof(int64_t)));
    if (call)
        follower->sink.add(follower->sink.context, thread, call);
}

/* An entry is laid out as an exit, with the ABI after it. The general decoder would take a
 * quarter of all the time that a call costs here. */
static void read_call(struct swi_follower *follower, const struct swi_lane *lane)
{
    struct swi_perf_sample sample;
    sample.rest = lane->record.body;
    sample.pid = (int32_t)swi_take_u32(&sample.rest);
    sample.tid = (int32_t)swi_take_u32(&sample.rest);
    swi_take(&sample.rest, sizeof sample.time);
    sample.raw_size = swi_take_u32(&sample.rest);
    sample.raw = swi_take(&sample.rest, sample.raw_size);
    if (sample.rest.failed)
        swi_pair_gap(&follower->pairer, lane->time_ns);
    else if (comes_from(&sample, &follower->events.enter))
        read_entry(follower, lane, &sample);
    else
        read_exit(follower, lane, &sample);
}

static void watch_stack_rate(struct swi_follower *follower, const struct swi_lane *lane)
{
    if (lane->time_ns - follower->burst_start_ns > SWI_SECOND) {
        follower->burst_start_ns = lane->time_ns;
        follower->burst_stacks = 0;
    }
    if (++follower->burst_stacks == BURST_STACKS)
        swi_events_switch(&follower->events, SWI_EVENT_ENTER_STACK, false);
}

static void read_stack(struct swi_follower *follower, const struct swi_lane *lane)
{
    struct swi_perf_sample sample;
    if (!swi_perf_decode_sample(&follower->events.attrs[SWI_EVENT_ENTER_STACK], &lane->record,
                                &sample))
        return;
    bool at_entry = comes_from(&sample, &follower->events.enter);
    if (at_entry && follower->stacks == SWI_STACKS_SLOW)
        watch_stack_rate(follower, lane);
    struct swi_traced_thread *thread = thread_of(follower, sample.pid, sample.tid);
    if (!thread || thread->ours)
        return;
    /* Within a call, the user's registers and stack are still those of its entry. */
    if (at_entry || (thread->in_call && !thread->stack && !thread->has_execed)) {
        thread->stack = swi_take_stack(&follower->taker, &sample, follower->sink.stacks);
        thread->stack_ns = lane->time_ns;
    }
}

static void read_fork(struct swi_follower *follower, const struct swi_lane *lane)
{
    struct swi_perf_task task;
    if (!swi_perf_decode_task(&lane->record, &task) || task.tid <= 0)
        return;
    char comm[SWI_THREAD_NAME_BYTES] = "";
    const struct swi_traced_thread *parent = thread_of(follower, task.parent_pid, task.parent_tid);
    if (parent)
        memcpy(comm, parent->comm, sizeof comm);
    struct swi_traced_thread *child = add_thread(follower, task.pid, task.tid);
    if (child) {
        set_comm(child, comm, sizeof comm);
        child->birth_ns = lane->time_ns;
    }
    if (follower->stacks && task.pid != task.parent_pid)
        swi_spaces_fork(&follower->taker.spaces, task.parent_pid, task.parent_tid, task.pid);
}

static void read_end(struct swi_follower *follower, const struct swi_perf_record *record)
{
    struct swi_perf_task task;
    if (!swi_perf_decode_task(record, &task))
        return;
    struct swi_traced_thread *thread = swi_pairer_find(&follower->pairer, task.tid);
    if (thread)
        swi_pairer_remove(&follower->pairer, thread);
    if (follower->stacks && !swi_pairer_find(&follower->pairer, task.pid) &&
        !swi_pairer_find_process(&follower->pairer, task.pid))
        swi_spaces_remove(&follower->taker.spaces, task.pid);
}

/* Whether a thread that has just been named is one of ours that has ended, or another copy's. */
static bool was_ours(const struct swi_follower *follower, const struct swi_traced_thread *thread)
{
    if (thread->pid != follower->own_pid || !thread->birth_ns ||
        !swi_starts_with(thread->comm, "sw-"))
        return false;
    char path[SWI_PROC_PATH_BYTES];
    struct swi_proc_status status;
    swi_thread_path(&swi_own_process, thread->tid, "status", path);
    return swi_thread_is_ours(thread->tid) || swi_thread_was_ours(thread->tid) ||
           (swi_proc_read_status(AT_FDCWD, path, &status) == 0 &&
            swi_thread_is_marked(thread->comm, status.blocked_signals));
}

static void read_name(struct swi_follower *follower, const struct swi_perf_record *record)
{
    struct swi_perf_comm comm;
    if (!swi_perf_decode_comm(record, &comm) || comm.pid <= 0)
        return;
    if (comm.exec)
        swi_pair_exec(&follower->pairer, comm.pid);
    if (comm.exec && follower->stacks)
        swi_spaces_exec(&follower->taker.spaces, comm.pid);
    struct swi_traced_thread *thread = thread_of(follower, comm.pid, comm.tid);
    if (!thread)
        return;
    set_comm(thread, comm.name, strlen(comm.name));
    if (!thread->ours && was_ours(follower, thread)) {
        thread->ours = true;
        if (follower->sink.retract)
            follower->sink.retract(follower->sink.context, thread);
    }
}

static void read_mapping(struct swi_follower *follower, const struct swi_perf_record *record)
{
    struct swi_perf_mmap mapped;
    if (!swi_perf_decode_mmap(record, &mapped) || mapped.pid <= 0)
        return;
    const struct swi_mapping mapping = {
        .start = mapped.start,
        .end = mapped.start + mapped.size,
        .offset = mapped.file_offset,
        .device = (uint64_t)mapped.major << 32 | mapped.minor,
        .inode = mapped.inode,
        .name = swi_cursor(mapped.path, strlen(mapped.path)),
    };
    swi_spaces_map(&follower->taker.spaces, mapped.pid, mapped.tid, &mapping);
}

static void read_record(void *context, const struct swi_lane *lane)
{
    struct swi_follower *follower = context;
    uint32_t type = lane->record.type;
    if (type == PERF_RECORD_SAMPLE && lane->lossy)
        read_stack(follower, lane);
    else if (type == PERF_RECORD_SAMPLE)
        read_call(follower, lane);
    else if (type == PERF_RECORD_FORK)
        read_fork(follower, lane);
    else if (type == PERF_RECORD_EXIT)
        read_end(follower, &lane->record);
    else if (type == PERF_RECORD_COMM)
        read_name(follower, &lane->record);
    else if (type == PERF_RECORD_MMAP2)
        read_mapping(follower, &lane->record);
}

static void note_gap(void *context, uint64_t until_ns)
{
    struct swi_follower *follower = context;
    swi_pair_gap(&follower->pairer, until_ns);
    swi_spaces_distrust(&follower->taker.spaces);
}

void swi_follow(struct swi_follower *follower)
{
    swi_feed_drain(&follower->events.feed,
                   &(struct swi_feed_reader){read_record, note_gap, follower});
}
