/* Writes the log of a crash from its signal handler. */
#include "monitor/crash/crash_log.h"

#include "base/clock.h"
#include "fault/analysis/crash_cause.h"
#include "monitor/crash/pending_fault.h"
#include "monitor/emergency_report.h"
#include "process/own_threads.h"
#include "process/signals.h"

#include <sched.h>

static struct {
    int tid;
    uint64_t at_ns;
    enum swi_crash_outlook outlook;
    struct swi_log_name name;
} last_logged;

int swi_signal_after(int number, uint64_t ns)
{
    int timer = swi_thread_timer_create(CLOCK_MONOTONIC, swi_gettid(), number, NULL);
    const struct itimerspec once = {.it_value = swi_timespec(ns)};
    if (timer >= 0)
        swi_sys(SYS_timer_settime, timer, 0, &once);
    return timer;
}

struct crash {
    const siginfo_t *info;
    const void *context;
    enum swi_crash_outlook outlook;
};

/* For a dying process that has used up its descriptors and has no reporter, as right after a fork.
 * The caller gets a table of its own first, so that no other thread writes to a reused number. */
static void free_some_descriptors(void)
{
    enum { FIRST = 3, COUNT = 8 };
    if (swi_runtime_threads_to_ask() || swi_thread_is_ours(swi_gettid()))
        return;
    int fds[COUNT];
    for (int i = 0; i < COUNT; i++)
        fds[i] = swi_open(AT_FDCWD, "/", O_PATH);
    bool used_up = fds[COUNT - 1] == -EMFILE;
    for (int i = 0; i < COUNT; i++)
        swi_close(&fds[i]);
    if (used_up && swi_call_is_safe(SWI_CALL_UNSHARE) && swi_sys(SYS_unshare, CLONE_FILES) == 0)
        for (int fd = FIRST; fd < FIRST + COUNT; fd++)
            swi_sys(SYS_close, fd);
}

static void write_log(struct swi_emergency_report *log, void *argument)
{
    const struct crash *crash = argument;
    const struct swi_monitor_settings *settings = &swi_monitor_settings;
    struct swi_fault_event *fault = &log->fault;
    *fault =
        (struct swi_fault_event){.kind = SWI_FAULT_CRASH, .tid = swi_gettid(), .at_ns = swi_now()};
    swi_fault_set_context(fault, crash->info, crash->context);
    swi_pending_fault_restore(fault, crash->context);
    swi_fault_add_calls(fault);
    if (crash->outlook == SWI_CRASH_DIES_NOW)
        free_some_descriptors();

    /* On disk before anything that could fail. The whole log then takes its place. */
    char facts[2048];
    struct swi_writer out = swi_writer_to_buffer(facts, sizeof facts);
    swi_write_first_facts(&out, fault);
    swi_log_save(&settings->dir, fault, facts, out.used, &log->name);

    log->save = true;
    swi_make_emergency_report(log);
    const struct swi_bytes only_facts = {facts, out.used, 0};
    if (log->error || settings->announce)
        swi_log_to_stderr(&settings->dir, &log->name, log->error, log->verdict,
                          log->text.count ? &log->text : &only_facts);
    swi_vec_deinit(&log->text);
    last_logged.name = log->name;
    swi_flush_before_death();
}

void swi_log_crash(const siginfo_t *info, const void *context, enum swi_crash_outlook outlook)
{
    if (last_logged.outlook == SWI_CRASH_SIGNAL_FOLLOWS && last_logged.tid == swi_gettid() &&
        swi_now() - last_logged.at_ns < SWI_SAME_CRASH)
        return;
    last_logged.name.text[0] = '\0';
    if (!swi_with_emergency_report(write_log, &(struct crash){info, context, outlook})) {
        char line[128];
        swi_format(line, sizeof line,
                   "stackwatch: thread %d crashed with %s; no memory for a log\n", swi_gettid(),
                   swi_signal_name(info->si_signo));
        swi_sys(SYS_write, 2, line, strlen(line));
    }
    last_logged.tid = swi_gettid();
    last_logged.at_ns = swi_now();
    last_logged.outlook = outlook;
}

void swi_withdraw_crash_log(void)
{
    if (last_logged.tid != swi_gettid())
        return;
    last_logged.tid = 0;
    int dir_fd = swi_open(AT_FDCWD, swi_monitor_settings.dir.path, O_PATH | O_DIRECTORY);
    if (dir_fd >= 0 && last_logged.name.text[0])
        swi_sys(SYS_unlinkat, dir_fd, last_logged.name.text, 0);
    swi_close(&dir_fd);
}
