/* Finds what took most of a stall. Two samples are of one wait if they agree in the thing waited
 * for and in the stack. Only where no such wait stands out are they taken together more loosely. */
#include "fault/analysis/main_share.h"

#include "base/sort.h"
#include "fault/analysis/main_work.h"
#include "fault/analysis/program_frames.h"
#include "fault/analysis/python.h"
#include "fault/analysis/shares.h"
#include "fault/analysis/signature_frames.h"
#include "fault/analysis/wait_kinds.h"
#include "report/tree.h"

#include <string.h>

enum grouping { BY_OBJECT_AND_STACK, BY_OBJECT, BY_FUNCTION };

/* A blocked share, with its keys. */
struct wait {
    const struct swi_share *share;
    uint64_t object;
    uint64_t function;
    uint64_t callers;
};

struct waits {
    SWI_VEC(struct wait) list;
    enum grouping grouping;
    uint64_t total;
};

static bool is_known(const struct swi_profile *profile, uint32_t stack)
{
    return stack && !swi_stack_is_mark(profile, stack);
}

static uint64_t function_of(const struct swi_profile *profile, uint32_t stack)
{
    return swi_function_key(profile, profile->stacks.at[swi_programs_part(profile, stack)].frame);
}

/* Stacks with one signature are one: further out, they may differ just in where they were cut. */
static uint64_t callers_of(const struct swi_profile *profile, uint32_t stack)
{
    char text[512];
    struct swi_writer out = swi_writer_to_buffer(text, sizeof text);
    swi_put_signature_frames(&out, profile, stack);
    return swi_hash_mix(swi_hash_bytes(text, strlen(text)), function_of(profile, stack));
}

/* Waiters of a condition variable or an rwlock sleep on either of two neighbouring words. */
static uint64_t object_of(const struct swi_profile *profile, const struct swi_share *share)
{
    return swi_is_futex(profile, share->syscall) ? share->object & ~UINT64_C(7) : share->object;
}

static bool list_waits(struct waits *waits, const struct swi_profile *profile,
                       struct swi_rows shares)
{
    for (SWI_EACH_ROW(share, &profile->faults.shares, shares)) {
        if (!share->stack || share->state == SWI_STATE_STOPPED)
            continue;
        waits->total += share->count;
        if (share->state != SWI_STATE_BLOCKED)
            continue;
        struct wait *wait = swi_vec_push(&waits->list);
        if (!wait)
            return false;
        *wait = (struct wait){share, object_of(profile, share), function_of(profile, share->stack),
                              callers_of(profile, share->stack)};
    }
    return true;
}

static int by_group(const struct wait *a, const struct wait *b, enum grouping grouping)
{
    if (a->share->syscall != b->share->syscall)
        return SWI_ORDER(a->share->syscall, b->share->syscall);
    if (grouping == BY_FUNCTION)
        return SWI_ORDER(a->function, b->function);
    if (a->object != b->object || (grouping == BY_OBJECT && a->object))
        return SWI_ORDER(a->object, b->object);
    return SWI_ORDER(a->callers, b->callers);
}

static int by_group_and_weight(const void *left, const void *right, void *context)
{
    const struct wait *a = left;
    const struct wait *b = right;
    int order = by_group(a, b, ((const struct waits *)context)->grouping);
    return order                                ? order
           : a->share->count != b->share->count ? SWI_ORDER(b->share->count, a->share->count)
                                                : SWI_ORDER(a->share, b->share);
}

/* Sums the group that starts at `heaviest`, and returns its end. */
static const struct wait *sum_group(struct swi_activity *sum, const struct waits *waits,
                                    const struct wait *heaviest)
{
    const struct swi_share *share = heaviest->share;
    const struct wait *wait = heaviest;
    *sum = (struct swi_activity){.stack = share->stack, .is_wait = true, .syscall = share->syscall};
    for (; wait < waits->list.at + waits->list.count && !by_group(heaviest, wait, waits->grouping);
         wait++) {
        sum->count += wait->share->count;
        sum->many_objects |= wait->object != heaviest->object;
        sum->many_places |= wait->function != heaviest->function;
    }
    sum->object = sum->many_objects ? 0 : share->object;
    sum->name = sum->many_objects ? 0 : share->name;
    return wait;
}

static void rank(struct swi_main_share *best, const struct swi_activity *activity)
{
    if (activity->count > best->first.count) {
        best->second = best->first;
        best->first = *activity;
    } else if (activity->count > best->second.count) {
        best->second = *activity;
    }
}

