/* Words for pipes, sockets, file locks, children and FIFOs. */
#include "fault/analysis/process_waits.h"

#include "fault/analysis/activity.h"
#include "report/text/words.h"

enum { OTHER_HOLDERS_SHOWN = 2 };

struct phrase {
    const char *name;
    const char *words;
};

static const struct phrase denials[SWI_DENIALS] = {
    {"", ""},
    [SWI_DENIAL_OTHER_USER] = {"other user", "it belongs to another user"},
    [SWI_DENIAL_NOT_DUMPABLE] = {"not dumpable", "it is not dumpable, or has rights that we lack"},
    [SWI_DENIAL_YAMA] = {"yama", "Yama forbids it (kernel.yama.ptrace_scope)"},
    [SWI_DENIAL_POLICY] = {"policy", "a security policy denies the permission to ptrace it"},
    [SWI_DENIAL_MAP_LOCKED] = {"memory map locked", "its memory map is locked in the kernel"},
    [SWI_DENIAL_32_BIT] = {"32-bit", "it runs a 32-bit program"},
};

static const struct phrase searches[SWI_SEARCHES] = {
    {"", ""},
    [SWI_SEARCH_OWN_ONLY] = {"own process", "its other end was found in this process alone"},
    [SWI_SEARCH_HIDDEN] = {"hidden", "its holder is not visible: it is another user's process, is "
                                     "not dumpable, or is outside this pid namespace"},
    [SWI_SEARCH_TIMED_OUT] = {"cut short", "the search for its holder ran out of time"},
    [SWI_SEARCH_NO_DIAG] = {"no sock_diag", "its peer is unknown, because sock_diag is denied or "
                                            "the socket is in another network namespace"},
    [SWI_SEARCH_FOREIGN_PROC] = {"foreign proc", "no other process was searched, because /proc "
                                                 "belongs to another pid namespace"},
};

const char *swi_denial_name(enum swi_denial denial)
{
    return denials[denial].name;
}

const char *swi_search_name(enum swi_search search)
{
    return searches[search].name;
}

const char *swi_file_lock_name(enum swi_file_lock_type type)
{
    static const char *const names[SWI_FILE_LOCK_TYPES] = {"flock", "POSIX", "OFD"};
    return names[type];
}

static bool has_sibling(const struct swi_analysis *analysis, const struct swi_thread_state *thread)
{
    const struct swi_thread_state *first = analysis->graph.threads;
    return (thread > first && thread[-1].pid == thread->pid) ||
           (thread + 1 < first + analysis->graph.count && thread[1].pid == thread->pid);
}

static void put_process(struct swi_writer *out, const struct swi_analysis *analysis,
                        const struct swi_thread_state *waiter, const struct swi_holder *holder)
{
    if (holder->pid == waiter->pid)
        swi_put_string(out, "its own process");
    else
        swi_print(out, "%s (pid %d)", swi_analysis_string(analysis, holder->name), holder->pid);
}

static void put_first_holder(struct swi_writer *out, const struct swi_analysis *analysis,
                             const struct swi_thread_state *waiter, const struct swi_holder *holder)
{
    const struct swi_thread_state *thread =
        swi_wait_graph_find(&analysis->graph, holder->pid, holder->tid);
    put_process(out, analysis, waiter, holder);
    if (thread == waiter)
        swi_put_string(out, " through another descriptor");
    else if (!thread)
        swi_print(out, ", which %s", swi_absence_words(holder->absence));
}

/* The first holder comes last, so that what it does can follow. */
static void put_holders(struct swi_writer *out, const struct swi_analysis *analysis,
                        const struct swi_thread_state *waiter)
{
    const struct swi_wait *wait = &waiter->wait;
    const struct swi_holder *holders = &analysis->profile->faults.holders.at[wait->holders.first];
    const char *conjunction = wait->kind == SWI_WAIT_FILE_LOCK ? " and " : " or ";
    size_t others = wait->holders.count - 1;
    if (others > OTHER_HOLDERS_SHOWN)
        swi_put_string(out, "several processes, among them ");
    for (size_t i = 1; others <= OTHER_HOLDERS_SHOWN && i <= others; i++) {
        put_process(out, analysis, waiter, &holders[i]);
        swi_put_string(out, i == others ? conjunction : ", ");
    }
    put_first_holder(out, analysis, waiter, holders);
}

/* ", with 120 bytes unread by its peer and 80 unsent" */
static void put_queues(struct swi_writer *out, const struct swi_wait *wait)
{
    if (wait->unread)
        swi_print(out, ", with %lu byte%s unread at the other end", (unsigned long)wait->unread,
                  swi_plural(wait->unread));
    if (wait->unsent)
        swi_print(out, "%s %lu byte%s unsent", wait->unread ? " and" : ", with",
                  (unsigned long)wait->unsent, swi_plural(wait->unsent));
}

