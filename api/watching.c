/* The public calls that a program's own threads make: deadlines, notes and reports. */
#include "api/public.h"
#include "base/clock.h"
#include "fault/breadcrumbs.h"
#include "fault/thread_notes.h"
#include "monitor/emergency_report.h"
#include "monitor/scopes.h"
#include "monitor/watches.h"
#include "process/signals.h"
#include "runtime/thread_exit.h"

#include <stackwatch/stackwatch.h>

SWI_EXPORT int sw_watch_create(const char *name, uint32_t deadline_ms, struct sw_watch **out)
{
    if (!out || !name || !*name || !deadline_ms)
        return swi_refuse(-EINVAL,
                          "a watch needs a name, a deadline above 0 ms and a place for it");
    *out = swi_watch_create(name, deadline_ms * SWI_MS);
    if (!*out)
        return swi_refuse(-ENOSPC, "there are %d watches already; destroy one", SWI_WATCHES_MAX);
    return 0;
}

SWI_EXPORT void sw_watch_destroy(struct sw_watch *watch)
{
    swi_watch_destroy(watch);
}

SWI_EXPORT void sw_watch_begin(struct sw_watch *watch)
{
    swi_watch_begin(watch, false);
}

SWI_EXPORT void sw_watch_beat(struct sw_watch *watch)
{
    swi_watch_begin(watch, true);
}

SWI_EXPORT void sw_watch_end(struct sw_watch *watch)
{
    swi_watch_end(watch);
}

SWI_EXPORT void sw_watch_infer(struct sw_watch *watch, int fd)
{
    swi_watch_infer(watch, fd);
}

_Static_assert(sizeof(struct swi_scope) <= sizeof(struct sw_scope), "the caller holds it");

SWI_EXPORT void sw_scope_begin(struct sw_scope *scope, const char *name, uint32_t deadline_ms)
{
    if (scope)
        swi_scope_begin((struct swi_scope *)scope, name && *name ? name : "scope",
                        deadline_ms * SWI_MS);
}

SWI_EXPORT void sw_scope_end(struct sw_scope *scope)
{
    if (scope)
        swi_scope_end((const struct swi_scope *)scope);
}

SWI_EXPORT int sw_thread_note_set(const char *key, const char *value)
{
    struct swi_error error;
    return swi_publish(swi_thread_note_set(key, value, &error), &error);
}

SWI_EXPORT int sw_breadcrumb(const char *text)
{
    if (!text)
        return swi_refuse(-EINVAL, "a breadcrumb's text is NULL");
    swi_breadcrumb_add(text);
    return 0;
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
    fault->omits_messages = opts->flags & SW_REPORT_NO_CRASH_MESSAGES;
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
    if (ours.flags & ~(uint64_t)SW_REPORT_NO_CRASH_MESSAGES)
        return swi_refuse(-EINVAL, "flags has unknown bits: 0x%lx", (unsigned long)ours.flags);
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
