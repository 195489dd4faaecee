/* The flight recorder: a log of samples by thread and time, over the unique stack table, in fixed
 * memory. Old samples give way to new. Signal-safe; not thread-safe. */
#ifndef SWI_TABLE_HISTORY_H
#define SWI_TABLE_HISTORY_H

#include "process/proc.h"
#include "table/profile.h"
#include "table/stacks.h"

/* `count` equal samples in a row, a period apart. */
struct swi_run {
    uint64_t time_ns;
    /* Blocked, the sample's wait_object; on a CPU, that CPU's number plus one; 0 if unknown. */
    uint64_t place;
    uint32_t count;
    uint32_t stack;
    uint32_t thread;
    int16_t syscall; /* -1 for none */
    uint8_t state;   /* swi_state */
};

enum { SWI_THREAD_NOTES = 4 };

/* Kept for as long as the thread lives or a sample refers to it. */
struct swi_history_thread {
    int tid;
    uint32_t refs;
    uint64_t birth;
    char name[SWI_THREAD_NAME_BYTES];
    const char *notes[SWI_THREAD_NOTES]; /* each is NULL or outlives the history */
    uint32_t sources;
    uint32_t next_free;
    uint64_t streamed_until_ns;
    /* The latest run grows here and enters the log when it ends, so a thread that stays blocked
     * for a month takes no room there. */
    struct swi_run open;
};

struct swi_history {
    struct swi_stack_table stacks;
    SWI_VEC(struct swi_history_thread) threads;
    uint32_t free_thread;
    struct swi_run *log;
    size_t log_capacity;
    /* Positions that only rise: the log holds [first, end), and runs before first_with_stack have
     * given up their stacks. */
    uint64_t first;
    uint64_t first_with_stack;
    uint64_t end;
    uint64_t period_ns;
    uint64_t periods; /* ever appended */
    uint64_t lost[SWI_LOSS_COUNT];
    struct swi_look_rate look_rate;
    struct swi_bytes stream_scratch; /* kept, since each unmapping interrupts the host's CPUs */
};

/* Returns 0 or -ENOMEM. Deinit is safe after either. */
int swi_history_init(struct swi_history *history, size_t table_bytes, size_t log_bytes,
                     uint64_t period_ns);
void swi_history_deinit(struct swi_history *history);

/* Returns the thread's index, or 0 when memory runs out. */
uint32_t swi_history_add_thread(struct swi_history *history, int tid, uint64_t birth);
void swi_history_end_thread(struct swi_history *history, uint32_t thread);

/* Returns a stack id that the caller holds. To make room, the oldest samples trade their stacks
 * for SWI_MARK_TABLE_FULL; that mark is also the result if the stack still does not fit. */
uint32_t swi_history_add_stack(struct swi_history *history, const struct swi_raw_frame *frames,
                               size_t count);

/* Runs of a thread must come in time order. Holds the stack by itself. */
void swi_history_append(struct swi_history *history, const struct swi_run *run);

/* Drops the runs that ended before this time. That is no loss. */
void swi_history_expire(struct swi_history *history, uint64_t before_ns);

static inline uint64_t swi_run_end(const struct swi_history *history, const struct swi_run *run)
{
    return run->time_ns + run->count * history->period_ns;
}

/* Visits the log from `position` on, then every open run. */
void swi_history_each(const struct swi_history *history, uint64_t position,
                      void (*visit)(void *context, const struct swi_run *run), void *context);

#endif
