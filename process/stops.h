/* Tells when the whole process was stopped: by a signal, a debugger, a freezer or a paused machine.
 *
 * One of our threads is stopped along with the host, so a stop makes it late. It is also late after
 * it has worked long, waited for a CPU, or waited for the address space while the host forked. Only
 * lateness that none of these explains counts as a stop. For that one thread alone. */
#ifndef SWI_PROCESS_STOPS_H
#define SWI_PROCESS_STOPS_H

#include "process/tasks.h"

/* Counters that only grow. */
struct swi_stop_counters {
    uint64_t at_ns;
    uint64_t own_cpu_ns;
    uint64_t own_wait_ns; /* for a CPU; 0 where the kernel does not say */
    uint64_t own_faults;
    uint64_t process_cpu_ns;
};

struct swi_lateness {
    uint64_t late_ns;
    bool asleep;                     /* the thread only slept, and the sleep ended late */
    struct swi_stop_counters before; /* from some time before it became late */
    struct swi_stop_counters after;
    double usual_cpus; /* how many the process kept busy before that */
};

/* How much of the lateness was a stop. Pure. */
uint64_t swi_stop_length(const struct swi_lateness *lateness);

enum { SWI_STOPS_KEPT = 64 };

/* The latest stops, each as long as it may have been. Zeroed, it has none. */
struct swi_stop_log {
    struct swi_stop {
        uint64_t from_ns;
        uint64_t to_ns;
    } kept[SWI_STOPS_KEPT];
    uint64_t count;
    uint64_t dropped_ns; /* the length of those that are no longer kept */
};

/* Both are pure. The second gives the most that may have been stopped of [from_ns, to_ns). */
void swi_stop_log_add(struct swi_stop_log *log, struct swi_stop stop);
uint64_t swi_stopped_between(const struct swi_stop_log *log, uint64_t from_ns, uint64_t to_ns);

/* Zeroed, it is ready. */
struct swi_stop_detector {
    struct swi_stop_log log;
    struct swi_stop_counters counters;
    double usual_cpus;
    uint64_t next_reading_ns;
    uint64_t checked_ns; /* the log is complete up to this time */
};

/* Checks the time since the last call, and returns the least that was stopped of it.
 * `slept_until_ns` is the deadline of the sleep that filled that time, or 0 if the thread worked.
 */
uint64_t swi_stop_check(struct swi_stop_detector *detector, const struct swi_tasks *tasks,
                        const struct swi_task *self, uint64_t slept_until_ns);

/* Call it between the last check and a sleep. */
void swi_stop_before_sleep(struct swi_stop_detector *detector);

#endif
