/* Reads the "Thread NAME (tid N) is ..." sections, in the words that 0.1.0 had for them. */
#include "tools/logs/text_threads.h"

#include "fault/waits/graph.h"
#include "tools/logs/text_stacks.h"

struct thread_reader {
    struct swi_profile *profile;
    struct swi_fault_record *record;
    struct swi_log_lines lines;
    uint32_t heaviest; /* the stack that "the stack above" stands for */
};

static uint8_t absence_of(struct swi_cursor words)
{
    return swi_take_literal(&words, "has exited")                   ? SWI_ABSENCE_EXITED
           : swi_take_literal(&words, "is in another process or")   ? SWI_ABSENCE_ELSEWHERE
           : swi_take_literal(&words, "is in another process: the") ? SWI_ABSENCE_FORKED
           : swi_take_literal(&words, "runs the program's")         ? SWI_ABSENCE_CALLBACK
                                                                    : SWI_ABSENCE_UNKNOWN;
}

/* "worker (tid 7)", "itself", "thread 7, which has exited" or "2 readers". */
static void read_holder(const struct thread_reader *reader, struct swi_thread_state *thread,
                        struct swi_cursor words)
{
    struct swi_holder holder = {.pid = thread->pid, .tid = thread->tid};
    holder.certain = !swi_take_literal(&words, "perhaps ");
    if (!swi_take_before_last(&words, " (tid ").failed || swi_take_literal(&words, "thread ")) {
        holder.tid = (int32_t)swi_take_number(&words, 10);
        holder.absence = swi_take_literal(&words, ", which ") ? absence_of(words) : 0;
    } else if (!swi_take_literal(&words, "itself")) {
        thread->wait.readers = (uint32_t)swi_take_number(&words, 10);
        return;
    }
    struct swi_holder *row = swi_rows_push(&reader->profile->faults.holders, &thread->wait.holders);
    if (row)
        *row = holder;
}

/* "0x4040 (db_lock), held by HOLDER" */
static void read_lock(const struct thread_reader *reader, struct swi_thread_state *thread,
                      struct swi_cursor words)
{
    struct swi_cursor lock = swi_take_before(&words, ", held by ");
    if (lock.failed)
        lock = words;
    else
        read_holder(reader, thread, words);
    thread->wait.address = swi_take_number(&lock, 16);
    if (swi_take_literal(&lock, " ("))
        thread->wait.name = swi_profile_add_rest(reader->profile, swi_take_before_last(&lock, ")"));
}

/* "read() on pipe:[7] (fd 3), /dev/tty (fd 4)" */
static void read_call(const struct thread_reader *reader, struct swi_wait *wait,
                      struct swi_cursor words)
{
    wait->syscall = swi_profile_add_rest(reader->profile, swi_take_before(&words, "()"));
    for (bool more = swi_take_literal(&words, " on "); more;
         more = swi_take_literal(&words, "), ")) {
        struct swi_descriptor descriptor = {
            .target = swi_profile_add_rest(reader->profile, swi_take_before(&words, " (fd "))};
        descriptor.fd = (int32_t)swi_take_number(&words, 10);
        struct swi_descriptor *row =
            descriptor.target
                ? swi_rows_push(&reader->profile->faults.descriptors, &wait->descriptors)
                : NULL;
        if (row)
            *row = descriptor;
    }
}

static void read_activity(const struct thread_reader *reader, struct swi_thread_state *thread,
                          struct swi_cursor words)
{
    struct swi_wait *wait = &thread->wait;
    thread->state = swi_take_literal(&words, "running") ? SWI_STATE_CPU : SWI_STATE_BLOCKED;
    if (thread->state == SWI_STATE_CPU)
        return;
    wait->kind = swi_take_literal(&words, "waiting for mutex ")    ? SWI_WAIT_MUTEX
                 : swi_take_literal(&words, "waiting for rwlock ") ? SWI_WAIT_RWLOCK
                 : swi_take_literal(&words, "waiting to join ")    ? SWI_WAIT_JOIN
                                                                   : SWI_WAIT_OTHER;
    if (wait->kind)
        wait->syscall = swi_profile_add_string(reader->profile, "futex");
    if (wait->kind == SWI_WAIT_JOIN)
        read_holder(reader, thread, words);
    else if (wait->kind)
        read_lock(reader, thread, words);
    else if (swi_take_literal(&words, "in the kernel's "))
        wait->channel = swi_profile_add_rest(reader->profile, words);
    else if (swi_take_literal(&words, "in "))
        read_call(reader, wait, words);
}

/* Cuts `ending` off the line, if that is how it ends. */
static bool cut_ending(struct swi_cursor *line, const char *ending)
{
    size_t length = strlen(ending);
    if (swi_cursor_left(line) < length ||
        memcmp(line->start + line->size - length, ending, length) != 0)
        return false;
    line->size -= length;
    return true;
}

static uint32_t sampled_thread(struct swi_profile *profile, const struct swi_thread_state *state)
{
    for (uint32_t id = (uint32_t)profile->threads.count; id-- > 1;)
        if (profile->threads.at[id].tid == state->tid)
            return id;
    return swi_profile_add_thread(
        profile, &(struct swi_thread){state->pid, state->tid, .name = state->name});
}

static void take_stacks(struct thread_reader *reader, struct swi_thread_state *thread)
{
    struct swi_cursor line;
    thread->stack = swi_take_text_stack(&reader->lines, reader->profile, thread->pid);
    struct swi_log_lines ahead = reader->lines;
    if (!swi_next_log_line(&ahead, &line) || !swi_take_literal(&line, "  The outermost of its "))
        return;
    reader->lines = ahead;
    thread->depth = (uint32_t)swi_take_number(&line, 10);
    thread->origin = swi_take_text_stack(&reader->lines, reader->profile, thread->pid);
}

static void read_thread(struct thread_reader *reader, struct swi_cursor line)
{
    struct swi_thread_state thread = {.pid = reader->record->pid};
    thread.name = swi_profile_add_rest(reader->profile, swi_take_before(&line, " (tid "));
    thread.tid = (int32_t)swi_take_number(&line, 10);
    if (!swi_take_literal(&line, ") "))
        return;
    thread.thread = sampled_thread(reader->profile, &thread);
    thread.stack_is_sample = cut_ending(&line, "; its latest sample:");
    if (cut_ending(&line, ", with the stack above."))
        thread.stack = reader->heaviest;
    else
        take_stacks(reader, &thread);
    cut_ending(&line, ":");
    if (swi_take_literal(&line, "is "))
        read_activity(reader, &thread, line);
    if (!reader->record->tid)
        reader->record->tid = thread.tid;
    struct swi_thread_state *row =
        swi_rows_push(&reader->profile->faults.threads, &reader->record->threads);
    if (row)
        *row = thread;
}

void swi_read_text_threads(struct swi_log_lines lines, struct swi_profile *profile,
                           struct swi_fault_record *record)
{
    struct thread_reader reader = {profile, record, lines, 0};
    struct swi_cursor line;
    while (record->threads.count < SWI_CHAIN_MAX && swi_next_log_line(&reader.lines, &line) &&
           !swi_take_literal(&line, "Modules:")) {
        if (swi_take_literal(&line, "Heaviest stack of the stall"))
            reader.heaviest = swi_take_text_stack(&reader.lines, profile, record->pid);
        else if (swi_take_literal(&line, "Thread "))
            read_thread(&reader, line);
    }
}
