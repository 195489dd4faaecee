/* The trace calls of pmu.h: descriptors, and who owns what was read. */
#include "api/pmu_attr.h"
#include "api/pmu_data.h"
#include "api/pmu_error.h"
#include "api/public.h"
#include "report/libdw.h"
#include "trace/tracer.h"

#include <limits.h>
#include <stackwatch/stackwatch.h>
#include <stdlib.h>

/* Each has three threads, and process/own_threads.h can tell only so many apart. */
enum { MAX_TRACES = 32 };

struct trace {
    int pd;       /* 0 while it opens or closes */
    size_t users; /* calls under way */
    bool wants_stacks;
    struct swi_tracer *tracer;
    struct swi_journal journal; /* under the tracer's hold */
    /* These belong to the tracer's jobs. */
    struct swi_namer namer;
    struct sw_trace_counts counts;
    uint64_t unreadable; /* calls that were lost for want of heap */
};

static struct {
    pthread_mutex_t lock; /* never held while waiting for a trace */
    pthread_cond_t unused;
    struct trace *traces[MAX_TRACES];
    struct swi_pmu_data *unfreed;
    int last_pd;
} table = {.lock = PTHREAD_MUTEX_INITIALIZER, .unused = PTHREAD_COND_INITIALIZER};

static void lock_table(void)
{
    pthread_mutex_lock(&table.lock);
}

static void unlock_table(void)
{
    pthread_mutex_unlock(&table.lock);
}

/* The child has none of the traces' threads. Their memory is left alone, as it may be halfway
 * through a change; what was read stays valid. */
static void disown_traces(void)
{
    for (size_t i = 0; i < MAX_TRACES; i++)
        table.traces[i] = NULL;
    table.unused = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    unlock_table();
}

static void watch_forks(void)
{
    pthread_atfork(lock_table, unlock_table, disown_traces);
}

static void enter_table(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    lock_table();
}

static struct trace *find_trace(int pd)
{
    for (size_t i = 0; pd > 0 && i < MAX_TRACES; i++)
        if (table.traces[i] && table.traces[i]->pd == pd)
            return table.traces[i];
    return NULL;
}

static bool replace_trace(const struct trace *from, struct trace *to)
{
    size_t i = 0;
    enter_table();
    while (i < MAX_TRACES && table.traces[i] != from)
        i++;
    if (i < MAX_TRACES)
        table.traces[i] = to;
    unlock_table();
    return i < MAX_TRACES;
}

static int fail_with(const struct swi_error *error)
{
    static const int codes[][2] = {
        {-EACCES, LIBPERF_ERR_NO_PERMISSION},   {-ESRCH, LIBPERF_ERR_INVALID_PID},
        {-ENODEV, LIBPERF_ERR_INVALID_CPULIST}, {-ENOENT, LIBPERF_ERR_INVALID_EVENT},
        {-ENOSYS, LIBPERF_ERR_INVALID_EVENT},   {-EMFILE, LIBPERF_ERR_TOO_MANY_FD},
        {-ESHUTDOWN, LIBPERF_ERR_INVALID_PD},   {-ENOMEM, COMMON_ERR_NOMEM},
    };
    int code = UNKNOWN_ERROR;
    for (size_t i = 0; i < SWI_COUNT_OF(codes); i++)
        if (codes[i][0] == error->code)
            code = codes[i][1];
    return swi_pmu_fail(code, "%s", error->text);
}

static void destroy_trace(struct trace *trace)
{
    if (trace->tracer)
        swi_tracer_close(trace->tracer);
    swi_batch_deinit(&trace->journal.batch);
    swi_namer_deinit(&trace->namer);
    replace_trace(trace, NULL);
    free(trace);
}

