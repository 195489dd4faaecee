/* Takes a running thread's stack with PTRACE_SEIZE and PTRACE_INTERRUPT, which send no signal. */
#include "tools/inspect/stop.h"

#include "base/clock.h"
#include "tools/inspect/regset.h"

#include <elf.h>
#include <errno.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>

#define STOP_PATIENCE (200 * SWI_MS)

bool swi_has_long_transfers(const struct swi_thread_counters *before,
                            const struct swi_thread_counters *now)
{
    /* The kernel looks for signals between pages. */
    const uint64_t most_bytes = before->has_io ? 4 << 10 : 256 << 10;
    return now->has_io &&
           now->io_bytes - before->io_bytes > most_bytes * (now->io_calls - before->io_calls);
}

bool swi_is_safe_to_stop(const struct swi_thread_counters *before,
                         const struct swi_thread_counters *now)
{
    return before->is_known && now->is_known && now->sleeps == before->sleeps &&
           now->user_ticks > before->user_ticks &&
           (now->has_io || now->system_ticks == before->system_ticks);
}

static void read_io(const struct swi_tasks *tasks, int tid, struct swi_thread_counters *counters)
{
    char buffer[256];
    uint64_t values[4]; /* rchar, wchar, syscr and syscw */
    long length = swi_task_read(tasks, tid, "io", buffer, sizeof buffer);
    struct swi_cursor text = swi_cursor(buffer, (size_t)SWI_MAX(length, 0));
    for (size_t i = 0; i < SWI_COUNT_OF(values); i++) {
        swi_take_until(&text, ':');
        values[i] = swi_take_number(&text, 10);
    }
    counters->has_io = !text.failed;
    counters->io_bytes = values[0] + values[1];
    counters->io_calls = values[2] + values[3];
}

/* The count of sleeps is read last, so that it is fresh at the stop. */
static struct swi_thread_counters read_counters(const struct swi_tasks *tasks, int tid)
{
    struct swi_thread_counters counters = {0};
    struct swi_proc_stat stat = {0};
    struct swi_proc_status status = {0};
    read_io(tasks, tid, &counters);
    counters.is_known = swi_task_stat(tasks, tid, &stat) == 0 &&
                        swi_task_status(tasks, tid, &status) == 0 && status.state == 'R';
    counters.sleeps = status.times_blocked;
    counters.user_ticks = stat.user_ticks;
    counters.system_ticks = stat.system_ticks;
    return counters;
}

static uint32_t read_stack(struct swi_process_reader *reader, const struct swi_task *task,
                           bool is_our_stop)
{
    struct user_regs_struct regset;
    struct iovec buffer = {&regset, sizeof regset};
    struct swi_snapshot snapshot = {.stack = reader->copy,
                                    .live_stack = &reader->tasks.process.memory};
    if (ptrace(PTRACE_GETREGSET, task->tid, NT_PRSTATUS, &buffer) != 0 ||
        buffer.iov_len != sizeof regset)
        return 0;
    swi_regs_from_regset(&snapshot.regs, &regset);
    if (is_our_stop && swi_regset_restart_call(&regset))
        ptrace(PTRACE_SETREGSET, task->tid, NT_PRSTATUS, &buffer);
    snapshot.stack_start = snapshot.regs.value[SWI_REG_SP];
    snapshot.stack_size = snapshot.live_stack->read(
        snapshot.live_stack->context, snapshot.stack_start, reader->copy, SWI_PERF_COPY_MAX);
    return swi_read_stack(reader, task, &snapshot, NULL);
}

/* A signal may have stopped it first, and is then handed on. */
static uint32_t await_stop(struct swi_stopper *stopper, struct swi_process_reader *reader,
                           const struct swi_task *task, uint64_t deadline_ns)
{
    int status;
    pid_t found;
    while ((found = waitpid(task->tid, &status, __WALL | WNOHANG)) == 0 && swi_now() < deadline_ns)
        swi_sleep_until(swi_now() + SWI_MS / 20);
    stopper->is_attached = found == 0;
    if (found <= 0 || !WIFSTOPPED(status))
        return 0;
    bool is_event = status >> 16 != 0;
    uint32_t stack = read_stack(reader, task, !is_event || WSTOPSIG(status) == SIGTRAP);
    ptrace(PTRACE_DETACH, task->tid, 0, is_event ? 0L : (long)WSTOPSIG(status));
    return stack;
}

uint32_t swi_stop_thread(struct swi_stopper *stopper, struct swi_process_reader *reader,
                         const struct swi_task *task)
{
    if (ptrace(PTRACE_SEIZE, task->tid, 0, 0) != 0) {
        stopper->error = errno;
        return 0;
    }
    ptrace(PTRACE_INTERRUPT, task->tid, 0, 0);
    stopper->stops++;
    stopper->before.sleeps++;
    return await_stop(stopper, reader, task, swi_now() + STOP_PATIENCE);
}

uint32_t swi_stop_for_stack(struct swi_stopper *stopper, struct swi_process_reader *reader,
                            const struct swi_task *task)
{
    if (stopper->is_attached)
        return await_stop(stopper, reader, task, 0);
    if (stopper->error)
        return 0;
    const struct swi_thread_counters now = read_counters(&reader->tasks, task->tid);
    stopper->moves_much |= swi_has_long_transfers(&stopper->before, &now);
    bool is_safe = !stopper->moves_much && swi_is_safe_to_stop(&stopper->before, &now);
    stopper->before = now;
    return is_safe ? swi_stop_thread(stopper, reader, task) : 0;
}
