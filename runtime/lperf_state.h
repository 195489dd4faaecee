/* What <stackwatch/lperf.h> keeps between its calls. */
#ifndef SWI_RUNTIME_LPERF_STATE_H
#define SWI_RUNTIME_LPERF_STATE_H

#include "base/lock.h"
#include "table/profile.h"

struct swi_lperf_state {
    bool sampling;
    struct swi_lock lock; /* guards the rest */
    struct swi_profile profile;
    uint64_t samples;
};

extern struct swi_lperf_state swi_lperf;

/* The parent's samples and its Start are not the child's. */
void swi_lperf_reset_after_fork(void);

#endif