static int start_trace(struct trace *trace, const struct swi_pmu_request *request)
{
    if (!replace_trace(NULL, trace))
        return swi_pmu_fail(LIBPERF_ERR_NO_AVAIL_PD, "%d traces are open; close one", MAX_TRACES);
    if (swi_batch_init(&trace->journal.batch))
        return swi_pmu_fail(COMMON_ERR_NOMEM, "out of memory");
    trace->journal.max_calls = request->max_calls;
    trace->wants_stacks = request->options.stacks != SWI_STACKS_NONE;
    /* Here, not in a job: this thread may hold the loader's lock while it waits for one. */
    struct swi_error no_lines = {0};
    trace->namer.wants_lines = request->wants_lines && swi_libdw_load(&no_lines) == 0;
    struct swi_error error;
    const struct swi_call_sink sink = swi_journal_sink(&trace->journal);
    if (swi_tracer_open(&request->options, &sink, &trace->tracer, &error))
        return fail_with(&error);
    /* Numbers are not used again, so a stale descriptor cannot reach another's trace. */
    lock_table();
    do
        table.last_pd = table.last_pd % (INT_MAX - 1) + 1;
    while (find_trace(table.last_pd));
    int pd = trace->pd = table.last_pd;
    unlock_table();
    swi_pmu_succeed();
    if (no_lines.code)
        swi_pmu_warn(LIBSYM_WARN_LOAD_DWARF_FAILED, no_lines.text);
    return pd;
}

SWI_EXPORT int sw_trace_open(const struct PmuTraceAttr *attr, const struct sw_trace_opts *opts)
{
    SWI_PMU_GUARD();
    struct swi_pmu_request request;
    if (swi_pmu_read_attr(attr, opts, &request))
        return -1;
    struct trace *trace = calloc(1, sizeof *trace);
    if (!trace)
        return swi_pmu_fail(COMMON_ERR_NOMEM, "out of memory");
    int pd = start_trace(trace, &request);
    if (pd < 0)
        destroy_trace(trace);
    return pd;
}

SWI_EXPORT int PmuTraceOpen(enum PmuTraceType traceType, struct PmuTraceAttr *traceAttr)
{
    if (traceAttr && traceType != TRACE_SYS_CALL)
        return swi_pmu_fail(LIBPERF_ERR_INVALID_TRACE_TYPE,
                            "there is no trace type %d; give TRACE_SYS_CALL", (int)traceType);
    return sw_trace_open(traceAttr, NULL);
}

/* What a call on a descriptor takes and gives. */
struct errand {
    struct trace *trace;
    int pd;
    bool enable;
    struct PmuTraceData *calls;
    int call_count;
    struct sw_trace_counts counts;
};

/* Runs the job on the trace's thread, and keeps the trace open meanwhile. */
static int with_trace(swi_fallible_job *job, struct errand *errand)
{
    SWI_PMU_GUARD();
    enter_table();
    struct trace *trace = errand->trace = find_trace(errand->pd);
    if (trace)
        trace->users++;
    unlock_table();
    if (!trace)
        return swi_pmu_fail(LIBPERF_ERR_INVALID_PD, "%d is not an open trace of this process",
                            errand->pd);
    struct swi_error error;
    int result = swi_tracer_run(trace->tracer, job, errand, &error);
    lock_table();
    if (!--trace->users && !trace->pd)
        pthread_cond_broadcast(&table.unused);
    unlock_table();
    swi_pmu_succeed();
    return result ? fail_with(&error) : 0;
}

static int switch_job(void *argument, struct swi_error *error)
{
    const struct errand *errand = argument;
    return swi_tracer_enable(errand->trace->tracer, errand->enable, error);
}

SWI_EXPORT int PmuTraceEnable(int pd)
{
    return with_trace(switch_job, &(struct errand){.pd = pd, .enable = true});
}

SWI_EXPORT int PmuTraceDisable(int pd)
{
    return with_trace(switch_job, &(struct errand){.pd = pd, .enable = false});
}

