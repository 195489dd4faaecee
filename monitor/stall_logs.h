/* What the reporter has done about each stall that still lasts. For that thread alone. */
#ifndef SWI_MONITOR_STALL_LOGS_H
#define SWI_MONITOR_STALL_LOGS_H

#include "fault/analysis/analysis.h"
#include "monitor/log_file.h"
#include "monitor/stall.h"

struct swi_stall_log {
    const struct swi_stall *stall; /* only to tell it by; NULL for a free entry */
    uint64_t since_ns;
    struct swi_log_name name;
    bool is_false_alarm;
    bool is_shared; /* the log is that of another stall with the same cause */
    bool is_lock_wait;
    struct swi_holder cause; /* the thread at the end of its chain */
};

/* When it is full, older stalls lose their follow-ups. */
struct swi_stall_logs {
    size_t added; /* with 0 it is empty, whatever the entries hold */
    struct swi_stall_log at[256];
};

void swi_stall_logs_add(struct swi_stall_logs *logs, const struct swi_stall_log *log);

/* NULL if there is none. */
struct swi_stall_log *swi_stall_logs_find(struct swi_stall_logs *logs,
                                          const struct swi_stall *stall, uint64_t since_ns);

/* The log of another stall whose cause also holds up the analysed thread, or NULL. Two watches or
 * scopes never share a log, so one of the two stalls must be a wait for a lock. */
const struct swi_stall_log *swi_stall_logs_find_cause(const struct swi_stall_logs *logs,
                                                      const struct swi_analysis *analysis,
                                                      bool is_lock_wait);

#endif
