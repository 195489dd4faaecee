/* The timer source. */
#include "sampler/timer_source.h"

#include "base/clock.h"
#include "base/map.h"
#include "base/sort.h"
#include "base/sys.h"
#include "process/signals.h"
#include "sampler/blocked.h"
#include "sampler/script_source.h"

#include <sched.h>

enum { SLOT_STACK_BYTES = 127 << 10, FIRST_COPY_BYTES = 64 << 10, SLOTS_PER_CPU = 8 };
enum { SLOT_FREE, SLOT_FILLING, SLOT_FULL };

struct swi_timer {
    int id;  /* the kernel's */
    int tid; /* 0 while unused */
    uint32_t lost;
    uint64_t stack_top;
};

struct slot {
    struct swi_timer_sample sample;
    char stack[SLOT_STACK_BYTES];
};

/* A signal carries the address of its entry in `timers`, which tells it from the host's own. The
 * pool is never unmapped, because a handler may be running at any time. */
static struct {
    struct swi_timer timers[SWI_TIMERS_MAX];
    size_t running;
    struct slot *slots;
    size_t slot_count;
    uint32_t states[SWI_TIMER_SLOTS_MAX];
    struct swi_mailbox *collector;
    struct sigaction previous;
    bool installed;
    bool forbidden;
    bool has_stray; /* a stopped timer's signal may yet arrive, so our handler stays in front */
} pool;

/* The first free one, so that few slots ever become resident. */
static struct slot *claim_slot(void)
{
    for (size_t i = 0; i < pool.slot_count; i++) {
        uint32_t expected = SLOT_FREE;
        /* Acquire: the collector has finished reading the slot. */
        if (!__atomic_compare_exchange_n(&pool.states[i], &expected, SLOT_FILLING, false,
                                         __ATOMIC_ACQUIRE, __ATOMIC_RELAXED))
            continue;
        if (i == pool.slot_count / 2)
            swi_mailbox_ring(pool.collector);
        return &pool.slots[i];
    }
    return NULL;
}

/* From glibc 2.35. NOLINTNEXTLINE(readability-identifier-naming) */
extern const unsigned __rseq_size __attribute__((weak));

/* Only where that takes no system call, which the host's seccomp filter might kill for. */
static int current_cpu(void)
{
    return SWI_VDSO_HAS_GETCPU || (&__rseq_size && __rseq_size) ? sched_getcpu() : -1;
}

static void take_sample(struct swi_timer *timer, int tid, uint32_t periods, const void *ucontext)
{
    struct slot *slot = claim_slot();
    if (!slot) {
        __atomic_fetch_add(&timer->lost, periods, __ATOMIC_RELAXED);
        return;
    }
    struct swi_snapshot *snapshot = &slot->sample.snapshot;
    swi_regs_from_ucontext(&snapshot->regs, ucontext);
    uint64_t sp = snapshot->regs.value[SWI_REG_SP];
    size_t size = swi_bytes_to_top(sp, __atomic_load_n(&timer->stack_top, __ATOMIC_RELAXED),
                                   SLOT_STACK_BYTES - SWI_RED_ZONE_BYTES, FIRST_COPY_BYTES);
    snapshot->stack = slot->stack;
    snapshot->stack_start = sp - SWI_RED_ZONE_BYTES;
    snapshot->stack_size =
        swi_read_own_memory_as(tid, snapshot->stack_start, slot->stack, size + SWI_RED_ZONE_BYTES);
    slot->sample.timer = timer;
    slot->sample.periods = periods;
    slot->sample.cpu = current_cpu();
    slot->sample.time_ns = swi_now();
    swi_script_source_read((size_t)(slot - pool.slots), tid, slot->sample.time_ns, snapshot);
    /* Release: publishes the copy. */
    __atomic_store_n(&pool.states[slot - pool.slots], SLOT_FULL, __ATOMIC_RELEASE);
}

