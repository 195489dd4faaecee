/* Decides when the maps may be read again. Pure. */
#ifndef SWI_SYMBOLIZE_RESCAN_H
#define SWI_SYMBOLIZE_RESCAN_H

#include "base/util.h"

/* CPU time that is spent is a debt, paid off at 1/250 of the time that passes. A zeroed budget
 * has no debt. */
struct swi_rescan_budget {
    uint64_t paid_off_ns; /* when the debt will be gone */
    uint64_t last_scan_ns;
    uint64_t last_cost_ns;
    uint64_t pause_ns; /* between scans on a mere doubt; grows while they find nothing */
};

enum swi_rescan_reason {
    SWI_RESCAN_DOUBT,    /* something may have changed */
    SWI_RESCAN_EVIDENCE, /* something has: this may draw on a reserve that doubts leave alone */
};

bool swi_rescan_allowed(const struct swi_rescan_budget *budget, enum swi_rescan_reason reason,
                        uint64_t now_ns);
void swi_rescan_charge(struct swi_rescan_budget *budget, uint64_t cpu_ns, uint64_t now_ns);

/* Also charges what the scan cost. */
void swi_rescan_done(struct swi_rescan_budget *budget, uint64_t cpu_ns, bool found_change,
                     uint64_t now_ns);

#endif
