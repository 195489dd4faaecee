/* A dump that the calling thread waits for. */
#include "monitor/direct_dump.h"

#include "base/arch/interrupted_call.h"
#include "base/lock.h"
#include "base/map.h"
#include "fault/interrupted.h"
#include "monitor/emergency_report.h"
#include "monitor/state.h"
#include "process/signals.h"
#include "sampler/sampler.h"

#define LOCK_PATIENCE (5 * SWI_SECOND)

/* Mapped, because the collector may come to it after we have given up. */
struct look_request {
    int tid;
    struct swi_proc_syscall call;
};

static void copy_last_look(void *argument)
{
    struct look_request *request = argument;
    const struct swi_sampler *sampler = swi_monitor_settings.sampler;
    for (size_t i = 0; sampler && i < sampler->threads.count; i++)
        if (sampler->threads.at[i].task.tid == request->tid)
            request->call = sampler->threads.at[i].call;
}

/* The call in which the sampler last found the calling thread; zeroed if none. */
static struct swi_proc_syscall last_look(void)
{
    struct swi_proc_syscall call = {0};
    struct swi_runtime_threads *threads = swi_runtime_threads_to_ask();
    struct look_request *request = threads ? swi_map(sizeof *request, NULL) : NULL;
    if (!request)
        return call;
    request->tid = swi_gettid();
    if (swi_mailbox_call(&threads->collector_box, copy_last_look, request,
                         swi_now() + 200 * SWI_MS) == -EINPROGRESS)
        return call;
    call = request->call;
    swi_unmap(request, sizeof *request);
    return call;
}

static struct swi_proc_syscall call_of(const struct swi_regs *regs)
{
    struct swi_code_window code;
    struct swi_interrupted_call found;
    if (!swi_memory_read(&swi_own_memory, regs->value[SWI_REG_PC] - sizeof code.before, &code,
                         sizeof code) ||
        !swi_find_interrupted_call(regs, &code, &found))
        return (struct swi_proc_syscall){.running = true};
    struct swi_proc_syscall call = {
        .number = found.number, .sp = regs->value[SWI_REG_SP], .pc = found.pc};
    memcpy(call.args, found.args, sizeof call.args);
    if (found.has_number && found.has_first_arg)
        return call;
    const struct swi_proc_syscall seen = last_look();
    if (seen.pc != call.pc || seen.sp != call.sp)
        call.number = -1;
    else if (found.has_number)
        call.args[0] = seen.args[0];
    else
        call.number = seen.number;
    return call;
}

struct dump {
    const char *label;
    const void *ucontext;
    int result;
};

static void write_dump(struct swi_emergency_report *log, void *argument)
{
    struct dump *dump = argument;
    const struct swi_monitor_settings *settings = &swi_monitor_settings;
    log->fault = (struct swi_fault_event){.kind = SWI_FAULT_DUMP, .at_ns = swi_now()};
    swi_format(log->fault.label, sizeof log->fault.label, "%s", dump->label);
    if (dump->ucontext) {
        struct swi_interrupted self = {.pid = swi_getpid(), .tid = swi_gettid()};
        swi_regs_from_ucontext(&self.regs, dump->ucontext);
        self.call = call_of(&self.regs);
        swi_interrupted_set(&self);
    }
    log->save = true;
    swi_make_emergency_report(log);
    swi_interrupted_set(NULL);
    if (log->error || settings->announce)
        swi_log_to_stderr(&settings->dir, &log->name, log->error, log->verdict, &log->text);
    swi_vec_deinit(&log->text);
    dump->result = log->error;
    swi_flush_before_death();
}

int swi_dump_now(const char *label, const void *ucontext)
{
    struct dump dump = {label, ucontext, -ENOMEM};
    uint64_t mask = swi_mask_signals(SIG_SETMASK, UINT64_MAX);
    bool is_first = swi_lock_until(&swi_monitor.dump_lock, 0);
    if (is_first)
        swi_with_emergency_report(write_dump, &dump);
    else
        dump.result =
            swi_lock_until(&swi_monitor.dump_lock, swi_now() + LOCK_PATIENCE) ? 0 : -EBUSY;
    if (is_first || dump.result == 0)
        swi_unlock(&swi_monitor.dump_lock);
    swi_mask_signals(SIG_SETMASK, mask);
    return dump.result;
}
