/* The names of generic events, in the order of the kernel's numbers. */
#include "perf/event_names.h"

#include "base/util.h"

#include <linux/perf_event.h>

const char *swi_generic_event_name(uint32_t type, uint64_t config)
{
    static const char *const hardware[] = {"cycles",
                                           "instructions",
                                           "cache-references",
                                           "cache-misses",
                                           "branches",
                                           "branch-misses",
                                           "bus-cycles",
                                           "stalled-cycles-frontend",
                                           "stalled-cycles-backend",
                                           "ref-cycles"};
    static const char *const software[] = {
        "cpu-clock",        "task-clock",   "page-faults",  "context-switches",
        "cpu-migrations",   "minor-faults", "major-faults", "alignment-faults",
        "emulation-faults", "dummy",        "bpf-output",   "cgroup-switches"};
    if (type == PERF_TYPE_HARDWARE && config < SWI_COUNT_OF(hardware))
        return hardware[config];
    if (type == PERF_TYPE_SOFTWARE && config < SWI_COUNT_OF(software))
        return software[config];
    return NULL;
}
