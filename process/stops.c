/* Tells when the whole process was stopped. */
#include "process/stops.h"

#include "base/clock.h"
#include "base/sys.h"

#include <sys/resource.h>

/* Lateness up to this is the ordinary doing of timers and schedulers. */
#define USUAL_LATENESS (20 * SWI_MS)

#define READING_INTERVAL (50 * SWI_MS)

uint64_t swi_stop_length(const struct swi_lateness *lateness)
{
    const struct swi_stop_counters *before = &lateness->before;
    const struct swi_stop_counters *after = &lateness->after;
    uint64_t worked = swi_sub_saturating(after->own_cpu_ns, before->own_cpu_ns);
    uint64_t starved = swi_sub_saturating(after->own_wait_ns, before->own_wait_ns);
    uint64_t length = swi_sub_saturating(lateness->late_ns, worked + starved);
    if (length < USUAL_LATENESS)
        return 0;
    /* Without a page fault, nothing that the host does can hold up the end of a sleep. */
    if (lateness->asleep && after->own_faults == before->own_faults && after->own_wait_ns)
        return length;
    /* A stopped process uses no CPU time, while a thread that holds us up mostly does. */
    uint64_t host_ran = swi_sub_saturating(after->process_cpu_ns - before->process_cpu_ns, worked);
    uint64_t rest = swi_sub_saturating(after->at_ns - before->at_ns, length);
    uint64_t usual = (uint64_t)(lateness->usual_cpus * (double)rest);
    return host_ran < usual + length / 8 ? length : 0;
}

void swi_stop_log_add(struct swi_stop_log *log, struct swi_stop stop)
{
    struct swi_stop *slot = &log->kept[log->count++ % SWI_STOPS_KEPT];
    log->dropped_ns += slot->to_ns - slot->from_ns;
    *slot = stop;
}

static uint64_t overlap(struct swi_stop stop, uint64_t from_ns, uint64_t to_ns)
{
    return swi_sub_saturating(SWI_MIN(stop.to_ns, to_ns), SWI_MAX(stop.from_ns, from_ns));
}

uint64_t swi_stopped_between(const struct swi_stop_log *log, uint64_t from_ns, uint64_t to_ns)
{
    const struct swi_stop dropped = {0, log->kept[log->count % SWI_STOPS_KEPT].from_ns};
    uint64_t total = SWI_MIN(overlap(dropped, from_ns, to_ns), log->dropped_ns);
    for (size_t i = 0; i < SWI_MIN(log->count, (uint64_t)SWI_STOPS_KEPT); i++)
        total += overlap(log->kept[i], from_ns, to_ns);
    return total;
}

static uint64_t own_faults(void)
{
    struct rusage usage = {0};
    swi_sys(SYS_getrusage, RUSAGE_THREAD, &usage);
    return (uint64_t)(usage.ru_minflt + usage.ru_majflt);
}

void swi_stop_before_sleep(struct swi_stop_detector *detector)
{
    detector->counters.own_faults = own_faults();
}

static struct swi_stop_counters read_counters(const struct swi_tasks *tasks,
                                              const struct swi_task *self, uint64_t now_ns)
{
    struct swi_stop_counters counters = {.at_ns = now_ns, .own_faults = own_faults()};
    struct swi_proc_schedstat stat;
    swi_clock_read(CLOCK_THREAD_CPUTIME_ID, &counters.own_cpu_ns);
    swi_clock_read(CLOCK_PROCESS_CPUTIME_ID, &counters.process_cpu_ns);
    if (swi_task_schedstat(tasks, self, &stat) == 0 && stat.slices)
        counters.own_wait_ns = stat.wait_ns + 1;
    return counters;
}

static void keep_counters(struct swi_stop_detector *detector, const struct swi_stop_counters *now,
                          uint64_t stopped_ns)
{
    const struct swi_stop_counters *before = &detector->counters;
    /* The process's clock is a sum over its threads, so with many it is read less often. */
    uint64_t cost = SWI_MIN(swi_now() - now->at_ns, SWI_MS);
    detector->next_reading_ns = now->at_ns + SWI_MAX(READING_INTERVAL, 1000 * cost);
    uint64_t awake = swi_sub_saturating(now->at_ns - before->at_ns, stopped_ns);
    if (before->at_ns && awake >= USUAL_LATENESS)
        detector->usual_cpus =
            (double)(now->process_cpu_ns - before->process_cpu_ns) / (double)awake;
    detector->counters = *now;
}

uint64_t swi_stop_check(struct swi_stop_detector *detector, const struct swi_tasks *tasks,
                        const struct swi_task *self, uint64_t slept_until_ns)
{
    uint64_t now = swi_now();
    uint64_t from = detector->checked_ns ? detector->checked_ns : now;
    uint64_t expected = SWI_MAX(from, slept_until_ns);
    uint64_t late = swi_sub_saturating(now, expected);
    detector->checked_ns = now;
    if (late < USUAL_LATENESS && now < detector->next_reading_ns)
        return 0;
    const struct swi_lateness lateness = {late, slept_until_ns != 0, detector->counters,
                                          read_counters(tasks, self, now), detector->usual_cpus};
    uint64_t stopped = swi_stop_length(&lateness);
    /* The stop may have begun at any time during the sleep. */
    if (stopped)
        swi_stop_log_add(&detector->log, (struct swi_stop){from, expected + stopped});
    keep_counters(detector, &lateness.after, stopped);
    return stopped;
}
