/* Clocks in nanoseconds, and waiting on a word until a deadline. */
#include "base/clock.h"

#include "base/sys.h"
#include "base/vdso.h"

#include <limits.h>
#include <linux/futex.h>

static uint64_t to_ns(struct timespec time)
{
    return (uint64_t)time.tv_sec * SWI_SECOND + (uint64_t)time.tv_nsec;
}

static int read_by_syscall(clockid_t clock, struct timespec *time)
{
    return (int)swi_sys(SYS_clock_gettime, clock, time);
}

/* Not libc's clock_gettime: faketime and its kin shift that away from the clock of the kernel's
 * timeouts and samples, and take locks to do it. */
static uint64_t read_clock(clockid_t clock)
{
    static swi_clock_reader *found; /* every thread finds the same, so relaxed order is enough */
    swi_clock_reader *reader = __atomic_load_n(&found, __ATOMIC_RELAXED);
    if (!reader) {
        reader = swi_vdso_clock_reader();
        reader = reader ? reader : read_by_syscall;
        __atomic_store_n(&found, reader, __ATOMIC_RELAXED);
    }
    struct timespec time = {0};
    reader(clock, &time);
    return to_ns(time);
}

uint64_t swi_now(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

uint64_t swi_coarse_now(void)
{
    return read_clock(CLOCK_MONOTONIC_COARSE);
}

int64_t swi_realtime_offset(void)
{
    uint64_t real = read_clock(CLOCK_REALTIME);
    return (int64_t)(real - swi_now());
}

clockid_t swi_thread_clock(int tid, enum swi_cpu_clock kind)
{
    /* The kernel's encoding. pthread_getcpuclockid would need a pthread_t. */
    const unsigned per_thread = 4;
    return (clockid_t)(~(unsigned)tid << 3 | per_thread | (unsigned)kind);
}

bool swi_clock_read(clockid_t clock, uint64_t *ns)
{
    struct timespec time = {0};
    if (swi_sys(SYS_clock_gettime, clock, &time) < 0)
        return false;
    *ns = to_ns(time);
    return true;
}

unsigned swi_cpu_count(void)
{
    uint64_t mask[8192 / 64] = {0}; /* a mask shorter than the kernel's gets EINVAL */
    unsigned count = 0;
    swi_sys(SYS_sched_getaffinity, 0, sizeof mask, mask);
    for (size_t i = 0; i < SWI_COUNT_OF(mask); i++)
        count += (unsigned)swi_count_bits(mask[i]);
    return SWI_MAX(count, 1U);
}

struct timespec swi_timespec(uint64_t ns)
{
    return (struct timespec){(time_t)(ns / SWI_SECOND), (long)(ns % SWI_SECOND)};
}

bool swi_futex_wait(const uint32_t *word, uint32_t expected, uint64_t deadline_ns)
{
    struct timespec deadline = swi_timespec(deadline_ns);
    return swi_sys(SYS_futex, word, FUTEX_WAIT_BITSET_PRIVATE, expected,
                   deadline_ns == SWI_NEVER ? NULL : &deadline, 0,
                   FUTEX_BITSET_MATCH_ANY) != -ETIMEDOUT;
}

void swi_futex_wake(const uint32_t *word)
{
    swi_sys(SYS_futex, word, FUTEX_WAKE_PRIVATE, INT_MAX);
}

unsigned swi_futex_sleepers(const uint32_t *word)
{
    /* Moves them all to where they are, and wakes none. */
    long moved = swi_sys(SYS_futex, word, FUTEX_REQUEUE_PRIVATE, 0, INT_MAX, word);
    return moved < 0 ? 0 : (unsigned)moved;
}

void swi_sleep_until(uint64_t deadline_ns)
{
    const uint32_t never_changes = 0;
    while (swi_futex_wait(&never_changes, 0, deadline_ns)) {
    }
}
