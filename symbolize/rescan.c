/* Decides when the maps may be read again. */
#include "symbolize/rescan.h"

enum { TIME_PER_CPU_TIME = 250, LEAST_TIME_PER_CPU_TIME = 50 };

#define DOUBT_DEBT_NS (2 * SWI_MS)
#define EVIDENCE_DEBT_NS (20 * SWI_MS)
#define SHORTEST_PAUSE_NS SWI_MS
#define LONGEST_PAUSE_NS (250 * SWI_MS)

bool swi_rescan_allowed(const struct swi_rescan_budget *budget, enum swi_rescan_reason reason,
                        uint64_t now_ns)
{
    uint64_t debt_ns = swi_sub_saturating(budget->paid_off_ns, now_ns) / TIME_PER_CPU_TIME;
    uint64_t age_ns = swi_sub_saturating(now_ns, budget->last_scan_ns);
    /* Waiting until a debt is paid off would leave new code unseen for many seconds. */
    if (reason == SWI_RESCAN_EVIDENCE)
        return debt_ns < EVIDENCE_DEBT_NS ||
               age_ns >= SWI_MAX(SWI_SECOND, LEAST_TIME_PER_CPU_TIME * budget->last_cost_ns);
    return (debt_ns < DOUBT_DEBT_NS && age_ns >= budget->pause_ns) ||
           age_ns >= SWI_MAX(SWI_SECOND, TIME_PER_CPU_TIME * budget->last_cost_ns);
}

void swi_rescan_charge(struct swi_rescan_budget *budget, uint64_t cpu_ns, uint64_t now_ns)
{
    /* Scans beyond the reserve do not add up. */
    uint64_t owed_ns = SWI_MIN(swi_sub_saturating(budget->paid_off_ns, now_ns),
                               EVIDENCE_DEBT_NS * TIME_PER_CPU_TIME);
    budget->paid_off_ns = now_ns + owed_ns + cpu_ns * TIME_PER_CPU_TIME;
}

void swi_rescan_done(struct swi_rescan_budget *budget, uint64_t cpu_ns, bool found_change,
                     uint64_t now_ns)
{
    swi_rescan_charge(budget, cpu_ns, now_ns);
    budget->last_cost_ns = cpu_ns;
    uint64_t longer = SWI_MAX(2 * budget->pause_ns, SHORTEST_PAUSE_NS);
    budget->pause_ns = found_change ? 0 : SWI_MIN(longer, LONGEST_PAUSE_NS);
    budget->last_scan_ns = now_ns;
}
