/* The public calls that a program's own threads make: deadlines, notes and reports. */
#include "api/public.h"
#include "base/clock.h"
#include "fault/notes.h"
#include "monitor/emergency_report.h"
#include "monitor/watchdog.h"
#include "process/signals.h"
#include "runtime/runtime.h"
#include "runtime/thread_exit.h"

#include <stackwatch/stackwatch.h>

SWI_EXPORT int sw_watch_create(const char *name, uint32_t deadline_ms, struct sw_watch **out)
{
    if (!out || !name || !*name || !deadline_ms)
        return swi_refuse(-EINVAL,
                          "a watch needs a name, a deadline above 0 ms and a place for it");
    *out = swi_watch_claim(name, deadline_ms * SWI_MS);
    if (!*out)
        return swi_refuse(-ENOSPC, "there are %d watches already; destroy one", SWI_WATCHES_MAX);
    swi_mailbox_ring(&swi_runtime_threads.collector_box); /* it may have to poll more often now */
    return 0;
}

SWI_EXPORT void sw_watch_destroy(struct sw_watch *watch)
{
    if (watch)
        swi_watch_release(watch);
}

/* Only the watched thread writes its pulse, and the watchdog reads nothing else by it, so plain
 * loads and stores do. */
SWI_EXPORT void sw_watch_begin(struct sw_watch *watch)
{
    if (watch)
        __atomic_store_n(&watch->pulse,
                         swi_pulse_begin(__atomic_load_n(&watch->pulse, __ATOMIC_RELAXED)),
                         __ATOMIC_RELAXED);
}

SWI_EXPORT void sw_watch_beat(struct sw_watch *watch) __attribute__((alias("sw_watch_begin")));

SWI_EXPORT void sw_watch_end(struct sw_watch *watch)
{
    if (watch)
        __atomic_store_n(&watch->pulse,
                         swi_pulse_end(__atomic_load_n(&watch->pulse, __ATOMIC_RELAXED)),
                         __ATOMIC_RELAXED);
}

SWI_EXPORT int sw_note_set(const char *key, const char *value)
{
    struct swi_error error;
    return swi_publish(swi_note_set(key, value, &error), &error);
}

SWI_EXPORT int sw_thread_protect(void)
{
    int result = swi_thread_protect();
    if (result < 0)
        return swi_refuse(result, "cannot give the thread a signal stack: %s",
                          swi_strerror(result));
    return 0;
}

struct writing {
    const struct sw_report_opts *opts;
    struct swi_bytes text;
    int result;
};

static void describe_fault(struct swi_fault_event *fault, const struct sw_report_opts *opts)
{
    fault->kind = opts->siginfo      ? SWI_FAULT_CRASH
                  : opts->stalled_ms ? SWI_FAULT_HANG
                                     : SWI_FAULT_DUMP;
    fault->tid = opts->ucontext || (opts->siginfo && !opts->tid) ? swi_gettid() : opts->tid;
    fault->at_ns = swi_now();
    if (fault->kind == SWI_FAULT_HANG) {
        fault->length_ns = opts->stalled_ms * SWI_MS;
        fault->since_ns = swi_sub_saturating(fault->at_ns, fault->length_ns);
    }
    if (opts->name)
        swi_format(fault->label, sizeof fault->label, "%s", opts->name);
    else if (fault->kind == SWI_FAULT_HANG)
        swi_format(fault->label, sizeof fault->label, "thread %d", fault->tid);
    else
        swi_format(fault->label, sizeof fault->label, "report on request");
    swi_fault_set_context(fault, opts->siginfo, opts->ucontext);
    swi_fault_add_calls(fault);
}

static void make_report(struct swi_emergency_report *log, void *argument)
{
    struct writing *writing = argument;
    describe_fault(&log->fault, writing->opts);
    swi_make_emergency_report(log);
    writing->text = log->text;
    writing->result = log->error;
}

SWI_EXPORT int sw_report_write(int fd, const struct sw_report_opts *opts)
{
    struct sw_report_opts ours;
    if (swi_read_sized(&ours, sizeof ours, opts, "sw_report_opts") < 0)
        return -EINVAL;
    if (ours.tid < 0 || (ours.stalled_ms && !ours.tid))
        return swi_refuse(-EINVAL, "tid is %d; a stall needs the tid of its thread", ours.tid);
    struct writing writing = {.opts = &ours, .result = -ENOMEM};
    uint64_t mask = swi_mask_signals(SIG_SETMASK, UINT64_MAX);
    swi_with_emergency_report(make_report, &writing);
    swi_mask_signals(SIG_SETMASK, mask);
    int result = writing.result < 0 ? swi_refuse(writing.result, "cannot make the report: %s",
                                                 swi_strerror(writing.result))
                                    : swi_render_to_fd(fd, swi_render_bytes, &writing.text);
    swi_vec_deinit(&writing.text);
    return result;
}
