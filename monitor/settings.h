/* How faults are to be logged. */
#ifndef SWI_MONITOR_SETTINGS_H
#define SWI_MONITOR_SETTINGS_H

#include "monitor/log_file.h"
#include "monitor/runtime_threads.h"

enum { SWI_LOG_BYTES_DEFAULT = 4 << 20 };

/* In the order of the public sw_fault_kind. */
enum swi_news_kind {
    SWI_NEWS_HANG,
    SWI_NEWS_HANG_GOES_ON,
    SWI_NEWS_RECOVERED,
    SWI_NEWS_DEADLOCK,
    SWI_NEWS_DUMP,
};

struct swi_news {
    enum swi_news_kind kind;
    const struct swi_fault_event *fault;
    const char *verdict;
    const char *path; /* "" if no file was written */
    uint64_t dropped; /* by swi_dropped_news() */
};

/* Written only while no monitor runs, so a crash handler reads it without a lock. */
struct swi_monitor_settings {
    struct swi_runtime_threads *threads;
    int threads_pid; /* whose they are: a child of vfork or _Fork must leave them alone */
    struct swi_sampler *sampler; /* the collector's, or NULL; only that thread looks inside */
    struct swi_log_dir dir;
    size_t max_log_bytes;
    uint64_t log_interval_ns;
    uint64_t deadlock_after_ns;  /* 0: do not look for deadlocks */
    uint64_t lock_hang_after_ns; /* 0: a long wait for a lock is no hang */
    bool crashes;
    bool dumps;
    bool abort_on_hang;
    bool announce;
    bool log_before_chaining;
    bool omits_messages;
    void (*tell)(const struct swi_news *news); /* on the courier; may be NULL */
    swi_job *flush_captures;                   /* on the reporter, before the process dies */
};

extern struct swi_monitor_settings swi_monitor_settings;

/* NULL if the threads are another process's. */
struct swi_runtime_threads *swi_own_runtime_threads(void);

/* NULL too if the caller is the collector or the reporter. */
struct swi_runtime_threads *swi_runtime_threads_to_ask(void);

#endif
