/* Installs and removes our handlers for fatal signals, and keeps the program's actions. */
#include "monitor/crash/actions.h"

#include "base/lock.h"
#include "monitor/crash/shared_action.h"
#include "monitor/crash/stack_room.h"
#include "process/signals.h"

static const int numbers[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP, SIGSYS};

static struct fatal_signal {
    struct layer {
        bool installed; /* released after `program` is set */
        struct swi_shared_action program;
    } layers[SWI_LAYER_COUNT];
    bool replaced_another; /* it orders no other memory */
    int uncovered_in;      /* the last child that put an action of its own in the kernel */
} signals[SWI_COUNT_OF(numbers)];

static swi_signal_handler *handlers[SWI_LAYER_COUNT];

/* These order no other memory. A child of vfork shares the table, but has its own handlers in the
 * kernel, so only the owner writes to the table. */
static int owner_pid;
static bool interposed;
static bool small_stack_seen;

/* The start of the kernel's struct is the same on every architecture that we support. */
struct kernel_action {
    swi_signal_handler *handler;
    unsigned long flags;
    uint64_t rest[2];
};

static struct kernel_action kernel_action_of(int number)
{
    struct kernel_action action = {0};
    swi_sys(SYS_rt_sigaction, number, 0, &action, sizeof(uint64_t));
    return action;
}

void swi_reset_to_default(int number)
{
    swi_sys(SYS_rt_sigaction, number, &(struct kernel_action){0}, 0, sizeof(uint64_t));
}

static struct fatal_signal *entry_for(int number)
{
    for (size_t i = 0; i < SWI_COUNT_OF(numbers); i++)
        if (numbers[i] == number)
            return &signals[i];
    return NULL;
}

uint64_t swi_fatal_signals(void)
{
    uint64_t mask = 0;
    for (size_t i = 0; i < SWI_COUNT_OF(numbers); i++)
        mask |= swi_signal_bit(numbers[i]);
    return mask;
}

bool swi_handler_replaced_another(int number)
{
    return __atomic_load_n(&entry_for(number)->replaced_another, __ATOMIC_RELAXED);
}

static bool is_installed(const struct layer *layer)
{
    return __atomic_load_n(&layer->installed, __ATOMIC_ACQUIRE);
}

static bool is_owner(void)
{
    return __atomic_load_n(&owner_pid, __ATOMIC_RELAXED) == swi_getpid();
}

bool swi_sigaction_is_interposed(void)
{
    return __atomic_load_n(&interposed, __ATOMIC_RELAXED);
}

bool swi_layer_is_in_front(enum swi_layer layer, int number)
{
    return swi_handler_of(number) == (uintptr_t)handlers[layer];
}

static enum swi_layer front_layer(int number)
{
    bool later = is_installed(&entry_for(number)->layers[SWI_LAYER_LATER]) &&
                 swi_layer_is_in_front(SWI_LAYER_LATER, number);
    return later ? SWI_LAYER_LATER : SWI_LAYER_FIRST;
}

struct swi_action swi_program_action(enum swi_layer layer, int number)
{
    struct sigaction whole;
    swi_shared_action_read(&entry_for(number)->layers[layer].program, &whole);
    return (struct swi_action){.handler = whole.sa_handler,
                               .mask = swi_signal_bits(&whole.sa_mask),
                               .flags = (unsigned)whole.sa_flags};
}

void swi_program_action_reset(enum swi_layer layer, int number)
{
    struct swi_shared_action *program = &entry_for(number)->layers[layer].program;
    struct sigaction action;
    swi_shared_action_read(program, &action);
    action.sa_handler = SIG_DFL;
    if (is_owner())
        swi_shared_action_swap(program, &action);
    else if (swi_layer_is_in_front(layer, number))
        swi_reset_to_default(number);
}

static bool takes_aborts_unblocked(enum swi_layer layer, const struct swi_action *action)
{
    return action->flags & SA_NODEFER && action->flags & SA_SIGINFO &&
           (swi_program_action(layer, SIGABRT).handler == action->handler ||
            swi_handler_of(SIGABRT) == (uintptr_t)action->handler);
}

