/* Words for what took a stall's time, as its samples tell it. Pure. */
#ifndef SWI_FAULT_ANALYSIS_SHARE_WORDS_H
#define SWI_FAULT_ANALYSIS_SHARE_WORDS_H

#include "base/writer.h"
#include "fault/analysis/main_share.h"

/* "90% on a CPU, in sort", or "no one thing took most of it: 45% ...; 40% ...". */
void swi_put_main_share(struct swi_writer *out, const struct swi_profile *profile,
                        const struct swi_main_share *share);

#endif
