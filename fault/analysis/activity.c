/* Words for each kind of wait. */
#include "fault/analysis/activity.h"

#include "fault/analysis/process_waits.h"
#include "fault/analysis/program_frames.h"
#include "fault/analysis/wait_kinds.h"
#include "report/text/short_name.h"
#include "report/text/text.h"
#include "report/text/words.h"
#include "report/tree.h"

static const struct {
    const char *name;
    const char *resource; /* what is waited for, before its address; NULL if it is a thread */
    const char *relation; /* what leads to the holder */
    const char *unplaced; /* what is waited for, where its address is unknown */
} kinds[SWI_WAIT_KINDS] = {
    [SWI_WAIT_MUTEX] = {"mutex", "mutex", ", held by ", "a mutex"},
    [SWI_WAIT_RWLOCK] = {"rwlock", "rwlock", ", held by ", "an rwlock"},
    [SWI_WAIT_JOIN] = {"join", NULL, "waiting to join ", "a thread to end"},
    [SWI_WAIT_CONDITION] = {"condition variable", "condition variable", "", "a condition variable"},
    [SWI_WAIT_SEMAPHORE] = {"semaphore", "semaphore", "", "a semaphore"},
    [SWI_WAIT_BARRIER] = {"barrier", "barrier", "", "a barrier"},
    [SWI_WAIT_FUTURE] = {"future", "future", "", "a future"},
    [SWI_WAIT_CHANNEL] = {"channel", "channel", "", "a channel or queue"},
    [SWI_WAIT_ONCE] = {"initialization", "the initialization behind", "", "an initialization"},
    [SWI_WAIT_STREAM] = {"stdio lock", "stdio lock", ", held by ", "a stdio lock"},
    [SWI_WAIT_LIBC_LOCK] = {"libc lock", "libc's internal lock", "", "a lock inside libc"},
    [SWI_WAIT_SPIN_LOCK] = {"spin lock", "spin lock", "", "a spin lock"},
    [SWI_WAIT_SPIN_LOOP] = {"spin loop", "spin loop", "", "a spin lock or a flag"},
    [SWI_WAIT_GIL] = {"GIL", "the GIL", ", held by ", "the GIL"},
    [SWI_WAIT_PYTHON_LOCK] = {"threading.Lock", "threading.Lock", "", "a threading.Lock"},
    [SWI_WAIT_PYTHON_RLOCK] = {"threading.RLock", "threading.RLock", ", held by ",
                               "a threading.RLock"},
    [SWI_WAIT_PIPE] = {.name = "pipe"},
    [SWI_WAIT_SOCKET] = {.name = "socket"},
    [SWI_WAIT_FILE_LOCK] = {.name = "file lock"},
    [SWI_WAIT_CHILD] = {.name = "child"},
    [SWI_WAIT_FIFO_OPEN] = {.name = "FIFO"},
};

const char *swi_wait_name(const struct swi_profile *profile, const struct swi_wait *wait)
{
    return wait->kind      ? kinds[wait->kind].name
           : wait->syscall ? swi_profile_string(profile, wait->syscall)
                           : "blocked";
}

const char *swi_absence_words(enum swi_absence absence)
{
    static const char *const absences[SWI_ABSENCES] = {
        [SWI_ABSENCE_UNKNOWN] = "could not be looked at",
        [SWI_ABSENCE_EXITED] = "has exited",
        [SWI_ABSENCE_ELSEWHERE] = "is in another process or has exited",
        [SWI_ABSENCE_FORKED] = "is in another process: the lock was held at a fork",
        [SWI_ABSENCE_CALLBACK] = "runs the program's stackwatch callback",
        [SWI_ABSENCE_NAMESPACE] = "may be in another pid namespace",
        [SWI_ABSENCE_LIMIT] = "was not looked at, for lack of time or room",
    };
    return absences[absence];
}

void swi_put_thread(struct swi_writer *out, const struct swi_analysis *analysis,
                    const struct swi_thread_state *thread)
{
    const char *name = swi_analysis_string(analysis, thread->name);
    if (thread->pid == analysis->record->pid)
        swi_print(out, "%s (tid %d)", name, thread->tid);
    else if (thread->tid == thread->pid)
        swi_print(out, "%s (pid %d)", name, thread->pid);
    else
        swi_print(out, "%s (tid %d of pid %d)", name, thread->tid, thread->pid);
}

void swi_put_place(struct swi_writer *out, const struct swi_profile *profile, const char *lead,
                   uint32_t stack)
{
    if (!stack || swi_stack_is_mark(profile, stack))
        return;
    swi_put_string(out, lead);
    swi_put_short_label(out, profile, profile->stacks.at[swi_programs_part(profile, stack)].frame);
}

static void put_descriptor(struct swi_writer *out, const struct swi_profile *profile,
                           const struct swi_descriptor *descriptor)
{
    if (!descriptor->target) {
        swi_print(out, "fd %d", descriptor->fd);
        return;
    }
    swi_print(out, "%s", swi_profile_string(profile, descriptor->target));
    if (descriptor->protocol)
        swi_print(out, " %s", swi_profile_string(profile, descriptor->protocol));
    if (descriptor->local)
        swi_print(out, " %s", swi_profile_string(profile, descriptor->local));
    if (descriptor->remote)
        swi_print(out, " to %s", swi_profile_string(profile, descriptor->remote));
    swi_print(out, " (fd %d)", descriptor->fd);
}

