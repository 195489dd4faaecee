/* Chooses the samples that a report shows. Signal-safe. */
#ifndef SWI_REPORT_FILTER_H
#define SWI_REPORT_FILTER_H

#include "table/profile.h"

/* A zero field takes all, and so does a NULL filter wherever one is asked for. */
struct swi_filter {
    uint32_t thread; /* id in the profile */
    int32_t tid;
    uint32_t event;
    uint32_t states; /* bit 1 << swi_state */
    uint64_t from_ns;
    uint64_t to_ns; /* not included */
    bool by_period; /* a sample of a perf.data weighs its period, and not 1 */
};

/* Copies sample `index` to *sample, cut to the window. False if the filter leaves it out. */
bool swi_filter_sample(const struct swi_profile *profile, const struct swi_filter *filter,
                       size_t index, struct swi_sample *sample);

#endif
