/* The handlers for fatal signals: what is a crash, and how to die. */
#include "watch/crash.h"

#include "base/clock.h"
#include "base/signals.h"
#include "base/thread.h"
#include "watch/crash_log.h"
#include "watch/detour.h"
#include "watch/remembered.h"
#include "watch/settings.h"
#include "watch/standstill.h"

#include <string.h>
#include <ucontext.h>

/* The process dies this long after a crash, whatever has become of the log. */
#define CRASH_DEADLINE (10 * SWI_SECOND)

static struct fatal_signal {
    int number;
    bool installed;
    struct sigaction program; /* what the program has asked for, before us or through us */
} signals[] = {{.number = SIGSEGV}, {.number = SIGBUS},  {.number = SIGILL}, {.number = SIGFPE},
               {.number = SIGABRT}, {.number = SIGTRAP}, {.number = SIGSYS}};

static int crashing_tid;
static siginfo_t crash_info; /* the crashing thread's */

static struct fatal_signal *entry_for(int number)
{
    for (size_t i = 0; i < SWI_COUNT_OF(signals); i++)
        if (signals[i].number == number)
            return &signals[i];
    return NULL;
}

static uint64_t fatal_mask(void)
{
    uint64_t mask = 0;
    for (size_t i = 0; i < SWI_COUNT_OF(signals); i++)
        mask |= swi_signal_bit(signals[i].number);
    return mask;
}

/* By the system call: libc's sigaction may be interposed, by our own preload library too. The
 * kernel's struct starts with the handler on every architecture that we support. */
static void reset_to_default(int number)
{
    const uint64_t action[4] = {0};
    swi_sys(SYS_rt_sigaction, number, action, 0, sizeof(uint64_t));
}

static void queue_here(const siginfo_t *info)
{
    if (swi_sys(SYS_rt_tgsigqueueinfo, swi_getpid(), swi_gettid(), info->si_signo, info) < 0)
        swi_sys(SYS_tgkill, swi_getpid(), swi_gettid(), info->si_signo);
}

/* The same siginfo, so that a core dump and the parent see the original signal. */
static void send_again(const siginfo_t *info)
{
    reset_to_default(info->si_signo);
    queue_here(info);
}

/* Left pending, the signal strikes as the handler returns, in the context of the crash. */
static void die_on_return(const siginfo_t *info, ucontext_t *context)
{
    swi_mask_signals(SIG_BLOCK, UINT64_MAX);
    send_again(info);
    sigdelset(&context->uc_sigmask, info->si_signo);
}

/* False if another thread's crash came first, and has had its time. */
static bool become_the_crasher(int tid)
{
    uint64_t deadline = swi_now() + CRASH_DEADLINE + SWI_SECOND;
    for (int holder = 0; !__atomic_compare_exchange_n(&crashing_tid, &holder, tid, false,
                                                      __ATOMIC_ACQUIRE, __ATOMIC_ACQUIRE);) {
        /* A holder in another process was our parent, or a child of vfork: take over. */
        if (swi_sys(SYS_tgkill, swi_getpid(), holder, 0) == -ESRCH)
            continue;
        if (swi_now() >= deadline)
            return false;
        swi_sleep_until(swi_now() + 20 * SWI_MS);
        holder = 0;
    }
    return true;
}

/* `fatal` is false where the program's handler may yet save the process. */
static void log_crash(const siginfo_t *info, const void *context, bool fatal)
{
    int tid = swi_gettid();
    /* A handler that has given up may have raised the signal, which must wait for the log. */
    siginfo_t raised = {0};
    uint64_t bit = swi_signal_bit(info->si_signo);
    bool was_raised =
        swi_sys(SYS_rt_sigtimedwait, &bit, &raised, &(struct timespec){0}, sizeof bit) > 0;
    uint64_t mask = swi_mask_signals(SIG_SETMASK, ~fatal_mask());
    if (become_the_crasher(tid)) {
        crash_info = *info;
        int timer = swi_signal_after(info->si_signo, CRASH_DEADLINE);
        uint64_t pending = swi_pending_signals();
        swi_log_crash(info, context);
        swi_drop_write_signals(pending);
        if (timer >= 0)
            swi_sys(SYS_timer_delete, timer);
        if (!fatal)
            __atomic_store_n(&crashing_tid, 0, __ATOMIC_RELEASE);
    }
    swi_mask_signals(SIG_SETMASK, fatal ? UINT64_MAX : mask);
    if (was_raised && !fatal)
        queue_here(&raised);
}

/* Calls the program's handler as the kernel would have. */
static void pass_on(struct fatal_signal *entry, siginfo_t *info, void *context)
{
    struct sigaction action = entry->program;
    uint64_t mask;
    memcpy(&mask, &action.sa_mask, sizeof mask);
    if (!(action.sa_flags & SA_NODEFER))
        mask |= swi_signal_bit(entry->number);
    if ((unsigned)action.sa_flags & SA_RESETHAND)
        entry->program.sa_handler = SIG_DFL;
    /* A handler that asks for the facts and for one turn only does not mean to recover. */
    bool last_words = (unsigned)action.sa_flags & SA_RESETHAND && action.sa_flags & SA_SIGINFO;
    swi_mask_signals(SIG_BLOCK, mask);
    if (last_words)
        swi_standstill_begin();
    swi_call_handler(&action, entry->number, info, context);
    if (last_words)
        swi_standstill_end();
}

