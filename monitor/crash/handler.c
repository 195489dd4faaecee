/* The handlers for fatal signals: what is a crash, and how to die. */
#include "monitor/crash/handler.h"

#include "base/clock.h"
#include "monitor/crash/actions.h"
#include "monitor/crash/crash_log.h"
#include "monitor/crash/go_runtime.h"
#include "monitor/crash/pause_threads.h"
#include "monitor/crash/pending_fault.h"
#include "monitor/crash/pid_one.h"
#include "monitor/crash/running_handlers.h"
#include "monitor/crash/signal_redelivery.h"
#include "monitor/crash/stack_room.h"
#include "monitor/settings.h"
#include "process/own_threads.h"
#include "process/signals.h"
#include "sampler/timer_source.h"

#include <ucontext.h>

/* The process dies this long after a crash, whatever has become of the log. */
#define CRASH_DEADLINE (10 * SWI_SECOND)

static int crashing_tid;
static siginfo_t crash_info; /* the crashing thread's */

/* A signal that has strayed to a thread of ours, and the thread that it goes back to. */
static uint64_t strayed;

/* One signal on its way through our handler. Small, because the signal stack may be. */
struct delivery {
    siginfo_t *info;
    ucontext_t *context;
    struct swi_action program;
    enum swi_layer layer;
    bool logged_on_a_guess; /* that the program's handler would not return */
    bool paused_threads;
    uint64_t sp_before_go; /* its handler lowers sp when it makes a panic of the fault */
};

/* A handler that was taken for a crash reporter has recovered. This orders no other memory. */
static bool guessed_wrong;

static void queue_here(const siginfo_t *info)
{
    if (swi_sys(SYS_rt_tgsigqueueinfo, swi_getpid(), swi_gettid(), info->si_signo, info) < 0)
        swi_sys(SYS_tgkill, swi_getpid(), swi_gettid(), info->si_signo);
}

/* The same siginfo, so that a core dump and the parent see the original signal. */
static void send_again(const siginfo_t *info)
{
    swi_reset_to_default(info->si_signo);
    queue_here(info);
}