/* "pipe:[4711] (fd 3), /dev/tty (fd 4) and 2 more" */
static void put_descriptors(struct swi_writer *out, const struct swi_profile *profile,
                            const struct swi_wait *wait)
{
    const char *separator = "";
    for (SWI_EACH_ROW(descriptor, &profile->faults.descriptors, wait->descriptors)) {
        swi_put_string(out, separator);
        put_descriptor(out, profile, descriptor);
        separator = ", ";
    }
    if (wait->descriptors.count && wait->descriptors_left_out)
        swi_print(out, " and %u more", wait->descriptors_left_out);
}

static void put_holder(struct swi_writer *out, const struct swi_analysis *analysis,
                       const struct swi_thread_state *waiter, const struct swi_holder *holder)
{
    const struct swi_thread_state *thread =
        swi_wait_graph_find(&analysis->graph, holder->pid, holder->tid);
    if (!holder->certain)
        swi_put_string(out, "perhaps ");
    if (thread == waiter)
        swi_put_string(out, "itself");
    else if (thread)
        swi_put_thread(out, analysis, thread);
    else
        swi_print(out, "thread %d, which %s", holder->tid, swi_absence_words(holder->absence));
}

/* "in read() on /mnt/a (fd 3), in disk sleep in the kernel's folio_wait_bit" */
static void put_call(struct swi_writer *out, const struct swi_profile *profile,
                     const struct swi_wait *wait)
{
    if (wait->syscall)
        swi_print(out, "in %s()", swi_profile_string(profile, wait->syscall));
    if (wait->name || wait->descriptors.count)
        swi_print(out, " on %s", swi_profile_string(profile, wait->name));
    put_descriptors(out, profile, wait);
    if (wait->disk_sleep)
        swi_put_string(out, wait->syscall ? ", in disk sleep" : "in disk sleep");
    if (wait->channel || !wait->syscall)
        swi_print(out, "%sin the kernel%s%s",
                  wait->disk_sleep ? " "
                  : wait->syscall  ? ", "
                                   : "",
                  wait->channel ? "'s " : "", swi_profile_string(profile, wait->channel));
}

void swi_put_resource(struct swi_writer *out, const struct swi_profile *profile,
                      const struct swi_wait *wait)
{
    const char *resource = wait->kind ? kinds[wait->kind].resource : NULL;
    if (swi_wait_is_on_process(wait) || (!wait->kind && !wait->address)) {
        put_call(out, profile, wait);
        return;
    }
    if (!wait->kind)
        swi_print(out, "in %s()", swi_profile_string(profile, wait->syscall));
    else if (!wait->address || !resource)
        swi_print(out, "%s %s", swi_wait_is_spin(wait) ? "spinning on" : "waiting for",
                  kinds[wait->kind].unplaced);
    else
        swi_print(out, "waiting for %s", resource);
    if (wait->address && (resource || !wait->kind))
        swi_print(out, "%s 0x%lx", wait->kind ? "" : " on", (unsigned long)wait->address);
    if (wait->name)
        swi_print(out, " (%s)", swi_profile_string(profile, wait->name));
}

void swi_put_fellow_waiters(struct swi_writer *out, const struct swi_analysis *analysis,
                            const struct swi_thread_state *waiter)
{
    const size_t shown = 2;
    size_t count = 0;
    for (SWI_EACH_ROW(thread, &analysis->profile->faults.threads, analysis->record->threads)) {
        if (thread == waiter || !waiter->wait.address || thread->pid != waiter->pid ||
            thread->wait.address != waiter->wait.address || count++ >= shown)
            continue;
        swi_put_string(out, count == 1 ? " along with " : ", ");
        swi_put_thread(out, analysis, thread);
    }
    if (count > shown)
        swi_print(out, " and %zu more", count - shown);
}

static void put_known_wait(struct swi_writer *out, const struct swi_analysis *analysis,
                           const struct swi_thread_state *thread)
{
    const struct swi_wait *wait = &thread->wait;
    const char *lead = kinds[wait->kind].relation;
    if (kinds[wait->kind].resource || !wait->holders.count)
        swi_put_resource(out, analysis->profile, wait);
    for (SWI_EACH_ROW(holder, &analysis->profile->faults.holders, wait->holders)) {
        swi_put_string(out, lead);
        put_holder(out, analysis, thread, holder);
        lead = " and ";
    }
    if (wait->readers)
        swi_print(out, "%s%u reader%s", lead, wait->readers, swi_plural(wait->readers));
}

void swi_put_activity(struct swi_writer *out, const struct swi_analysis *analysis,
                      const struct swi_thread_state *thread)
{
    const struct swi_wait *wait = &thread->wait;
    if (!swi_is_blocked(thread) && !wait->kind) {
        swi_put_string(out, thread->state == SWI_STATE_STOPPED ? "stopped by a signal or a debugger"
                                                               : "running");
        swi_put_place(out, analysis->profile, " in ", thread->stack);
    } else if (swi_wait_is_on_process(wait)) {
        put_call(out, analysis->profile, wait);
        swi_put_process_wait(out, analysis, thread);
    } else if (wait->kind) {
        put_known_wait(out, analysis, thread);
    } else {
        swi_put_resource(out, analysis->profile, wait);
    }
}