static struct swi_main_share two_largest(struct waits *waits, enum grouping grouping,
                                         const struct swi_activity *work)
{
    struct swi_main_share best = {waits->total, .first = *work};
    waits->grouping = grouping;
    swi_sort(waits->list.at, waits->list.count, sizeof *waits->list.at, by_group_and_weight, waits);
    for (size_t at = 0; at < waits->list.count;) {
        struct swi_activity sum;
        at = (size_t)(sum_group(&sum, waits, &waits->list.at[at]) - waits->list.at);
        rank(&best, &sum);
    }
    if (best.first.count * 2 > best.total)
        best.second = (struct swi_activity){0};
    return best;
}

/* A wrapper such as sleep_ms() makes the waits of all its callers read the same. */
static void compare_callers(const struct swi_profile *profile, const struct waits *waits,
                            struct swi_activity *activity)
{
    if (!activity->is_wait)
        return;
    uint64_t function = function_of(profile, activity->stack);
    uint64_t callers = callers_of(profile, activity->stack);
    uint64_t others = 0;
    for (size_t i = 0; i < waits->list.count; i++) {
        const struct wait *wait = &waits->list.at[i];
        if (wait->share->syscall == activity->syscall && wait->function == function &&
            wait->callers != callers)
            others += wait->share->count;
    }
    activity->by_callers = others * 20 >= waits->total;
}

static struct swi_main_share choose(const struct swi_profile *profile, struct waits *waits,
                                    const struct swi_activity *work)
{
    struct swi_main_share exact = two_largest(waits, BY_OBJECT_AND_STACK, work);
    compare_callers(profile, waits, &exact.first);
    compare_callers(profile, waits, &exact.second);
    if (!exact.second.count)
        return exact;
    struct swi_main_share by_object = two_largest(waits, BY_OBJECT, work);
    if (!by_object.second.count)
        return by_object;
    if ((exact.first.count + exact.second.count) * 2 > exact.total)
        return exact;
    return two_largest(waits, BY_FUNCTION, work);
}

struct swi_main_share swi_find_main_share(const struct swi_profile *profile,
                                          const struct swi_fault_record *record)
{
    struct waits waits = {0};
    struct swi_main_share share = {0};
    if (list_waits(&waits, profile, record->shares) && waits.total) {
        struct swi_activity work = swi_find_main_work(profile, record->shares, waits.total);
        share = choose(profile, &waits, &work);
    }
    swi_vec_deinit(&waits.list);
    return share;
}

/* True also where either is unknown. The futex lies within the lock, at most this far in. */
static bool has_object(const struct swi_profile *profile, const struct swi_wait *wait,
                       const struct swi_activity *activity)
{
    uint64_t reach = wait->kind == SWI_WAIT_CONDITION ? 48 : wait->kind == SWI_WAIT_RWLOCK ? 16 : 8;
    if (!activity->object)
        return !activity->many_objects;
    if (swi_is_python_lock(wait)) /* its futex lies elsewhere */
        return true;
    if (swi_is_futex(profile, activity->syscall))
        return !wait->address || activity->object - wait->address < reach;
    for (SWI_EACH_ROW(descriptor, &profile->faults.descriptors, wait->descriptors))
        if ((uint64_t)descriptor->fd + 1 == activity->object)
            return true;
    return !wait->descriptors.count || wait->descriptors_left_out;
}

bool swi_is_in_activity(const struct swi_profile *profile, const struct swi_thread_state *thread,
                        const struct swi_activity *activity)
{
    if (thread->state != SWI_STATE_BLOCKED || !activity->is_wait ||
        thread->wait.syscall != activity->syscall || !has_object(profile, &thread->wait, activity))
        return false;
    /* There is one GIL, wherever a thread waits for it. */
    if (thread->wait.kind == SWI_WAIT_GIL &&
        swi_wait_of_activity(profile, activity).kind == SWI_WAIT_GIL)
        return true;
    if (activity->many_places)
        return thread->wait.holders.count != 0;
    if (!is_known(profile, thread->stack) || !is_known(profile, activity->stack))
        return true;
    return activity->by_callers
               ? callers_of(profile, thread->stack) == callers_of(profile, activity->stack)
               : function_of(profile, thread->stack) == function_of(profile, activity->stack);
}

struct swi_wait swi_wait_of_activity(const struct swi_profile *profile,
                                     const struct swi_activity *activity)
{
    struct swi_wait wait = {.syscall = activity->syscall, .name = activity->name};
    wait.address = swi_is_futex(profile, activity->syscall) ? activity->object : 0;
    swi_classify_wait(profile, activity->stack, &wait);
    return wait;
}
