/* What a run's system calls add up to, in memory that does not grow with their number. */
#ifndef SWI_TOOLS_COMMANDS_SYSCALLS_SUMS_H
#define SWI_TOOLS_COMMANDS_SYSCALLS_SUMS_H

#include "process/proc.h"
#include "table/profile.h"
#include "trace/syscalls.h"

/* Durations are counted in 64 steps for each power of two, so a percentile is off by under 1.6%. */
enum { SWI_DURATION_STEPS = 64, SWI_DURATION_BUCKETS = 59 * SWI_DURATION_STEPS };

enum { SWI_SLOWEST_MAX = 100 };

struct swi_syscall_row {
    char name[SWI_SYSCALL_NAME_BYTES];
    uint64_t calls;
    uint64_t errors;
    uint64_t total_ns;
    uint64_t longest_ns;
    uint64_t buckets[SWI_DURATION_BUCKETS];
};

/* One call; when sampled, all the waiting of one thread at one stack. */
struct swi_slow_call {
    char name[SWI_SYSCALL_NAME_BYTES];
    char comm[SWI_THREAD_NAME_BYTES];
    uint64_t duration_ns;
    int64_t result;
    int pid;
    int tid;
    uint32_t stack; /* in the sums' profile; 0 for none */
};

/* Zero it, then init its profile. */
struct swi_syscall_sums {
    SWI_VEC(struct swi_syscall_row) rows;
    struct swi_index row_index;
    struct swi_profile profile;
    struct swi_slow_call slowest[SWI_SLOWEST_MAX]; /* slowest first */
    size_t slow_count;
    size_t slow_wanted;
    uint64_t lost;
    uint64_t unfinished;
    bool sampled;       /* only total_ns is known */
    uint64_t period_ns; /* of those samples */
    char why_sampled[400];
};

void swi_sums_deinit(struct swi_syscall_sums *sums);

/* Finds or adds the row. NULL without room for another. */
struct swi_syscall_row *swi_sums_row(struct swi_syscall_sums *sums, const char *name);

void swi_row_add(struct swi_syscall_row *row, uint64_t duration_ns, bool failed);

/* The time that this share of the row's calls did not exceed. */
uint64_t swi_row_percentile(const struct swi_syscall_row *row, unsigned percent);

/* A zeroed place among the slowest, with its duration set; NULL if it is not slow enough. */
struct swi_slow_call *swi_sums_rank(struct swi_syscall_sums *sums, uint64_t duration_ns);

/* Rows by falling total time. */
void swi_write_sums_text(struct swi_writer *out, const struct swi_syscall_sums *sums);
void swi_write_sums_json(struct swi_writer *out, const struct swi_syscall_sums *sums);

/* Fills `order` with the rows' indexes, by falling total time. */
enum { SWI_SUMS_MAX_ROWS = 2048 };
void swi_sums_order(const struct swi_syscall_sums *sums, uint32_t order[SWI_SUMS_MAX_ROWS]);

#endif
