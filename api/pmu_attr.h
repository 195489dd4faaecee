/* Checks what a program asks of PmuTraceOpen(), and puts it in the tracer's terms. */
#ifndef SWI_API_PMU_ATTR_H
#define SWI_API_PMU_ATTR_H

#include "stackwatch/pmu.h"
#include "trace/options.h"

struct swi_pmu_request {
    struct swi_trace_options options; /* points into the attr, and at `calls` */
    struct swi_syscall_set calls;
    size_t max_calls;
    bool wants_lines;
};

/* Returns 0, or -1 with Perror() set. */
int swi_pmu_read_attr(const struct PmuTraceAttr *attr, const struct sw_trace_opts *opts,
                      struct swi_pmu_request *request);

#endif