/* Left pending, the signal strikes as the handler returns, in the context of the crash. */
static void die_on_return(const siginfo_t *info, ucontext_t *context)
{
    swi_mask_signals(SIG_BLOCK, UINT64_MAX);
    send_again(info);
    sigdelset(&context->uc_sigmask, info->si_signo);
    /* Pid 1 dies only by a fault that happens again, and these two have moved on. */
    if (swi_is_pid_one() && (info->si_signo == SIGTRAP || info->si_signo == SIGSYS))
        swi_sys(SYS_exit_group, 128 + info->si_signo);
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

/* In the middle of a log it would be taken for a fault in the making of that log. So it is sent
 * only in the crasher's place, which a thread that writes a log leaves by calling this again. */
static void return_strayed_signal(void)
{
    int nobody = 0;
    if (!__atomic_load_n(&strayed, __ATOMIC_SEQ_CST) ||
        !__atomic_compare_exchange_n(&crashing_tid, &nobody, swi_gettid(), false, __ATOMIC_SEQ_CST,
                                     __ATOMIC_SEQ_CST))
        return;
    uint64_t signal = __atomic_exchange_n(&strayed, 0, __ATOMIC_SEQ_CST);
    if (signal)
        swi_sys(SYS_tgkill, swi_getpid(), signal >> 32, (uint32_t)signal);
    __atomic_store_n(&crashing_tid, 0, __ATOMIC_SEQ_CST);
}

static void log_crash(const siginfo_t *info, const void *context, enum swi_crash_outlook outlook)
{
    bool fatal = outlook == SWI_CRASH_DIES_NOW;
    bool was_raised = false;
    siginfo_t raised = {0};
    uint64_t mask = swi_mask_signals(SIG_SETMASK, UINT64_MAX);
    if (become_the_crasher(swi_gettid())) {
        crash_info = *info;
        /* A handler that has given up may have raised the signal, which must wait for the log. */
        uint64_t bit = swi_signal_bit(info->si_signo);
        was_raised =
            swi_sys(SYS_rt_sigtimedwait, &bit, &raised, &(struct timespec){0}, sizeof bit) > 0;
        swi_mask_signals(SIG_UNBLOCK, swi_fatal_signals());
        int timer = swi_signal_after(info->si_signo, CRASH_DEADLINE);
        uint64_t pending = swi_pending_signals();
        swi_log_crash(info, context, outlook);
        swi_drop_write_signals(pending);
        if (timer >= 0)
            swi_sys(SYS_timer_delete, timer);
        swi_mask_signals(SIG_SETMASK, UINT64_MAX);
        if (!fatal)
            __atomic_store_n(&crashing_tid, 0, __ATOMIC_SEQ_CST);
        return_strayed_signal();
    }
    swi_mask_signals(SIG_SETMASK, fatal ? UINT64_MAX : mask);
    if (was_raised && !fatal)
        queue_here(&raised);
}

/* Whether the default action for this signal ends the process, now or when abort() goes on. */
static bool is_deadly(const siginfo_t *info, const ucontext_t *context)
{
    return !swi_is_pid_one() || info->si_code > 0 ||
           (info->si_pid == swi_getpid() && swi_pending_fault_thread(info->si_signo, true)) ||
           (swi_is_own_sigabrt(info) && swi_is_inside_abort(context));
}

/* Such a handler puts the default action back and raises the signal, which ends the process inside
 * the handler. Only the preload library sees that coming. */
static bool will_die_unseen(const struct delivery *delivery)
{
    return !swi_sigaction_is_interposed() && !__atomic_load_n(&guessed_wrong, __ATOMIC_RELAXED) &&
           swi_is_failure_handler(delivery->layer, &delivery->program);
}

/* Whether the signal is to be logged before Go's handler gets it. */
static bool prepare_for_go(struct delivery *delivery)
{
    siginfo_t fault;
    if (swi_is_own_sigabrt(delivery->info) && swi_resume_go_panic(delivery->context, &fault)) {
        log_crash(&fault, NULL, SWI_CRASH_SIGNAL_FOLLOWS);
        return false;
    }
    delivery->sp_before_go = swi_interrupted_sp(delivery->context);
    if (swi_is_fatal_to_go(delivery->info, delivery->context))
        return !__atomic_load_n(&guessed_wrong, __ATOMIC_RELAXED);
    if (delivery->info->si_code > 0)
        swi_go_panic_begins(delivery->info, delivery->context);
    return false;
}

/* Returns the signals that the kernel would have blocked for the program's handler. */
static uint64_t prepare_for_program(struct delivery *delivery)
{
    const struct swi_monitor_settings *settings = &swi_monitor_settings;
    const struct swi_action *action = &delivery->program;
    int number = delivery->info->si_signo;
    bool is_go = settings->crashes && swi_is_go_handler(delivery->layer, action);
    delivery->logged_on_a_guess = !settings->log_before_chaining &&
                                  (is_go ? prepare_for_go(delivery) : will_die_unseen(delivery));
    if (!settings->log_before_chaining && swi_pending_fault_set(delivery->info, delivery->context))
        delivery->logged_on_a_guess = true;
    if (settings->crashes && (settings->log_before_chaining || delivery->logged_on_a_guess) &&
        is_deadly(delivery->info, delivery->context))
        log_crash(delivery->info, delivery->context, SWI_CRASH_SIGNAL_FOLLOWS);
    if (action->flags & SA_RESETHAND)
        swi_program_action_reset(delivery->layer, number);
    uint64_t mask = action->mask | (action->flags & SA_NODEFER ? 0 : swi_signal_bit(number));
    delivery->paused_threads = swi_may_take_over_process(delivery->layer, action);
    if (delivery->paused_threads) {
        swi_mask_signals(SIG_BLOCK, mask);
        mask |= swi_signal_bit(SWI_TIMER_SIGNAL);
        swi_pause_threads();
    }
    swi_count_running_handler(swi_gettid(), 1);
    return mask;
}

/* A handler that has dealt with the fault leaves things as they are. One that has given up has put
 * the default back; and abort() does that itself once its signal returns. */
static void after_program(void *argument)
{
    const struct delivery *delivery = argument;
    const struct swi_monitor_settings *settings = &swi_monitor_settings;
    const siginfo_t *info = delivery->info;
    swi_count_running_handler(swi_gettid(), -1);
    if (delivery->paused_threads)
        swi_unpause_threads();
    bool gave_up = swi_is_own_sigabrt(info) || !swi_handler_of(info->si_signo);
    if (gave_up && settings->crashes && !settings->log_before_chaining &&
        is_deadly(info, delivery->context))
        log_crash(info, delivery->context,
                  swi_is_pid_one() ? SWI_CRASH_SIGNAL_FOLLOWS : SWI_CRASH_CODE_FOLLOWS);
    bool panics =
        delivery->sp_before_go && delivery->sp_before_go != swi_interrupted_sp(delivery->context);
    if (!gave_up && !panics && delivery->logged_on_a_guess) {
        __atomic_store_n(&guessed_wrong, true, __ATOMIC_RELAXED);
        swi_withdraw_crash_log();
    }
    struct swi_action next = swi_program_action(delivery->layer, info->si_signo);
    if (swi_action_is_handler(&next))
        swi_pending_fault_clear();
}

/* A handler that gives up by kill() blocks the signal, so it may land on a thread of ours, which
 * the log needs. It goes back, and comes here again should that thread never take it. */
static bool hand_back(const siginfo_t *info)
{
    bool has_strayed = info->si_code == SI_USER && info->si_pid == swi_getpid() &&
                       swi_thread_is_ours(swi_gettid());
    int tid = has_strayed ? swi_pending_fault_thread(info->si_signo, false) : 0;
    if (!tid || swi_signal_after(info->si_signo, 2 * SWI_SECOND) < 0)
        return false;
    __atomic_store_n(&strayed, (uint64_t)tid << 32 | (uint32_t)info->si_signo, __ATOMIC_SEQ_CST);
    return_strayed_signal();
    return true;
}

static void act_by_default(const siginfo_t *info, ucontext_t *context)
{
    /* The kernel drops a signal that is sent to pid 1, so abort() there goes on to a fault. */
    bool dropped = swi_is_pid_one() && info->si_code <= 0;
    if (!is_deadly(info, context) || hand_back(info))
        return;
    if (swi_monitor_settings.crashes)
        log_crash(info, context, dropped ? SWI_CRASH_SIGNAL_FOLLOWS : SWI_CRASH_DIES_NOW);
    if (!dropped)
        die_on_return(info, context);
}

/* Leaves a handler in `program`, with its whole mask, only if that is to be called. */
static void decide(void *argument)
{
    struct delivery *delivery = argument;
    siginfo_t *info = delivery->info;
    bool second_delivery = swi_redelivery_end(delivery->context);
    struct swi_action action = swi_program_action(delivery->layer, info->si_signo);
    if (!swi_action_is_handler(&action)) {
        if (action.handler != SIG_IGN || info->si_code > 0)
            act_by_default(info, delivery->context);
        return;
    }
    /* A handler that has covered ours and calls it would get the second delivery itself. */
    if (!second_delivery && !(action.flags & SA_ONSTACK) &&
        swi_layer_is_in_front(delivery->layer, info->si_signo) &&
        swi_redelivery_begin(info, delivery->context))
        return;
    delivery->program = action;
    delivery->program.mask = prepare_for_program(delivery);
}

/* The deadline, or a fault in the making of the log. */
static __attribute__((noinline)) void abandon_log(void)
{
    swi_mask_signals(SIG_UNBLOCK, swi_signal_bit(crash_info.si_signo));
    send_again(&crash_info);
    swi_sys(SYS_exit_group, 128 + crash_info.si_signo); /* only pid 1 gets this far */
}

/* All but the call of the program's handler goes through swi_with_stack_room(). */
static inline __attribute__((always_inline)) void handle(enum swi_layer layer, int number,
                                                         siginfo_t *info, ucontext_t *context)
{
    struct delivery delivery = {info, context, .layer = layer};
    if (__atomic_load_n(&crashing_tid, __ATOMIC_RELAXED) == swi_gettid())
        abandon_log();
    uint64_t mask = swi_mask_signals(SIG_BLOCK, 0);
    swi_with_stack_room(&context->uc_stack, decide, &delivery);
    if (!delivery.program.handler)
        return;
    swi_mask_signals(SIG_SETMASK, mask | delivery.program.mask);
    if (delivery.program.flags & SA_SIGINFO)
        delivery.program.with_info(number, info, context);
    else
        delivery.program.handler(number);
    swi_with_stack_room(&context->uc_stack, after_program, &delivery);
}

static void handle_in_first_layer(int number, siginfo_t *info, void *context)
{
    handle(SWI_LAYER_FIRST, number, info, context);
}

static void handle_in_later_layer(int number, siginfo_t *info, void *context)
{
    handle(SWI_LAYER_LATER, number, info, context);
}

/* An exit comes here more than once, with the signal's frame still on the stack. */
static int exit_logged_by;

static void log_handled_fault(void *info)
{
    __atomic_store_n(&exit_logged_by, swi_gettid(), __ATOMIC_RELAXED);
    log_crash(info, NULL, SWI_CRASH_CODE_FOLLOWS);
    swi_pending_fault_clear();
}

void swi_crash_before_exit(void)
{
    siginfo_t info;
    swi_unpause_threads();
    bool is_new = __atomic_load_n(&exit_logged_by, __ATOMIC_RELAXED) != swi_gettid();
    if (!swi_monitor_settings.crashes ||
        !(swi_handled_fault(&info) || (is_new && swi_resume_handled_fault(&info))))
        return;
    stack_t stack = {0};
    uint64_t mask = swi_mask_signals(SIG_BLOCK, 0);
    swi_sys(SYS_sigaltstack, 0, &stack);
    swi_with_stack_room(&stack, log_handled_fault, &info);
    swi_mask_signals(SIG_SETMASK, mask);
}

void swi_crash_handlers_install(void)
{
    swi_actions_install(handle_in_first_layer, handle_in_later_layer);
}

void swi_crash_reset_after_fork(void)
{
    crashing_tid = 0;
    strayed = 0;
    swi_go_panics_reset_after_fork();
}

void swi_crash_catch_own_faults(void *unused)
{
    (void)unused;
    swi_mask_signals(SIG_UNBLOCK, swi_signal_bit(SIGSEGV) | swi_signal_bit(SIGBUS) |
                                      swi_signal_bit(SIGILL) | swi_signal_bit(SIGFPE));
}

void swi_abort_on(int tid)
{
    swi_reset_to_default(SIGABRT);
    /* The stalled thread first, so that a core dump opens on it; but it may block the signal. */
    swi_sys(SYS_tgkill, swi_getpid(), tid, SIGABRT);
    swi_sleep_until(swi_now() + 100 * SWI_MS);
    swi_mask_signals(SIG_UNBLOCK, swi_signal_bit(SIGABRT));
    swi_sys(SYS_tgkill, swi_getpid(), swi_gettid(), SIGABRT);
    /* The first process of a pid namespace is immune to that. */
    swi_sys(SYS_exit_group, 128 + SIGABRT);
}
