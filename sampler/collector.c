/* The collector's round, and what all samplers share. */
#include "sampler/collector.h"

#include "base/clock.h"
#include "base/map.h"
#include "base/sys.h"
#include "process/seccomp_probe.h"
#include "sampler/blocked.h"
#include "sampler/policy.h"
#include "sampler/sampler.h"
#include "unwind/cfi/rule.h"

#define CHORES_INTERVAL (250 * SWI_MS)

/* A shorter one may be a hypervisor that took only our CPU away, so no sample shows it. */
#define SHORTEST_STOP_SHOWN (200 * SWI_MS)

enum { SCRATCH_BYTES = SWI_STACK_COPY_MAX + (SWI_DEPTH_MAX + 1) * sizeof(struct swi_raw_frame) };

static bool memory_is_hidden(void)
{
    return swi_probe_found_filter() && !swi_can_peek();
}

int swi_collector_init(struct swi_collector *collector, struct swi_mailbox *mailbox, bool own_fds,
                       enum swi_interpreter_kind interpreter, struct swi_error *error)
{
    *collector = (struct swi_collector){.mailbox = mailbox, .self = {0, 0, -1, -1, -1, -1}};
    int result = swi_tasks_init(&collector->tasks, &swi_own_process, own_fds, error);
    if (result == 0)
        result = swi_modules_create(0, &collector->modules, error);
    if (result < 0)
        return result;
    if (own_fds)
        swi_modules_keep_open(collector->modules);
    collector->copy = swi_map_unforked(SCRATCH_BYTES, "stackwatch scratch");
    if (!collector->copy || swi_unwinder_create(interpreter, &collector->unwinder) < 0)
        return swi_fail(error, -ENOMEM, "cannot map memory for the unwinder; check ulimit -v");
    collector->frames = (void *)((char *)collector->copy + SWI_STACK_COPY_MAX);
    collector->interpreter = interpreter;
    collector->memory_hidden = memory_is_hidden();
    collector->self.proc_tid = collector->tasks.creator;
    collector->wake_ns = swi_now();
    collector->next_chores_ns = collector->wake_ns + CHORES_INTERVAL;
    return 0;
}

void swi_collector_deinit(struct swi_collector *collector)
{
    if (collector->unwinder)
        swi_unwinder_destroy(collector->unwinder);
    if (collector->modules)
        swi_modules_destroy(collector->modules);
    swi_unmap(collector->copy, SCRATCH_BYTES);
    swi_task_deinit(&collector->self, &collector->tasks);
    swi_tasks_deinit(&collector->tasks);
}

static size_t read_nothing(void *context, uint64_t address, void *buffer, size_t size)
{
    (void)context, (void)address, (void)buffer, (void)size;
    return 0;
}

void swi_collector_start_libunwind(void *collector)
{
    const struct swi_memory nothing = {read_nothing, NULL};
    const struct swi_fde fde = {.address = 4096, .code = {4096, 8192}};
    struct swi_rule rule;
    if (((struct swi_collector *)collector)->interpreter == SWI_INTERPRETER_LIBUNWIND)
        swi_libunwind_rule(&nothing, &fde, fde.code.start, &rule);
}

/* Which calls libunwind makes depends on its version, so they cannot be tried first. */
static void leave_libunwind(struct swi_collector *collector)
{
    struct swi_unwinder *builtin;
    if (collector->interpreter != SWI_INTERPRETER_LIBUNWIND ||
        swi_unwinder_create(SWI_INTERPRETER_BUILTIN, &builtin) < 0)
        return;
    swi_unwinder_destroy(collector->unwinder);
    collector->unwinder = builtin;
    collector->interpreter = SWI_INTERPRETER_BUILTIN;
}

const struct swi_code_view *swi_collector_code(struct swi_collector *collector)
{
    if (!collector->modules_checked && swi_modules_begin_batch(collector->modules, swi_now()))
        swi_unwinder_flush(collector->unwinder);
    collector->modules_checked = true;
    return swi_modules_view(collector->modules);
}