static void hand_over(struct errand *errand, struct swi_pmu_data *data)
{
    struct trace *trace = errand->trace;
    trace->counts.reported += data->count;
    trace->counts.stackless += trace->wants_stacks ? data->stackless : 0;
    errand->calls = data->calls;
    errand->call_count = (int)data->count;
    data->pd = errand->pd;
    lock_table();
    data->next = table.unfreed;
    table.unfreed = data;
    unlock_table();
}

/* Names are looked up with the tracer released, so that the rings are drained meanwhile. */
static int read_job(void *argument, struct swi_error *error)
{
    struct errand *errand = argument;
    struct trace *trace = errand->trace;
    struct swi_call_batch batch;
    int result = swi_batch_init(&batch);
    if (!result) {
        swi_journal_swap(&trace->journal, swi_tracer_hold(trace->tracer, SWI_NEVER), &batch);
        swi_tracer_release(trace->tracer);
    }
    struct swi_pmu_data *data =
        batch.calls.count ? swi_pmu_data_create(&batch, &trace->namer) : NULL;
    if (data)
        hand_over(errand, data);
    else
        trace->unreadable += batch.calls.count;
    bool failed = result || (batch.calls.count && !data);
    swi_batch_deinit(&batch);
    return failed ? swi_fail(error, -ENOMEM, "out of memory; read more often") : 0;
}

SWI_EXPORT int PmuTraceRead(int pd, struct PmuTraceData **pmuTraceData)
{
    if (!pmuTraceData)
        return swi_pmu_fail(LIBPERF_ERR_NULL_POINTER, "the pointer for the data is NULL");
    struct errand errand = {.pd = pd};
    int result = with_trace(read_job, &errand);
    *pmuTraceData = errand.calls;
    return result ? -1 : errand.call_count;
}

static int count_job(void *argument, struct swi_error *error)
{
    (void)error;
    struct errand *errand = argument;
    struct trace *trace = errand->trace;
    errand->counts = trace->counts;
    swi_tracer_count(trace->tracer, &errand->counts.lost, &errand->counts.unfinished);
    swi_tracer_hold(trace->tracer, SWI_NEVER);
    errand->counts.lost += trace->journal.overflowed + trace->unreadable;
    swi_tracer_release(trace->tracer);
    return 0;
}

SWI_EXPORT int sw_trace_get_counts(int pd, struct sw_trace_counts *counts)
{
    struct errand errand = {.pd = pd};
    if (with_trace(count_job, &errand))
        return -1;
    if (swi_write_sized(counts, &errand.counts, sizeof errand.counts, "sw_trace_counts") < 0)
        return swi_pmu_fail(LIBPERF_ERR_NULL_POINTER, "%s", sw_last_error());
    return 0;
}

/* Frees the data that holds `calls`, or all that came from `pd`. */
static void free_data(const struct PmuTraceData *calls, int pd)
{
    struct swi_pmu_data *found = NULL;
    enter_table();
    for (struct swi_pmu_data **link = &table.unfreed; *link && !(calls && found);) {
        struct swi_pmu_data *data = *link;
        if (data->calls == calls || data->pd == pd) {
            *link = data->next;
            data->next = found;
            found = data;
        } else {
            link = &data->next;
        }
    }
    unlock_table();
    for (struct swi_pmu_data *next; found; found = next) {
        next = found->next;
        free(found);
    }
}

SWI_EXPORT void PmuTraceDataFree(struct PmuTraceData *pmuTraceData)
{
    SWI_PMU_GUARD();
    if (pmuTraceData)
        free_data(pmuTraceData, 0);
}

SWI_EXPORT void PmuTraceClose(int pd)
{
    SWI_PMU_GUARD();
    enter_table();
    struct trace *trace = find_trace(pd);
    if (trace)
        trace->pd = 0;
    while (trace && trace->users)
        pthread_cond_wait(&table.unused, &table.lock);
    unlock_table();
    if (!trace)
        return;
    destroy_trace(trace);
    free_data(NULL, pd);
}
