/* Tells a stall that is none from its record. */
#include "fault/analysis/false_alarms.h"

#include <string.h>

static bool waits_for_events(const char *call)
{
    return strstr(call, "poll") || strstr(call, "select") || strcmp(call, "io_uring_enter") == 0;
}

static bool is_in(const struct swi_profile *profile, const struct swi_frame *frame,
                  const char *file)
{
    return strstr(swi_profile_string(profile, profile->modules.at[frame->module].path), file);
}

/* Whether the program itself made the call, past the preload library. A wait that libc makes for
 * another of its functions, such as getaddrinfo(), is part of the loop's work. */
static bool is_direct_call(const struct swi_profile *profile, uint32_t stack)
{
    const char *libc_entry = "syscall";
    for (; stack; stack = profile->stacks.at[stack].caller) {
        const struct swi_frame *frame = &profile->frames.at[profile->stacks.at[stack].frame];
        if (is_in(profile, frame, "/libstackwatch-preload"))
            return false;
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
    for (SWI_EACH_ROW(share, &analysis->profile->faults.shares, analysis->record->shares))
        if (is_unseen_wait(analysis->profile, share->syscall, share->stack))
            return true;
    return false;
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