bool swi_timer_sent(const siginfo_t *info)
{
    uintptr_t offset = (uintptr_t)info->si_value.sival_ptr - (uintptr_t)pool.timers;
    return info->si_code == SI_TIMER && offset < sizeof pool.timers;
}

static void handle_signal(int number, siginfo_t *info, void *ucontext)
{
    if (!swi_timer_sent(info)) {
        swi_call_handler(&pool.previous, number, info, ucontext);
        return;
    }
    struct swi_timer *timer = info->si_value.sival_ptr;
    /* Acquire: pairs with the store in swi_timer_start(), after which the pool is there. */
    int tid = __atomic_load_n(&timer->tid, __ATOMIC_ACQUIRE);
    if (tid)
        take_sample(timer, tid, 1 + (uint32_t)SWI_MAX(info->si_overrun, 0), ucontext);
}

static bool install_over(const struct sigaction *current)
{
    struct sigaction ours = {.sa_sigaction = handle_signal, .sa_flags = SA_RESTART};
    if (swi_is_handler(current)) {
        if ((unsigned)current->sa_flags & SA_RESETHAND)
            return false;
        /* The host's own signals must interrupt and mask just what they did. */
        ours.sa_flags = current->sa_flags;
        ours.sa_mask = current->sa_mask;
    } else {
        /* A host handler that jumped out of ours would strand a slot. */
        sigfillset(&ours.sa_mask);
    }
    ours.sa_flags |= SA_SIGINFO | SA_ONSTACK;
    pool.previous = *current;
    pool.installed = sigaction(SWI_TIMER_SIGNAL, &ours, &pool.previous) == 0;
    return pool.installed;
}

static bool is_in_front(void)
{
    return swi_handler_of(SWI_TIMER_SIGNAL) == (uintptr_t)handle_signal;
}

void swi_timers_forbid(void)
{
    __atomic_store_n(&pool.forbidden, true, __ATOMIC_RELAXED);
}

bool swi_timer_signal_is_ours(void)
{
    if (__atomic_load_n(&pool.forbidden, __ATOMIC_RELAXED))
        return false;
    if (is_in_front())
        return true;
    struct sigaction current;
    if (sigaction(SWI_TIMER_SIGNAL, NULL, &current) != 0)
        return false;
    /* A sanitizer puts a handler of its own in the kernel, and shows ours only here. */
    if (current.sa_sigaction == handle_signal)
        return true;
    /* A handler that came after ours may chain to it; going on top again would make a loop. */
    return !(pool.installed && swi_is_handler(&current)) && install_over(&current);
}

static void uninstall(void)
{
    struct sigaction current;
    if (pool.installed && (is_in_front() || (sigaction(SWI_TIMER_SIGNAL, NULL, &current) == 0 &&
                                             current.sa_sigaction == handle_signal))) {
        sigaction(SWI_TIMER_SIGNAL, &pool.previous, NULL);
        pool.installed = false;
    }
}

size_t swi_timer_slot_count(void)
{
    if (!pool.slot_count) {
        size_t count = SWI_MAX(swi_cpu_count(), 4U) * SLOTS_PER_CPU;
        pool.slot_count = SWI_MIN(count, (size_t)SWI_TIMER_SLOTS_MAX);
    }
    return pool.slot_count;
}

static bool make_pool(struct swi_mailbox *collector)
{
    if (!pool.slots) {
        pool.slots =
            swi_map_unforked(swi_timer_slot_count() * sizeof *pool.slots, "stackwatch timer pool");
        pool.collector = collector;
    }
    return pool.slots != NULL;
}

static int create_timer(struct swi_timer *timer, int tid)
{
    timer->id =
        swi_thread_timer_create(swi_thread_clock(tid, SWI_CPU_EXACT), tid, SWI_TIMER_SIGNAL, timer);
    return SWI_MIN(timer->id, 0);
}

