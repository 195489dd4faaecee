/* Finds the function in which a thread ran, or waited for a CPU, during a stall. Pure. */
#ifndef SWI_FAULT_ANALYSIS_MAIN_WORK_H
#define SWI_FAULT_ANALYSIS_MAIN_WORK_H

#include "fault/analysis/main_share.h"

/* `total` is that of struct swi_main_share. */
struct swi_activity swi_find_main_work(const struct swi_profile *profile, struct swi_rows shares,
                                       uint64_t total);

/* Equal for the ids of two frames of one function. */
uint64_t swi_function_key(const struct swi_profile *profile, uint32_t id);

#endif