static void put_pipe(struct swi_writer *out, const struct swi_wait *wait, const char *doubt)
{
    if (!wait->holders.count && !wait->writes)
        return;
    swi_print(out, ", %swaiting for the %s pipe", doubt,
              wait->writes ? "reader of the full" : "writer of the empty");
    if (wait->unread)
        swi_print(out, " (%lu bytes)", (unsigned long)wait->unread);
    swi_put_string(out, wait->holders.count ? ", " : "");
}

static void put_socket(struct swi_writer *out, const struct swi_wait *wait, const char *doubt)
{
    put_queues(out, wait);
    if (wait->unaccepted)
        swi_print(out, ", %swaiting to be accepted%s", doubt, wait->holders.count ? " by " : "");
    else if (wait->holders.count)
        swi_print(out, ", %swaiting for %s ", doubt,
                  wait->writes ? "the reader of the full socket," : "data from");
}

void swi_put_process_wait(struct swi_writer *out, const struct swi_analysis *analysis,
                          const struct swi_thread_state *thread)
{
    const struct swi_wait *wait = &thread->wait;
    bool has_holder = wait->holders.count != 0;
    const char *doubt =
        has_holder && !analysis->profile->faults.holders.at[wait->holders.first].certain
            ? "perhaps "
            : "";
    if (wait->kind == SWI_WAIT_PIPE)
        put_pipe(out, wait, doubt);
    else if (wait->kind == SWI_WAIT_SOCKET)
        put_socket(out, wait, doubt);
    else if (wait->kind == SWI_WAIT_FIFO_OPEN)
        swi_print(out, ", waiting for a %s to open that FIFO", wait->writes ? "reader" : "writer");
    else if (wait->kind == SWI_WAIT_FILE_LOCK)
        swi_print(out, ", waiting for %s file lock (%s)%s%s%s",
                  wait->writes ? "an exclusive" : "a shared", swi_file_lock_name(wait->lock_type),
                  has_holder ? ", " : "", doubt, has_holder ? "held by " : "");
    else if (has_holder)
        swi_print(out, ", %swaiting for %s", doubt,
                  wait->descriptors.count                         ? "the exit of "
                  : wait->holders.count > OTHER_HOLDERS_SHOWN + 1 ? "its children: "
                                                                  : "its child ");
    if (has_holder)
        put_holders(out, analysis, thread);
}

void swi_put_link(struct swi_writer *out, const struct swi_analysis *analysis,
                  const struct swi_thread_state *waiter, const struct swi_thread_state *next)
{
    const struct swi_holder *first =
        &analysis->profile->faults.holders.at[waiter->wait.holders.first];
    if (waiter->wait.holders.count > 1 && !first->any_thread) {
        swi_put_string(out, "; ");
        swi_put_thread(out, analysis, next);
        swi_put_string(out, " is ");
    } else if (!first->any_thread || !has_sibling(analysis, next)) {
        swi_put_string(out, ", which is ");
    } else if (next->tid == next->pid) {
        swi_put_string(out, ", whose main thread is ");
    } else {
        swi_print(out, ", whose thread %s (tid %d) is ", swi_analysis_string(analysis, next->name),
                  next->tid);
    }
}

static bool involves_processes(const struct swi_analysis *analysis)
{
    for (size_t i = 0; i < analysis->chain.count; i++) {
        const struct swi_thread_state *thread = analysis->chain.at[i];
        if (swi_wait_is_on_process(&thread->wait) || thread->pid != analysis->record->pid)
            return true;
    }
    return false;
}

void swi_put_search(struct swi_writer *out, const struct swi_analysis *analysis,
                    const struct swi_thread_state *thread)
{
    if (thread->denial)
        swi_print(out, "; no more of process %d can be read: %s", thread->pid,
                  denials[thread->denial].words);
    else if (thread->wait.search && !thread->wait.holders.count)
        swi_print(out, "; %s", searches[thread->wait.search].words);
    else if (thread->pid != analysis->record->pid && thread->state == SWI_STATE_CPU &&
             !thread->stack)
        swi_print(out, "; `stackwatch inspect %d` can take its stack", thread->pid);
}

void swi_put_chain_end(struct swi_writer *out, const struct swi_analysis *analysis)
{
    if (!analysis->chain.count)
        return;
    const struct swi_thread_state *last = analysis->chain.at[analysis->chain.count - 1];
    const struct swi_wait *wait = &last->wait;
    /* The subject's own wait has a timeout, say, but that of its holder has none. */
    if (!analysis->cycle && swi_wait_graph_cycle(&analysis->graph, last) &&
        involves_processes(analysis))
        swi_put_string(out, "; the chain ends in a deadlock");
    if (wait->holders.count && last->stack && involves_processes(analysis))
        swi_put_place(out, analysis->profile, "; the last of these waits is in ", last->stack);
    /* Threads often talk to each other through a pipe or a socket. */
    if (wait->search != SWI_SEARCH_OWN_ONLY || !has_sibling(analysis, last))
        swi_put_search(out, analysis, last);
}
