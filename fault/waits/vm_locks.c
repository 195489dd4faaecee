/* The probe for an interpreter's locks, and the second look that waits for the GIL need. */
#include "fault/waits/vm_locks.h"

#include "base/clock.h"
#include "fault/waits/locks.h"
#include "table/script_frames.h"

#define PATIENCE (30 * SWI_MS)
#define SUBJECT_PATIENCE (150 * SWI_MS)
#define PAUSE (SWI_MS / 2)

static const struct swi_frame *innermost_script_frame(const struct swi_profile *profile,
                                                      uint32_t stack)
{
    while (stack && !swi_frame_is_script(swi_leaf_frame(profile, stack)))
        stack = profile->stacks.at[stack].caller;
    return stack ? swi_leaf_frame(profile, stack) : NULL;
}

static struct swi_vm_wait explain(const struct swi_wait_query *query, struct swi_futex_wait *futex)
{
    if (!query->vm || !swi_as_futex_wait(query->call, futex) || futex->shared)
        return (struct swi_vm_wait){.kind = SWI_WAIT_OTHER};
    const struct swi_frame *frame = innermost_script_frame(query->profile, query->stack);
    const struct swi_vm_futex wait = {futex->address, query->call->sp, query->own_tid,
                                      swi_profile_string(query->profile, frame ? frame->name : 0),
                                      swi_profile_string(query->profile, frame ? frame->file : 0)};
    return query->vm->language->explain_wait(query->vm, swi_query_memory(query), &wait);
}

/* A wait for the GIL counts as timed, and so as part of no deadlock, until it has been settled. */
bool swi_probe_vm_lock(const struct swi_wait_query *query, struct swi_wait *wait)
{
    struct swi_futex_wait futex;
    const struct swi_vm_wait found = explain(query, &futex);
    if (!found.kind)
        return false;
    const struct swi_lock_wait lock = {found.kind, .address = found.address, .owner = found.holder,
                                       .timed = futex.timed || found.kind == SWI_WAIT_GIL};
    return swi_take_lock_wait(query, &lock, wait);
}

/* What the thread waits for now, of the waits that need no stack. False while it runs. */
static bool wait_now(const struct swi_thread_look *look, struct swi_vm_wait *wait)
{
    struct swi_proc_syscall call;
    struct swi_futex_wait futex;
    struct swi_wait_query query = swi_query_of(look, NULL);
    query.call = &call;
    query.stack = 0;
    bool is_known = swi_task_syscall(query.tasks, &look->task, &call) == 0;
    *wait = is_known && !call.running ? explain(&query, &futex) : (struct swi_vm_wait){0};
    return !is_known || !call.running;
}

struct settler {
    struct swi_process_set *set;
    size_t first, end; /* of the process's threads */
    uint64_t deadline_ns;
};

static bool pause_for_retry(const struct settler *settler)
{
    uint64_t now = swi_now();
    if (now < settler->deadline_ns)
        swi_sleep_until(now + PAUSE);
    return now < settler->deadline_ns;
}

/* Returns false if the thread may yet turn out to be a waiter. */
static bool catch_waiter(const struct settler *settler, size_t at)
{
    struct swi_thread_look *look = &settler->set->looks.at[at];
    struct swi_thread_state *thread = swi_set_thread(settler->set, at);
    struct swi_vm_wait wait;
    if (thread->state != SWI_STATE_CPU || thread->stack)
        return true;
    if (!wait_now(look, &wait) || wait.kind != SWI_WAIT_GIL)
        return false;
    swi_snapshot_thread(look, NULL, settler->set->cache, thread);
    return thread->state != SWI_STATE_CPU;
}

/* One thread may rightly be running, as the holder. On a loaded machine a waiter that has woken may
 * need long to get a CPU and sleep again, which is worth waiting for if the record is about it. */
static void catch_waiters(struct settler *settler)
{
    const uint64_t start_ns = swi_now();
    size_t running;
    do {
        running = 0;
        settler->deadline_ns = start_ns + PATIENCE;
        for (size_t at = settler->first; at < settler->end; at++) {
            if (catch_waiter(settler, at))
                continue;
            running++;
            if (swi_set_thread(settler->set, at)->tid == settler->set->record->tid)
                settler->deadline_ns = start_ns + SUBJECT_PATIENCE;
        }
    } while (running > 1 && pause_for_retry(settler));
}

/* The holder's look is of the time in which it holds the GIL only if it has not run since. */
static bool is_stuck_behind(const struct settler *settler, size_t waiter, size_t holder)
{
    const struct swi_thread_look *looks = settler->set->looks.at;
    struct swi_vm_wait wait;
    while (!wait_now(&looks[waiter], &wait) && pause_for_retry(settler))
        continue;
    return wait.kind == SWI_WAIT_GIL &&
           wait.holder == swi_own_tid_of(looks[holder].reader, &looks[holder].task) &&
           !swi_thread_has_moved(&looks[holder]);
}

static void check_holder(const struct settler *settler, size_t waiter)
{
    const struct swi_process_set *set = settler->set;
    struct swi_wait *wait = &swi_set_thread(set, waiter)->wait;
    if (wait->kind != SWI_WAIT_GIL || !wait->holders.count)
        return;
    int tid = set->profile->faults.holders.at[wait->holders.first].tid;
    for (size_t at = settler->first; at < settler->end; at++) {
        const struct swi_thread_look *look = &set->looks.at[at];
        if (swi_set_thread(set, at)->state != SWI_STATE_BLOCKED ||
            swi_own_tid_of(look->reader, &look->task) != tid)
            continue;
        wait->timed = !is_stuck_behind(settler, waiter, at);
        wait->holders.count = !wait->timed;
    }
}

void swi_settle_gil_waits(struct swi_process_set *set, const struct swi_process_entry *process)
{
    struct settler settler = {set, process->first, process->first + process->count, 0};
    /* Threads that were all awake have given no stack to find the interpreter by. */
    for (size_t at = settler.first; at < settler.end; at++)
        if (!swi_set_thread(set, at)->stack)
            swi_vm_search_all_modules(&process->reader->vms, process->reader->modules);
    if (!swi_vm_of(&process->reader->vms))
        return;
    catch_waiters(&settler);
    settler.deadline_ns = swi_now() + PATIENCE;
    for (size_t at = settler.first; at < settler.end; at++)
        check_holder(&settler, at);
}
