/* What each thread did last, and for how long without a change. Pure. */
#ifndef SWI_REPORT_LAST_RUNS_H
#define SWI_REPORT_LAST_RUNS_H

#include "table/profile.h"

/* A run is time blocked in one stack, or time that is not blocked. */
struct swi_last_run {
    uint64_t from_ns;
    uint64_t to_ns; /* 0 for a thread without samples */
    uint32_t thread;
    uint32_t stack; /* the latest that is more than a mark, if there is one */
    uint32_t syscall;
    bool is_blocked;
    bool is_whole; /* the thread did something else before it */
};

/* By the thread's id in the profile. */
struct swi_last_runs {
    SWI_VEC(struct swi_last_run) list;
};

/* False, and the list is empty, if memory ran out. The caller releases the list. */
bool swi_find_last_runs(struct swi_last_runs *runs, const struct swi_profile *profile);

#endif
