/* Validates a PmuTraceAttr and its options. */
#include "api/pmu_attr.h"

#include "api/pmu_error.h"
#include "api/public.h"

#include <stackwatch/stackwatch.h>
#include <string.h>

enum { DEFAULT_MAX_CALLS = 1 << 20, MOST_CALLS = 1 << 30, MOST_RING_BYTES = 1 << 30 };

static int read_funcs(const struct PmuTraceAttr *attr, struct swi_pmu_request *request)
{
    for (unsigned i = 0; i < attr->numFuncs; i++) {
        if (!attr->funcs || !attr->funcs[i])
            return swi_pmu_fail(LIBPERF_ERR_INVALID_SYSCALL_FUN,
                                "numFuncs is %u, but funcs has no name at index %u", attr->numFuncs,
                                i);
        int number = swi_syscall_number(attr->funcs[i]);
        if (number < 0)
            return swi_pmu_fail(LIBPERF_ERR_INVALID_SYSCALL_FUN,
                                "there is no system call '%.100s'; PmuSysCallFuncList() and "
                                "'stackwatch list syscalls' give the names",
                                attr->funcs[i]);
        request->calls.has[number] = true;
        request->options.calls = &request->calls;
    }
    return 0;
}

static int check_lists(const struct PmuTraceAttr *attr)
{
    if (attr->numPid && !attr->pidList)
        return swi_pmu_fail(LIBPERF_ERR_INVALID_PIDLIST, "numPid is %u, but pidList is NULL",
                            attr->numPid);
    for (unsigned i = 0; i < attr->numPid; i++)
        if (attr->pidList[i] < 0)
            return swi_pmu_fail(LIBPERF_ERR_INVALID_PIDLIST,
                                "pidList holds %d; for every process, give no pid at all",
                                attr->pidList[i]);
    if (attr->numCpu && !attr->cpuList)
        return swi_pmu_fail(LIBPERF_ERR_INVALID_CPULIST, "numCpu is %u, but cpuList is NULL",
                            attr->numCpu);
    return 0;
}

int swi_pmu_read_attr(const struct PmuTraceAttr *attr, const struct sw_trace_opts *opts,
                      struct swi_pmu_request *request)
{
    if (!attr)
        return swi_pmu_fail(LIBPERF_ERR_NULL_POINTER, "the PmuTraceAttr is NULL");
    struct sw_trace_opts given = {0};
    if (opts && swi_read_sized(&given, sizeof given, opts, "sw_trace_opts") < 0)
        return swi_pmu_fail(UNKNOWN_ERROR, "%s", sw_last_error());
    if (attr->callStack && (unsigned)attr->symbolMode > RESOLVE_DELAY_DWARF)
        return swi_pmu_fail(LIBPERF_ERR_INVALID_TRACE_TYPE,
                            "there is no symbolMode %d; give RESOLVE_ELF or RESOLVE_ELF_DWARF",
                            (int)attr->symbolMode);
    *request = (struct swi_pmu_request){
        .options = {.pids = attr->pidList,
                    .pid_count = attr->numPid,
                    .cpus = attr->cpuList,
                    .cpu_count = attr->numCpu,
                    .ring_bytes = SWI_MIN(given.ring_bytes, MOST_RING_BYTES)},
        .max_calls = given.max_calls ? SWI_MIN(given.max_calls, MOST_CALLS) : DEFAULT_MAX_CALLS,
        .wants_lines = attr->callStack && (attr->symbolMode == RESOLVE_ELF_DWARF ||
                                           attr->symbolMode == RESOLVE_DELAY_DWARF),
    };
    if (attr->callStack && attr->symbolMode != NO_SYMBOL_RESOLVE)
        request->options.stacks = given.slow_stacks ? SWI_STACKS_SLOW : SWI_STACKS_ALL;
    return check_lists(attr) ? -1 : read_funcs(attr, request);
}
