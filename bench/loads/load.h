/* What the workloads share. Each prints its results as lines of "NAME NUMBER". */
#ifndef BENCH_LOAD_H
#define BENCH_LOAD_H

#include <linux/perf_event.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* Calls `leaf` so that its stack has `frames` frames in all, of distinct functions up to 32. */
void call_at_depth(int frames, void (*leaf)(void));

static inline int64_t clock_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

static inline int64_t now_ns(void)
{
    return clock_ns(CLOCK_MONOTONIC);
}

static inline void require(int condition, const char *complaint)
{
    if (condition)
        return;
    (void)fprintf(stderr, "%s\n", complaint);
    exit(1);
}

static inline int number(const char *text)
{
    return (int)strtol(text, NULL, 10);
}

static inline void result(const char *name, double value)
{
    printf("%s %.9g\n", name, value);
}

static inline int by_value(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static inline double median(double *values, size_t count)
{
    qsort(values, count, sizeof *values, by_value);
    return values[count / 2];
}

/* The floor: a perf event on this thread that records only the pc, and wakes nobody. */
static inline int open_floor_event(int hz, uint32_t ring_bytes)
{
    struct perf_event_attr attr = {
        .size = sizeof attr,
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_TASK_CLOCK,
        .sample_period = 1000000000 / (uint64_t)hz,
        .sample_type = PERF_SAMPLE_IP,
        .exclude_kernel = 1,
        .exclude_hv = 1,
        .watermark = 1,
        .wakeup_watermark = ring_bytes,
    };
    return (int)syscall(SYS_perf_event_open, &attr, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
}

#endif
