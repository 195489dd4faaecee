/* Chooses the samples that a report shows. */
#include "report/filter.h"

bool swi_filter_sample(const struct swi_profile *profile, const struct swi_filter *filter,
                       size_t index, struct swi_sample *sample)
{
    *sample = profile->samples.at[index];
    if (!filter)
        return sample->count != 0;
    if ((filter->thread && sample->thread != filter->thread) ||
        (filter->tid && profile->threads.at[sample->thread].tid != filter->tid) ||
        (filter->event && sample->event != filter->event) ||
        (filter->states && !(filter->states >> sample->state & 1)))
        return false;
    if (!filter->from_ns && !filter->to_ns)
        return sample->count != 0;
    return swi_sample_clip(sample, profile->events.at[sample->event].period_ns, filter->from_ns,
                           filter->to_ns ? filter->to_ns : SWI_NEVER);
}
