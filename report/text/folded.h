/* Folded stacks, as flame graph tools read them. Signal-safe. */
#ifndef SWI_REPORT_TEXT_FOLDED_H
#define SWI_REPORT_TEXT_FOLDED_H

#include "base/writer.h"
#include "report/filter.h"

/* THREADNAME;root;...;leaf COUNT, one line for each distinct text. Returns 0 or -ENOMEM. */
int swi_write_folded(struct swi_writer *out, const struct swi_profile *profile,
                     const struct swi_filter *filter);

#endif