bool swi_is_failure_handler(enum swi_layer layer, const struct swi_action *action)
{
    return takes_aborts_unblocked(layer, action) &&
           swi_handler_of(SIGTERM) == (uintptr_t)action->handler;
}

bool swi_may_take_over_process(enum swi_layer layer, const struct swi_action *action)
{
    return swi_is_one_shot_reporter(action) || takes_aborts_unblocked(layer, action);
}

/* The kernel kills for a frame that does not fit the signal stack, or writes below it. So once a
 * thread has a small one, our handler asks for that stack only where the program's does. */
static void choose_stack(int number)
{
    if (!__atomic_load_n(&small_stack_seen, __ATOMIC_RELAXED))
        return;
    enum swi_layer layer = front_layer(number);
    struct swi_action program = swi_program_action(layer, number);
    struct kernel_action ours = kernel_action_of(number);
    unsigned long wanted = swi_action_is_handler(&program) ? program.flags & SA_ONSTACK : 0;
    if (ours.handler != handlers[layer] || (ours.flags & SA_ONSTACK) == wanted)
        return;
    ours.flags ^= SA_ONSTACK;
    swi_sys(SYS_rt_sigaction, number, &ours, 0, sizeof(uint64_t));
}

void swi_crash_check_signal_stack(void)
{
    if (!swi_signal_stack_is_small())
        return;
    __atomic_store_n(&small_stack_seen, true, __ATOMIC_RELAXED);
    for (size_t i = 0; i < SWI_COUNT_OF(numbers); i++)
        if (is_installed(&signals[i].layers[SWI_LAYER_FIRST]))
            choose_stack(numbers[i]);
}

static void install(enum swi_layer which, int number)
{
    struct layer *layer = &entry_for(number)->layers[which];
    /* With no mask of its own, so that the program's handler can be given just the one it set. */
    const struct sigaction ours = {.sa_sigaction = handlers[which],
                                   .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER | SA_RESTART};
    struct sigaction program;
    if (sigaction(number, NULL, &program) != 0 || program.sa_sigaction == handlers[which])
        return;
    swi_shared_action_swap(&layer->program, &program);
    if (sigaction(number, &ours, &program) != 0)
        return;
    /* Again, since another thread may have set an action between the two calls. */
    if (program.sa_sigaction != handlers[which])
        swi_shared_action_swap(&layer->program, &program);
    __atomic_store_n(&layer->installed, true, __ATOMIC_RELEASE);
    choose_stack(number);
}

void swi_actions_install(swi_signal_handler *first, swi_signal_handler *later)
{
    if (!handlers[SWI_LAYER_FIRST]) {
        handlers[SWI_LAYER_FIRST] = first;
        handlers[SWI_LAYER_LATER] = later;
    }
    __atomic_store_n(&owner_pid, swi_getpid(), __ATOMIC_RELAXED);
    for (size_t i = 0; i < SWI_COUNT_OF(numbers); i++)
        if (!is_installed(&signals[i].layers[SWI_LAYER_FIRST]))
            install(SWI_LAYER_FIRST, numbers[i]);
    struct sigaction shown;
    bool hidden = swi_layer_is_in_front(SWI_LAYER_FIRST, SIGSEGV) &&
                  sigaction(SIGSEGV, NULL, &shown) == 0 && shown.sa_sigaction != first;
    __atomic_store_n(&interposed, hidden, __ATOMIC_RELAXED);
}

/* Keeps a check on one thread from installing while another removes. */
static struct swi_lock cover_lock;

static bool is_reporter_in_front(int number)
{
    struct kernel_action front = kernel_action_of(number);
    const struct swi_action action = {.with_info = front.handler, .flags = (unsigned)front.flags};
    return swi_action_is_handler(&action) && front.handler != handlers[SWI_LAYER_FIRST] &&
           front.handler != handlers[SWI_LAYER_LATER] &&
           (swi_is_one_shot_reporter(&action) || swi_is_failure_handler(SWI_LAYER_LATER, &action));
}

