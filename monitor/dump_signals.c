/* Keeps our handler in front of the program's action for the signals that get a dump. The kernel
 * gets the program's flags and mask, so that its handler runs as it would have. */
#include "monitor/dump_signals.h"

#include "monitor/crash/shared_action.h"
#include "monitor/direct_dump.h"
#include "process/dump_signal_names.h"
#include "process/signals.h"

#define PENDING_CHECK_INTERVAL (100 * SWI_MS)

/* The same on every architecture that we support. */
struct kernel_action {
    void (*handler)(int number);
    unsigned long flags;
    void (*restorer)(void);
    uint64_t mask;
};

enum { HAS_RESTORER = 0x04000000, STANDARD_SIGNALS = 32 };

static struct {
    uint64_t installed; /* released after the rest is set */
    uint64_t dumped;    /* the signals that have had a dump; it orders no other memory */
    int owner_pid; /* a child of vfork shares this table, but has its own actions in the kernel */
    struct kernel_action by_libc; /* our handler as libc has installed it, with its restorer */
    struct swi_shared_action programs[STANDARD_SIGNALS]; /* in force while ours is in front */
} dump;

static uint64_t installed(void)
{
    return __atomic_load_n(&dump.installed, __ATOMIC_ACQUIRE);
}

static bool is_owner(void)
{
    return __atomic_load_n(&dump.owner_pid, __ATOMIC_RELAXED) == swi_getpid();
}

static struct kernel_action kernel_action_of(int number)
{
    struct kernel_action action = {0};
    swi_sys(SYS_rt_sigaction, number, 0, &action, sizeof action.mask);
    return action;
}

/* An ignored signal gets no handler, which would interrupt calls and be lost in an exec. */
static void give_to_kernel(int number, const struct sigaction *program, bool covered)
{
    struct kernel_action action = {program->sa_handler, (unsigned)program->sa_flags,
                                   dump.by_libc.restorer, 0};
    memcpy(&action.mask, &program->sa_mask, sizeof action.mask);
    if (covered && program->sa_handler != SIG_IGN) {
        action.handler = dump.by_libc.handler;
        action.flags =
            swi_is_handler(program) ? action.flags & ~(unsigned long)SA_RESETHAND : SA_RESTART;
        action.flags |= SA_SIGINFO;
    }
    action.flags =
        (action.flags & ~(unsigned long)HAS_RESTORER) | (dump.by_libc.flags & HAS_RESTORER);
    swi_sys(SYS_rt_sigaction, number, &action, 0, sizeof action.mask);
}

static bool is_in_front(int number)
{
    return kernel_action_of(number).handler == dump.by_libc.handler;
}

static void read_program_action(int number, struct sigaction *action)
{
    const struct kernel_action front = kernel_action_of(number);
    *action = (struct sigaction){.sa_handler = front.handler, .sa_flags = (int)front.flags};
    memcpy(&action->sa_mask, &front.mask, sizeof front.mask);
    if (front.handler == dump.by_libc.handler)
        swi_shared_action_read(&dump.programs[number], action);
}

static void set_program_action(int number, struct sigaction action)
{
    if (!is_owner()) {
        give_to_kernel(number, &action, false);
        return;
    }
    const struct sigaction given = action;
    swi_shared_action_swap(&dump.programs[number], &action);
    give_to_kernel(number, &given, installed() & swi_signal_bit(number));
}

/* It returns only in pid 1, whose default action is to go on. */
static void take_default_action(int number, const struct sigaction *program)
{
    give_to_kernel(number, program, false);
    swi_mask_signals(SIG_UNBLOCK, swi_signal_bit(number));
    swi_sys(SYS_tgkill, swi_getpid(), swi_gettid(), number);
    set_program_action(number, *program);
}

/* A handler that has cleaned up often raises its signal again, to die by it. */
static bool is_raised_again(int number, const siginfo_t *info)
{
    uint64_t bit = swi_signal_bit(number);
    bool is_own = info && (info->si_code == SI_USER || info->si_code == SI_TKILL) &&
                  info->si_pid == swi_getpid();
    return __atomic_fetch_or(&dump.dumped, bit, __ATOMIC_RELAXED) & bit && is_own;
}

static void handle(int number, siginfo_t *info, void *ucontext)
{
    int saved_errno = errno;
    char label[SWI_DUMP_LABEL_BYTES];
    struct sigaction program;
    swi_shared_action_read(&dump.programs[number], &program);
    /* A handler that was set over ours may pass signals on, but would not call SIG_DFL. */
    bool in_front = is_in_front(number);
    if (in_front && swi_is_handler(&program) && program.sa_flags & (int)SA_RESETHAND)
        set_program_action(number, (struct sigaction){.sa_handler = SIG_DFL});
    if (is_owner() && installed() && !is_raised_again(number, info))
        swi_dump_now(swi_dump_signal_label(label, number), ucontext);
    if (in_front && program.sa_handler == SIG_DFL)
        take_default_action(number, &program);
    errno = saved_errno;
    swi_call_handler(&program, number, info, ucontext);
}

static void install(int number)
{
    struct sigaction program;
    if (sigaction(number, NULL, &program) != 0 || program.sa_sigaction == handle)
        return;
    swi_shared_action_swap(&dump.programs[number], (struct sigaction[]){program});
    if (sigaction(number,
                  &(struct sigaction){.sa_sigaction = handle, .sa_flags = SA_SIGINFO | SA_RESTART},
                  NULL) != 0)
        return;
    dump.by_libc = kernel_action_of(number);
    __atomic_fetch_or(&dump.installed, swi_signal_bit(number), __ATOMIC_RELEASE);
    give_to_kernel(number, &program, true);
}

void swi_dump_signals_install(uint64_t signals)
{
    __atomic_store_n(&dump.owner_pid, swi_getpid(), __ATOMIC_RELAXED);
    for (int number = 1; number < STANDARD_SIGNALS; number++)
        if (signals & swi_signal_bit(number))
            install(number);
}

void swi_dump_signals_remove(void)
{
    uint64_t signals = __atomic_exchange_n(&dump.installed, 0, __ATOMIC_ACQ_REL);
    for (int number = 1; number < STANDARD_SIGNALS; number++) {
        struct sigaction program;
        if (!(signals & swi_signal_bit(number)) || !is_in_front(number))
            continue;
        swi_shared_action_read(&dump.programs[number], &program);
        give_to_kernel(number, &program, false);
    }
}

bool swi_dump_signal_chain(int number, const struct sigaction *action, struct sigaction *old)
{
    if (number < 1 || number >= STANDARD_SIGNALS || !(installed() & swi_signal_bit(number)))
        return false;
    struct sigaction before;
    read_program_action(number, &before);
    if (action)
        set_program_action(number, *action);
    if (old)
        *old = before;
    return true;
}

int swi_find_pending_signal(struct swi_pending_check *pending, uint64_t now_ns)
{
    if (!installed() || now_ns < pending->next_check_ns)
        return 0;
    uint64_t now = swi_pending_signals() & installed();
    uint64_t lasting = now & pending->seen & ~pending->told;
    *pending = (struct swi_pending_check){now, (pending->told & now) | lasting,
                                          now_ns + PENDING_CHECK_INTERVAL};
    return __builtin_ffsll((long long)lasting);
}

void swi_dump_signals_reset_after_fork(void)
{
    dump.owner_pid = swi_getpid();
    dump.dumped = 0;
}
