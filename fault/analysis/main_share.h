/* Finds what took most of a stall. Pure. */
#ifndef SWI_FAULT_ANALYSIS_MAIN_SHARE_H
#define SWI_FAULT_ANALYSIS_MAIN_SHARE_H

#include "report/tally.h"

struct swi_main_share {
    enum swi_state state;
    uint32_t syscall; /* string */
    uint32_t stack;   /* as deep as three quarters of that state's samples agree */
    uint64_t count;
    uint64_t total;
};

struct swi_main_share swi_find_main_share(const struct swi_profile *profile,
                                          const struct swi_tally *tallies, size_t count);

#endif
