/* A sampler's round over its threads, within its CPU budget. */
#ifndef SWI_SAMPLER_ROUND_H
#define SWI_SAMPLER_ROUND_H

#include "sampler/sampler.h"

/* Polls threads and drains their sources as far as that is due. Returns when it next is. */
uint64_t swi_run_round(struct swi_sampler *sampler, uint64_t now_ns);

#endif