/* Goes round, so that a late signal of a stopped timer is unlikely to meet a new owner. */
static struct swi_timer *unused_timer(void)
{
    static size_t next;
    while (pool.timers[next].tid)
        next = (next + 1) % SWI_TIMERS_MAX;
    struct swi_timer *timer = &pool.timers[next];
    next = (next + 1) % SWI_TIMERS_MAX;
    return timer;
}

int swi_timer_start(int tid, uint64_t period_ns, struct swi_mailbox *collector,
                    struct swi_timer **out)
{
    if (pool.running == SWI_TIMERS_MAX)
        return -EAGAIN;
    if (!make_pool(collector))
        return -ENOMEM;
    struct swi_timer *timer = unused_timer();
    int result = create_timer(timer, tid);
    if (result < 0)
        return result;
    pool.running++;
    swi_timer_set_stack_top(timer, 0);
    swi_timer_take_lost(timer);
    __atomic_store_n(&timer->tid, tid, __ATOMIC_RELEASE);
    const struct itimerspec every = {swi_timespec(period_ns), swi_timespec(period_ns)};
    result =
        swi_timer_signal_is_ours() ? (int)swi_sys(SYS_timer_settime, timer->id, 0, &every) : -EBUSY;
    if (result < 0)
        swi_timer_stop(timer, NULL, NULL);
    else
        *out = timer;
    return result;
}

void swi_timer_stop(struct swi_timer *timer, const struct swi_tasks *tasks,
                    const struct swi_task *task)
{
    swi_sys(SYS_timer_delete, timer->id);
    /* Some kernels deliver the signal of a deleted timer. Going back to the default action discards
     * it; going back to the host's handler would hand it over. */
    struct swi_proc_status status;
    if (task && swi_is_handler(&pool.previous) && swi_task_kept_status(tasks, task, &status) == 0)
        pool.has_stray |= (status.pending_signals & swi_signal_bit(SWI_TIMER_SIGNAL)) != 0;
    __atomic_store_n(&timer->tid, 0, __ATOMIC_RELAXED);
    /* Putting the default action back would discard a signal that waits for the host. */
    if (--pool.running == 0 && !pool.has_stray &&
        !(swi_pending_signals() & swi_signal_bit(SWI_TIMER_SIGNAL)))
        uninstall();
}

void swi_timer_set_stack_top(struct swi_timer *timer, uint64_t top)
{
    __atomic_store_n(&timer->stack_top, top, __ATOMIC_RELAXED);
}

uint32_t swi_timer_take_lost(struct swi_timer *timer)
{
    return __atomic_exchange_n(&timer->lost, 0, __ATOMIC_RELAXED);
}

static int by_time(const void *a, const void *b, void *context)
{
    (void)context;
    return SWI_ORDER((*(struct swi_timer_sample *const *)a)->time_ns,
                     (*(struct swi_timer_sample *const *)b)->time_ns);
}

size_t swi_timer_gather(struct swi_timer_sample *samples[SWI_TIMER_SLOTS_MAX])
{
    size_t count = 0;
    for (size_t i = 0; pool.slots && i < pool.slot_count; i++)
        if (__atomic_load_n(&pool.states[i], __ATOMIC_ACQUIRE) == SLOT_FULL)
            samples[count++] = &pool.slots[i].sample;
    swi_sort(samples, count, sizeof(void *), by_time, NULL);
    return count;
}

void swi_timer_release(struct swi_timer_sample *sample)
{
    __atomic_store_n(&pool.states[(struct slot *)sample - pool.slots], SLOT_FREE, __ATOMIC_RELEASE);
}

void swi_timers_reset_after_fork(void)
{
    uninstall();
    swi_script_source_reset_after_fork();
    pool.has_stray = false;
    if (!pool.slots)
        return;
    memset(pool.timers, 0, sizeof pool.timers);
    memset(pool.states, 0, sizeof pool.states);
    pool.running = 0;
    pool.slots = NULL;
}
