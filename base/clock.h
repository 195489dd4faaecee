/* Clocks in nanoseconds, and waiting on a word until a deadline. All signal-safe. */
#ifndef SWI_BASE_CLOCK_H
#define SWI_BASE_CLOCK_H

#include "base/util.h"

#include <time.h>

/* CLOCK_MONOTONIC: the clock of every time that we keep. */
uint64_t swi_now(void);

/* swi_now() as it was at the last scheduler tick, read in a fifth of the time. */
uint64_t swi_coarse_now(void);

/* What to add to swi_now() to get CLOCK_REALTIME. */
int64_t swi_realtime_offset(void);

static inline uint64_t swi_realtime_now(void)
{
    return swi_now() + (uint64_t)swi_realtime_offset();
}

enum swi_cpu_clock {
    SWI_CPU_TICKS = 0,      /* user and kernel time, as scheduler ticks found them */
    SWI_CPU_USER_TICKS = 1, /* the user part of that */
    SWI_CPU_EXACT = 2,
};

/* The id of a CPU clock of a thread in this process. */
clockid_t swi_thread_clock(int tid, enum swi_cpu_clock kind);

/* Reads any clock by system call. False for the clock of a thread that has ended. */
bool swi_clock_read(clockid_t clock, uint64_t *ns);

/* The CPUs that the calling thread may run on. */
unsigned swi_cpu_count(void);

struct timespec swi_timespec(uint64_t ns);

/* Sleeps while *word is `expected`. It may return early; false means that the deadline
 * (by swi_now(), or SWI_NEVER) has passed. */
bool swi_futex_wait(const uint32_t *word, uint32_t expected, uint64_t deadline_ns);
void swi_futex_wake(const uint32_t *word);

/* How many threads are asleep on the word. */
unsigned swi_futex_sleepers(const uint32_t *word);

void swi_sleep_until(uint64_t deadline_ns);

#endif
