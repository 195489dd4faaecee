/* The chosen samples summed in one pass, so that no writer goes over them once for each thread.
 * Signal-safe. */
#ifndef SWI_REPORT_TALLY_H
#define SWI_REPORT_TALLY_H

#include "report/filter.h"

/* All the samples that agree in the first five fields. */
struct swi_tally {
    uint32_t event;
    uint32_t thread;
    uint32_t stack;
    uint32_t syscall;
    uint32_t state;
    uint64_t count;   /* their weight, which is their number unless the filter says by_period */
    uint64_t samples; /* their number, in a tally that swi_tallies_init() has made */
};

struct swi_tallies {
    SWI_VEC(struct swi_tally) list; /* by rising event, then thread, then stack */
    uint64_t from_ns;               /* the first sample's time */
    uint64_t to_ns;                 /* the end of the last one's period */
};

/* Returns 0 or -ENOMEM. Deinit after either. */
int swi_tallies_init(struct swi_tallies *tallies, const struct swi_profile *profile,
                     const struct swi_filter *filter);
void swi_tallies_deinit(struct swi_tallies *tallies);

/* How many tallies from `first` on share its event and thread. */
size_t swi_tallies_of_thread(const struct swi_tallies *tallies, size_t first);

/* Whether they count more than one event, so that their sum has no one unit. */
static inline bool swi_tallies_mix_events(const struct swi_tallies *tallies)
{
    size_t count = tallies->list.count;
    return count && tallies->list.at[0].event != tallies->list.at[count - 1].event;
}

#endif
