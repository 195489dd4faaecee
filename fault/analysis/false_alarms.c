/* Tells a stall that is none from its record. */
#include "fault/analysis/false_alarms.h"

#include <string.h>

#define PRELOAD "/libstackwatch-preload"

/* A handler that blocks lies deeper than this below the function that runs the loop. */
enum { SIBLING_DEPTH_MAX = 4 };

static bool waits_for_events(const char *call)
{
    return strstr(call, "poll") || strstr(call, "select") || strcmp(call, "io_uring_enter") == 0;
}

static bool is_in(const struct swi_profile *profile, const struct swi_frame *frame,
                  const char *file)
{
    return strstr(swi_profile_string(profile, profile->modules.at[frame->module].path), file);
}

/* Whether the program itself made the call, past the preload library or by its syscall(). A wait
 * that libc makes for another of its functions, such as getaddrinfo(), is part of the loop's work.
 */
static bool is_direct_call(const struct swi_profile *profile, uint32_t stack)
{
    const char *libc_entry = "syscall";
    for (; stack; stack = profile->stacks.at[stack].caller) {
        const struct swi_frame *frame = swi_leaf_frame(profile, stack);
        if (is_in(profile, frame, PRELOAD))
            return strcmp(swi_profile_string(profile, frame->name), "syscall") == 0;
        if (!is_in(profile, frame, "/libc.so") && !is_in(profile, frame, "/libc-2.") &&
            !is_in(profile, frame, "/ld-musl"))
            break;
        libc_entry = swi_profile_string(profile, frame->name);
    }
    return strcmp(libc_entry, "syscall") == 0 || waits_for_events(libc_entry);
}

static bool is_unseen_wait(const struct swi_profile *profile, uint32_t syscall, uint32_t stack)
{
    return waits_for_events(swi_profile_string(profile, syscall)) && is_direct_call(profile, stack);
}

bool swi_idles_unseen(const struct swi_analysis *analysis)
{
    const struct swi_thread_state *subject = analysis->subject;
    if (subject && !analysis->record->late_ns &&
        is_unseen_wait(analysis->profile, subject->wait.syscall, subject->stack))
        return true;
    /* A wait that ended just before the stall may have samples that reach into it. */
    const struct swi_fault_record *record = analysis->record;
    const struct swi_filter window = {.tid = record->tid,
                                      .from_ns = record->at_ns - record->window_ns * 2 / 3,
                                      .to_ns = record->at_ns};
    struct swi_sample sample;
    for (size_t i = 0; i < analysis->profile->samples.count; i++)
        if (swi_filter_sample(analysis->profile, &window, i, &sample) &&
            is_unseen_wait(analysis->profile, sample.syscall, sample.stack))
            return true;
    return false;
}

/* The stack of the function that called the preload library's poll() or its kin; else 0. */
static uint32_t waiter_of(const struct swi_profile *profile, uint32_t syscall, uint32_t stack)
{
    if (!waits_for_events(swi_profile_string(profile, syscall)))
        return 0;
    while (stack && !is_in(profile, swi_leaf_frame(profile, stack), PRELOAD))
        stack = profile->stacks.at[stack].caller;
    return profile->stacks.at[stack].caller;
}

/* Of the thread's other waits for events, the outermost is the loop's. */
static uint32_t find_loop(const struct swi_analysis *analysis, uint32_t present)
{
    const struct swi_profile *profile = analysis->profile;
    uint32_t loop = 0;
    for (size_t i = 0; i < profile->samples.count; i++) {
        const struct swi_sample *sample = &profile->samples.at[i];
        uint32_t waiter = sample->thread == analysis->subject->thread
                              ? waiter_of(profile, sample->syscall, sample->stack)
                              : 0;
        if (waiter && waiter != present &&
            (!loop || profile->stacks.at[waiter].depth < profile->stacks.at[loop].depth))
            loop = waiter;
    }
    return loop;
}

/* The part of `b` that ends in the innermost call of a function which `a` is in too; or 0. */
static uint32_t common_call(const struct swi_profile *profile, uint32_t a, uint32_t b)
{
    const struct swi_stack *stacks = profile->stacks.at;
    while (a && b && stacks[a].caller != stacks[b].caller)
        if (stacks[a].depth > stacks[b].depth)
            a = stacks[a].caller;
        else
            b = stacks[b].caller;
    return swi_leaf_frame(profile, a)->function == swi_leaf_frame(profile, b)->function
               ? b
               : stacks[b].caller;
}

bool swi_is_in_next_loop(const struct swi_analysis *analysis)
{
    const struct swi_profile *profile = analysis->profile;
    const struct swi_thread_state *subject = analysis->subject;
    uint32_t present = subject && !analysis->record->late_ns
                           ? waiter_of(profile, subject->wait.syscall, subject->stack)
                           : 0;
    uint32_t loop = present ? find_loop(analysis, present) : 0;
    uint32_t common = loop ? common_call(profile, loop, present) : 0;
    uint32_t depth = profile->stacks.at[common].depth;
    return common && depth < profile->stacks.at[loop].depth &&
           profile->stacks.at[present].depth <= depth + SIBLING_DEPTH_MAX &&
           swi_leaf_frame(profile, common)->module == swi_leaf_frame(profile, present)->module;
}

/* A listener, or a datagram socket that takes all comers. A Unix socket shows no peer either way.
 */
static bool has_no_peer(const struct swi_profile *profile, const struct swi_descriptor *descriptor)
{
    return descriptor->protocol && !descriptor->remote &&
           strcmp(swi_profile_string(profile, descriptor->protocol), "unix") != 0;
}

bool swi_waits_for_clients(const struct swi_profile *profile, const struct swi_wait *wait)
{
    const char *call = swi_profile_string(profile, wait->syscall);
    bool receives = waits_for_events(call) || strstr(call, "recv");
    for (SWI_EACH_ROW(descriptor, &profile->faults.descriptors, wait->descriptors))
        if (receives && has_no_peer(profile, descriptor))
            return true;
    return strstr(call, "accept") || strstr(call, "epoll");
}

bool swi_is_lock_hang(const struct swi_analysis *analysis)
{
    const struct swi_thread_state *subject = analysis->subject;
    if (!subject || (!subject->wait.holders.count && !subject->wait.readers))
        return false;
    /* The threads or processes of some servers take turns to accept, and the idle ones queue for a
     * lock. That cannot be ruled out for a holder in a process that we cannot look at. */
    const struct swi_thread_state *holder = swi_wait_graph_next(&analysis->graph, subject);
    if (!holder || holder->denial)
        return !subject->wait.shared || !subject->wait.holders.count;
    return !swi_waits_for_clients(analysis->profile, &holder->wait);
}
