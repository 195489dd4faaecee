/* What the reporter has done about each stall that still lasts. */
#include "monitor/stall_logs.h"

static size_t used(const struct swi_stall_logs *logs)
{
    return SWI_MIN(logs->added, SWI_COUNT_OF(logs->at));
}

void swi_stall_logs_add(struct swi_stall_logs *logs, const struct swi_stall_log *log)
{
    struct swi_stall_log *entry = swi_stall_logs_find(logs, NULL, 0);
    *(entry ? entry : &logs->at[logs->added++ % SWI_COUNT_OF(logs->at)]) = *log;
}

struct swi_stall_log *swi_stall_logs_find(struct swi_stall_logs *logs,
                                          const struct swi_stall *stall, uint64_t since_ns)
{
    for (size_t i = 0; i < used(logs); i++)
        if (logs->at[i].stall == stall && logs->at[i].since_ns == since_ns)
            return &logs->at[i];
    return NULL;
}

const struct swi_stall_log *swi_stall_logs_find_cause(const struct swi_stall_logs *logs,
                                                      const struct swi_analysis *analysis,
                                                      bool is_lock_wait)
{
    for (const struct swi_stall_log *log = logs->at; log < logs->at + used(logs); log++) {
        if (!log->name.text[0] || !(is_lock_wait || log->is_lock_wait))
            continue;
        const struct swi_thread_state *cause =
            swi_wait_graph_find(&analysis->graph, log->cause.pid, log->cause.tid);
        if (cause && swi_chain_has(&analysis->chain, cause))
            return log;
    }
    return NULL;
}