static void handle_with_program(struct fatal_signal *entry, siginfo_t *info, void *context)
{
    const struct swi_watch_settings *settings = &swi_watch_settings;
    if (settings->crashes && settings->log_before_chaining) {
        log_crash(info, context, false);
        pass_on(entry, info, context);
        return;
    }
    swi_remember_fault(info, context);
    pass_on(entry, info, context);
    /* A handler that has dealt with the fault leaves things as they are. One that has given up has
     * put the default back; and abort() does that itself once its signal returns. */
    bool aborting =
        entry->number == SIGABRT && info->si_code == SI_TKILL && info->si_pid == swi_getpid();
    if (settings->crashes && (aborting || !swi_handler_of(entry->number)))
        log_crash(info, context, false);
    if (swi_is_handler(&entry->program))
        swi_forget_fault();
}

/* A handler that gives up by kill() blocks the signal, so it may land on a thread of ours, which
 * the log needs. It goes back, and comes here again should that thread never take it. */
static bool hand_back(const siginfo_t *info)
{
    bool strayed = info->si_code == SI_USER && info->si_pid == swi_getpid() &&
                   swi_thread_is_ours(swi_gettid());
    int tid = strayed ? swi_remembered_thread(info->si_signo) : 0;
    return tid && swi_signal_after(info->si_signo, 2 * SWI_SECOND) >= 0 &&
           swi_sys(SYS_tgkill, swi_getpid(), tid, info->si_signo) == 0;
}

static void handle(int number, siginfo_t *info, void *context)
{
    struct fatal_signal *entry = entry_for(number);
    bool may_detour = !swi_detour_end(context) && !(entry->program.sa_flags & SA_ONSTACK);
    if (__atomic_load_n(&crashing_tid, __ATOMIC_RELAXED) == swi_gettid()) {
        /* The deadline, or a fault in the making of the log. */
        swi_mask_signals(SIG_UNBLOCK, swi_signal_bit(crash_info.si_signo));
        send_again(&crash_info);
        die_on_return(info, context);
    } else if (swi_is_handler(&entry->program)) {
        /* A handler that has covered ours and calls it would get the second delivery itself. */
        if (!may_detour || swi_handler_of(number) != (uintptr_t)handle ||
            !swi_detour_begin(info, context))
            handle_with_program(entry, info, context);
    } else if ((entry->program.sa_handler != SIG_IGN || info->si_code > 0) && !hand_back(info)) {
        if (swi_watch_settings.crashes)
            log_crash(info, context, true);
        die_on_return(info, context);
    }
}

void swi_crash_before_exit(void)
{
    siginfo_t info;
    swi_standstill_end();
    if (!swi_watch_settings.crashes || !swi_handled_fault(&info))
        return;
    log_crash(&info, NULL, false);
    swi_forget_fault();
}

void swi_crash_handlers_install(void)
{
    /* With no mask of its own, so that the program's handler can be given just the one it set. */
    const struct sigaction ours = {.sa_sigaction = handle,
                                   .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER | SA_RESTART};
    for (struct fatal_signal *entry = signals; entry < signals + SWI_COUNT_OF(signals); entry++) {
        if (entry->installed)
            continue;
        sigaction(entry->number, NULL, &entry->program);
        bool installed = sigaction(entry->number, &ours, NULL) == 0;
        __atomic_store_n(&entry->installed, installed, __ATOMIC_RELEASE);
    }
}

void swi_crash_handlers_remove(void)
{
    for (struct fatal_signal *entry = signals; entry < signals + SWI_COUNT_OF(signals); entry++) {
        struct sigaction current;
        if (!__atomic_exchange_n(&entry->installed, false, __ATOMIC_ACQ_REL) ||
            sigaction(entry->number, NULL, &current) != 0)
            continue;
        if (current.sa_sigaction == handle)
            sigaction(entry->number, &entry->program, NULL);
        else if (swi_is_handler(&current))
            __atomic_store_n(&entry->installed, true, __ATOMIC_RELEASE);
    }
}

bool swi_crash_chain(int number, const struct sigaction *action, struct sigaction *old)
{
    struct fatal_signal *entry = entry_for(number);
    if (!entry || !__atomic_load_n(&entry->installed, __ATOMIC_ACQUIRE))
        return false;
    struct sigaction before = entry->program;
    if (action)
        entry->program = *action;
    if (old)
        *old = before;
    return true;
}

void swi_crash_catch_own_faults(void *unused)
{
    (void)unused;
    swi_mask_signals(SIG_UNBLOCK, swi_signal_bit(SIGSEGV) | swi_signal_bit(SIGBUS) |
                                      swi_signal_bit(SIGILL) | swi_signal_bit(SIGFPE));
}

void swi_abort_on(int tid)
{
    reset_to_default(SIGABRT);
    /* The stalled thread first, so that a core dump opens on it; but it may block the signal. */
    swi_sys(SYS_tgkill, swi_getpid(), tid, SIGABRT);
    swi_sleep_until(swi_now() + 100 * SWI_MS);
    swi_mask_signals(SIG_UNBLOCK, swi_signal_bit(SIGABRT));
    swi_sys(SYS_tgkill, swi_getpid(), swi_gettid(), SIGABRT);
    /* The first process of a pid namespace is immune to that. */
    swi_sys(SYS_exit_group, 128 + SIGABRT);
}