void swi_crash_cover_reporters(void)
{
    if (swi_sigaction_is_interposed() || !is_owner() ||
        !swi_lock_until(&cover_lock, swi_now() + 100 * SWI_MS))
        return;
    for (size_t i = 0; i < SWI_COUNT_OF(numbers); i++)
        if (is_installed(&signals[i].layers[SWI_LAYER_FIRST]) &&
            !is_installed(&signals[i].layers[SWI_LAYER_LATER]) && is_reporter_in_front(numbers[i]))
            install(SWI_LAYER_LATER, numbers[i]);
    swi_unlock(&cover_lock);
}

static void uninstall(enum swi_layer which, int number)
{
    struct layer *layer = &entry_for(number)->layers[which];
    struct sigaction action;
    if (!__atomic_exchange_n(&layer->installed, false, __ATOMIC_ACQ_REL) ||
        sigaction(number, NULL, &action) != 0)
        return;
    if (action.sa_sigaction == handlers[which]) {
        swi_shared_action_read(&layer->program, &action);
        sigaction(number, &action, NULL);
    } else if (swi_is_handler(&action) && action.sa_sigaction != handlers[SWI_LAYER_FIRST]) {
        __atomic_store_n(&layer->installed, true, __ATOMIC_RELEASE);
    }
}

void swi_crash_handlers_remove(void)
{
    bool locked = swi_lock_until(&cover_lock, swi_now() + SWI_SECOND);
    for (size_t i = 0; i < SWI_COUNT_OF(numbers); i++) {
        uninstall(SWI_LAYER_LATER, numbers[i]);
        uninstall(SWI_LAYER_FIRST, numbers[i]);
    }
    if (locked)
        swi_unlock(&cover_lock);
}

/* For a child that has run no fork handlers, and may share the table: its action goes to the
 * kernel. The default comes first, so that an interposed sigaction() does not come back here. */
static bool chain_in_child(int number, const struct sigaction *action, struct sigaction *old)
{
    enum swi_layer layer = front_layer(number);
    if (!swi_layer_is_in_front(layer, number))
        return false;
    struct sigaction before;
    swi_shared_action_read(&entry_for(number)->layers[layer].program, &before);
    if (action) {
        __atomic_store_n(&entry_for(number)->uncovered_in, swi_getpid(), __ATOMIC_RELAXED);
        swi_reset_to_default(number);
        sigaction(number, action, NULL);
    }
    if (old)
        *old = before;
    return true;
}

bool swi_crash_chain(int number, const struct sigaction *action, struct sigaction *old)
{
    struct fatal_signal *entry = entry_for(number);
    if (!entry || !is_installed(&entry->layers[SWI_LAYER_FIRST]))
        return false;
    if (!is_owner())
        return chain_in_child(number, action, old);
    struct swi_shared_action *program = &entry->layers[front_layer(number)].program;
    struct sigaction swapped;
    if (action) {
        swapped = *action;
        swi_shared_action_swap(program, &swapped);
        if (swapped.sa_handler != action->sa_handler)
            __atomic_store_n(&entry->replaced_another, swi_is_handler(&swapped), __ATOMIC_RELAXED);
        choose_stack(number);
        swi_crash_check_signal_stack();
    } else if (old) {
        swi_shared_action_read(program, &swapped);
    } else {
        swi_crash_cover_reporters();
        swi_crash_check_signal_stack();
    }
    if (old)
        *old = swapped;
    return true;
}

void swi_actions_reset_after_fork(void)
{
    if (!owner_pid)
        return;
    owner_pid = swi_getpid();
    cover_lock = (struct swi_lock){0};
    /* A fork handler that ran before ours may have set an action. */
    for (size_t i = 0; i < SWI_COUNT_OF(numbers); i++) {
        if (signals[i].uncovered_in != owner_pid ||
            swi_layer_is_in_front(front_layer(numbers[i]), numbers[i]))
            continue;
        signals[i].layers[SWI_LAYER_FIRST].installed = false;
        install(SWI_LAYER_FIRST, numbers[i]);
    }
}
