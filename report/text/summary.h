/* What each thread's time came to, and which threads are alike. Signal-safe. */
#ifndef SWI_REPORT_TEXT_SUMMARY_H
#define SWI_REPORT_TEXT_SUMMARY_H

#include "report/tree.h"

/* The sum of some tallies of one event. */
struct swi_split {
    uint64_t total;
    uint64_t samples; /* differs from the total where samples weigh their periods */
    uint64_t by_state[SWI_STATE_COUNT];
    uint64_t in_syscall;
    uint32_t syscall; /* string: the call with the most blocked samples */
};

struct swi_thread_summary {
    const struct swi_tally *tallies;
    size_t tally_count;
    struct swi_split split;
    uint32_t thread;
    uint64_t likeness; /* equal for threads that may be shown as one; 0 if there is no such */
};

/* Threads that share their heaviest stack, or one thread alone. */
struct swi_thread_group {
    const struct swi_thread_summary *members; /* by rising tid */
    size_t count;
    struct swi_split split;
    bool has_main_thread;
};

struct swi_summary {
    SWI_VEC(struct swi_thread_summary) threads;
    SWI_VEC(struct swi_thread_group) groups; /* main threads first, then by CPU time */
    SWI_VEC(struct swi_tally) gathered;
    SWI_VEC(uint64_t) count_of_string;
};

/* Sums the tallies from *next on that share an event, and moves *next past them. `summary` is
 * zeroed, or holds an earlier result. `tree` is by function. Returns 0 or -ENOMEM. */
int swi_summarize(struct swi_summary *summary, struct swi_tree *tree,
                  const struct swi_tallies *tallies, size_t *next);

/* Puts the tallies of all the group's members in summary->gathered. */
int swi_summary_gather(struct swi_summary *summary, const struct swi_thread_group *group);

void swi_summary_deinit(struct swi_summary *summary);

#endif