/* Returns the time up to which the stops are now known. */
static uint64_t check_for_stop(struct swi_collector *collector, uint64_t slept_until_ns)
{
    uint64_t stopped =
        swi_stop_check(&collector->stops, &collector->tasks, &collector->self, slept_until_ns);
    if (stopped >= SHORTEST_STOP_SHOWN)
        collector->paused_ns += stopped;
    return collector->stops.checked_ns;
}

void swi_collector_begin_round(struct swi_collector *collector)
{
    collector->wake_ns = check_for_stop(collector, 0);
    collector->modules_checked = false;
    collector->timer_sample_count = swi_timer_gather(collector->timer_samples);
}

uint64_t swi_collector_take_cpu(struct swi_collector *collector)
{
    if (collector->is_unmetered)
        return 0;
    uint64_t before = collector->cpu_taken_ns;
    swi_clock_read(CLOCK_THREAD_CPUTIME_ID, &collector->cpu_taken_ns);
    return swi_sub_saturating(collector->cpu_taken_ns, before);
}

/* By the wall clock, which costs no system call. */
void swi_collector_exempt(struct swi_collector *collector, uint64_t since_ns)
{
    collector->cpu_taken_ns += swi_now() - since_ns;
}

static void end_round(struct swi_collector *collector)
{
    for (size_t i = 0; i < collector->timer_sample_count; i++)
        if (collector->timer_samples[i])
            swi_timer_release(collector->timer_samples[i]);
    collector->timer_sample_count = 0;
}

static void do_chores(struct swi_collector *collector, uint64_t now)
{
    collector->next_chores_ns = now + CHORES_INTERVAL;
    collector->host_has_ended = swi_tasks_host_has_ended(&collector->tasks);
    if (!collector->samplers)
        return;
    if (collector->tasks.spare_fds) {
        swi_task_keep_open(&collector->self, &collector->tasks);
        swi_task_keep_more(&collector->self, &collector->tasks);
    }
    /* The host may have put all its threads under a filter since. */
    struct swi_proc_status status;
    if (swi_task_kept_status(&collector->tasks, &collector->self, &status) < 0 ||
        !swi_probe_covers(&status))
        swi_probe_calls();
    if (swi_probe_found_filter())
        leave_libunwind(collector);
    collector->memory_hidden = memory_is_hidden();
}

bool swi_host_is_quiet(const struct swi_collector *collector)
{
    const struct swi_sampler *sampler = collector->samplers;
    return sampler && sampler->quiet && !sampler->stopped_ns && !sampler->config.tid_count &&
           sampler->threads.count && sampler->idle.count <= SWI_FEW_IDLE_THREADS;
}

void swi_collector_step(struct swi_collector *collector)
{
    check_for_stop(collector, 0);
    /* A quiet host's rounds are far within any budget, and these calls would be much of their cost.
     */
    bool was_unmetered = collector->is_unmetered;
    collector->is_unmetered = swi_host_is_quiet(collector);
    swi_collector_take_cpu(collector);
    if (!was_unmetered || !collector->is_unmetered)
        swi_stop_before_sleep(&collector->stops);
    swi_mailbox_wait(collector->mailbox, collector->heard, collector->wake_ns);
    check_for_stop(collector, collector->wake_ns);
    uint32_t heard = collector->heard;
    swi_mailbox_run(collector->mailbox, &collector->heard);
    if (collector->heard != heard)
        swi_collector_take_cpu(collector);
    swi_collector_begin_round(collector);
    uint64_t now = collector->wake_ns;
    /* Chores ride on a wake-up that is due anyway, where there is one. What they look for
     * cannot change while no thread of the host runs. */
    bool quiet = swi_host_is_quiet(collector);
    if (now + CHORES_INTERVAL / 4 >= collector->next_chores_ns && !quiet)
        do_chores(collector, now);
    uint64_t wake = quiet ? SWI_NEVER : collector->next_chores_ns + CHORES_INTERVAL / 4;
    for (struct swi_sampler *sampler = collector->samplers; sampler; sampler = sampler->next) {
        uint64_t due = swi_sampler_round(sampler, now);
        wake = SWI_MIN(wake, due);
    }
    end_round(collector);
    if (collector->watcher) {
        uint64_t due = collector->watcher(check_for_stop(collector, 0));
        wake = SWI_MIN(wake, due);
    }
    collector->wake_ns = wake;
}
