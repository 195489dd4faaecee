/* Writes the log of a crash from its signal handler. */
#include "watch/crash_log.h"

#include "base/lock.h"
#include "base/memory.h"
#include "base/signals.h"
#include "watch/log_text.h"
#include "watch/urgent.h"

#include <ucontext.h>

/* Within this, a signal that the process raises itself belongs to the fault before it. */
#define SAME_CRASH (10 * SWI_SECOND)

static struct {
    struct swi_lock lock; /* only ever tried: runtimes fault on many threads at once */
    int tid;
    uint64_t at_ns;
    siginfo_t info;
    struct swi_regs regs;
    uintptr_t frame; /* where the kernel put `info`; the program's handler runs below it */
} remembered;

static struct {
    int tid;
    uint64_t at_ns;
} last_logged;

void swi_remember_fault(const siginfo_t *info, const void *context)
{
    if (info->si_code <= 0 || !swi_lock_until(&remembered.lock, 0))
        return;
    remembered.tid = swi_gettid();
    remembered.at_ns = swi_now();
    remembered.info = *info;
    remembered.frame = (uintptr_t)info;
    swi_regs_from_ucontext(&remembered.regs, context);
    swi_unlock(&remembered.lock);
}

void swi_forget_fault(void)
{
    if (!swi_lock_until(&remembered.lock, 0))
        return;
    if (remembered.tid == swi_gettid())
        remembered.tid = 0;
    swi_unlock(&remembered.lock);
}

static bool frame_is_whole(void)
{
    siginfo_t there;
    return swi_memory_read(&swi_own_memory, remembered.frame, &there, sizeof there) &&
           there.si_signo == remembered.info.si_signo && there.si_code == remembered.info.si_code &&
           there.si_addr == remembered.info.si_addr;
}

/* A handler that has left by longjmp has told nobody. One that still runs has its signal's frame
 * whole above it, and either the signal blocked or the signal stack in use. */
static bool is_in_handler(uint64_t sp, uint64_t mask)
{
    if (remembered.tid != swi_gettid() || sp >= remembered.frame || !frame_is_whole())
        return false;
    stack_t stack = {0};
    swi_sys(SYS_sigaltstack, 0, &stack);
    return mask & swi_signal_bit(remembered.info.si_signo) ||
           sp - (uintptr_t)stack.ss_sp < stack.ss_size;
}

static bool was_just_raised(int number)
{
    return remembered.tid && remembered.info.si_signo == number &&
           (swi_now() - remembered.at_ns < SAME_CRASH || frame_is_whole()) &&
           swi_sys(SYS_tgkill, swi_getpid(), remembered.tid, 0) == 0;
}

int swi_remembered_thread(int number)
{
    if (!swi_lock_until(&remembered.lock, 0))
        return 0;
    int tid = was_just_raised(number) ? remembered.tid : 0;
    swi_unlock(&remembered.lock);
    return tid;
}

bool swi_handled_fault(siginfo_t *info)
{
    if (!swi_lock_until(&remembered.lock, 0))
        return false;
    bool handling =
        is_in_handler((uintptr_t)__builtin_frame_address(0), swi_mask_signals(SIG_BLOCK, 0));
    *info = remembered.info;
    swi_unlock(&remembered.lock);
    return handling;
}

static void recall_fault(struct swi_fault *fault, const ucontext_t *context)
{
    uint64_t mask = 0;
    if (context)
        memcpy(&mask, &context->uc_sigmask, sizeof mask);
    bool raised = fault->signal.sender == swi_getpid() || fault->signal.code == SI_TIMER;
    if (!swi_lock_until(&remembered.lock, swi_now() + 10 * SWI_MS))
        return;
    if (!context || (raised && (was_just_raised(fault->signal.number) ||
                                is_in_handler(fault->regs.value[SWI_REG_SP], mask)))) {
        swi_fault_set_context(fault, &remembered.info, NULL);
        fault->tid = remembered.tid;
        fault->regs = remembered.regs;
    }
    swi_unlock(&remembered.lock);
}

int swi_signal_after(int number, uint64_t ns)
{
    int timer = swi_thread_timer_create(CLOCK_MONOTONIC, swi_gettid(), number, NULL);
    const struct itimerspec once = {.it_value = swi_timespec(ns)};
    if (timer >= 0)
        swi_sys(SYS_timer_settime, timer, 0, &once);
    return timer;
}

static void flush_captures(void)
{
    struct swi_crew *crew = swi_crew_to_ask();
    if (crew)
        swi_mailbox_call(&crew->reporter_box, swi_watch_settings.flush_captures, NULL,
                         swi_now() + SWI_SECOND);
}

struct crash {
    const siginfo_t *info;
    const void *context;
};

static void write_log(struct swi_urgent_log *log, void *argument)
{
    const struct crash *crash = argument;
    const struct swi_watch_settings *settings = &swi_watch_settings;
    struct swi_fault *fault = &log->fault;
    *fault = (struct swi_fault){.kind = SWI_FAULT_CRASH, .tid = swi_gettid(), .at_ns = swi_now()};
    swi_fault_set_context(fault, crash->info, crash->context);
    recall_fault(fault, crash->context);
    swi_fault_add_calls(fault);

    /* On disk before anything that could fail. The whole log then takes its place. */
    char facts[2048];
    struct swi_writer out = swi_writer_to_buffer(facts, sizeof facts);
    swi_write_first_facts(&out, fault);
    swi_log_save(&settings->dir, fault, facts, out.used, &log->name);

    log->save = true;
    swi_make_urgent_log(log);
    const struct swi_bytes only_facts = {facts, out.used, 0};
    if (log->error || settings->announce)
        swi_log_to_stderr(&settings->dir, &log->name, log->error, log->verdict,
                          log->text.count ? &log->text : &only_facts);
    swi_vec_deinit(&log->text);
    flush_captures();
}

void swi_log_crash(const siginfo_t *info, const void *context)
{
    /* Only with log_before_chaining does a second signal follow a log. */
    if (swi_watch_settings.log_before_chaining && last_logged.tid == swi_gettid() &&
        swi_now() - last_logged.at_ns < SAME_CRASH)
        return;
    if (!swi_with_urgent_log(write_log, &(struct crash){info, context})) {
        char line[128];
        swi_format(line, sizeof line,
                   "stackwatch: thread %d crashed with %s; no memory for a log\n", swi_gettid(),
                   swi_signal_name(info->si_signo));
        swi_sys(SYS_write, 2, line, strlen(line));
    }
    last_logged.tid = swi_gettid();
    last_logged.at_ns = swi_now();
}
