/* What a sample costs. Threads spin on the clock under a profiler and add up the gaps.
 * Usage: spin none|floor|gperftools|perf|timer HZ MS FRAMES THREADS [LIBRARY...] */
#include "bench/loads/load.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stackwatch/stackwatch.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>

/* Two reads of the clock are some 30 ns apart; an interrupt takes microseconds. */
enum { GAP_NS = 400, WARM_UP_NS = 500000000, FLOOR_RING_BYTES = 512 << 10, THREADS_MAX = 64 };

struct profiler {
    const char *name;
    void (*start)(void);
    double (*samples)(void); /* so far */
};

static int hz, frames;
static int64_t duration_ns;
static pthread_barrier_t barrier;
static _Atomic int64_t spinners_cpu_ns, spinners_useful_ns, spinners_awake_ns;

/* The gaps that the scheduler's ticks made. The kernel puts those at multiples of their period. */
enum { TICKS_MAX = 4096, TICK_DELAY_NS = 100000, PREEMPTION_NS = 400000 };
static int64_t tick_ns;
static _Thread_local double tick_gaps[TICKS_MAX];
static _Thread_local size_t tick_count;

static void note_gap(int64_t from_ns, int64_t to_ns)
{
    static _Thread_local int64_t last_tick;
    if (from_ns % tick_ns > TICK_DELAY_NS && from_ns / tick_ns == to_ns / tick_ns)
        return;
    double length = (double)(to_ns - from_ns);
    if (tick_count && last_tick == to_ns / tick_ns)
        tick_gaps[tick_count - 1] += length;
    else if (tick_count < TICKS_MAX && length < PREEMPTION_NS)
        tick_gaps[tick_count++] = length;
    last_tick = to_ns / tick_ns;
}

static void start_nothing(void)
{
}

static double no_samples(void)
{
    return 0;
}

static struct perf_event_mmap_page *floor_ring;

static void start_floor(void)
{
    floor_ring = mmap(NULL, (size_t)getpagesize() + FLOOR_RING_BYTES, PROT_READ, MAP_SHARED,
                      open_floor_event(hz, FLOOR_RING_BYTES), 0);
    require(floor_ring != MAP_FAILED, "cannot open or map a perf event");
}

static double floor_samples(void)
{
    return (double)__atomic_load_n(&floor_ring->data_head, __ATOMIC_ACQUIRE) / 16;
}

static void *gperftools;

/* It takes its rate and its clock from the environment. */
static void start_gperftools(void)
{
    gperftools = dlopen("libprofiler.so.0", RTLD_NOW);
    require(gperftools != NULL, "cannot load libprofiler.so.0");
    require(((int (*)(const char *))dlsym(gperftools, "ProfilerStart"))("spin.prof"),
            "ProfilerStart failed");
}

static double gperftools_samples(void)
{
    struct {
        int enabled;
        time_t start_time;
        char profile_name[1024];
        int samples_gathered;
    } state;
    ((void (*)(void))dlsym(gperftools, "ProfilerFlush"))();
    ((void (*)(void *))dlsym(gperftools, "ProfilerGetCurrentState"))(&state);
    return state.samples_gathered;
}

static struct sw_sampler *sampler;
static struct sw_sampler_stats stats = {.size = sizeof stats};

static void start_stackwatch(enum sw_engine engine)
{
    struct sw_sampler_opts opts = {.size = sizeof opts,
                                   .capture_path = "spin.capture",
                                   .freq_hz = (uint32_t)hz,
                                   .engine = engine};
    int failure = sw_sampler_create(&opts, &sampler);
    require(!failure, sw_last_error());
}

static void start_perf(void)
{
    start_stackwatch(SW_ENGINE_PERF);
}

static void start_timer(void)
{
    start_stackwatch(SW_ENGINE_TIMER);
}

static double stackwatch_samples(void)
{
    int failure = sw_sampler_get_stats(sampler, &stats);
    require(!failure, sw_last_error());
    return (double)(stats.perf_samples + stats.timer_samples);
}

static const struct profiler profilers[] = {
    {"none", start_nothing, no_samples},
    {"floor", start_floor, floor_samples},
    {"gperftools", start_gperftools, gperftools_samples},
    {"perf", start_perf, stackwatch_samples},
    {"timer", start_timer, stackwatch_samples},
};

/* A number in the file's first line, after so many others. */
static int64_t read_field(const char *path, int place)
{
    char line[256];
    FILE *file = fopen(path, "re");
    require(file && fgets(line, sizeof line, file), "cannot read /proc");
    (void)fclose(file);
    char *next = line + strcspn(line, "0123456789");
    while (place--)
        (void)strtoll(next, &next, 10);
    return strtoll(next, NULL, 10);
}

static int64_t waited_for_cpu_ns(void)
{
    return read_field("/proc/thread-self/schedstat", 1);
}

/* A thread's CPU clock is the better measure, as it leaves out what a hypervisor takes. But a
 * kernel that accounts for interrupts apart leaves out the very thing that is measured here. */
static int cpu_clock_counts_interrupts(void)
{
    return read_field("/proc/stat", 5) == 0;
}

static void spin(void)
{
    int64_t waited = waited_for_cpu_ns();
    int64_t cpu = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    int64_t start = now_ns();
    int64_t useful = 0;
    int64_t last = start;
    while (last < start + duration_ns) {
        int64_t now = now_ns();
        if (now - last < GAP_NS)
            useful += now - last;
        else
            note_gap(last, now);
        last = now;
    }
    spinners_cpu_ns += clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu;
    spinners_awake_ns += last - start - (waited_for_cpu_ns() - waited);
    spinners_useful_ns += useful;
}

static void *run_spinner(void *unused)
{
    for (;;) {
        pthread_barrier_wait(&barrier);
        call_at_depth(frames, spin);
        pthread_barrier_wait(&barrier);
    }
    return unused;
}

static void spin_all(int64_t ns)
{
    duration_ns = ns;
    tick_count = 0;
    spinners_cpu_ns = spinners_useful_ns = spinners_awake_ns = 0;
    pthread_barrier_wait(&barrier);
    call_at_depth(frames, spin);
    pthread_barrier_wait(&barrier);
}

static double lost(const struct sw_sampler_stats *counts)
{
    return (double)(counts->lost_ring_full + counts->lost_throttled + counts->lost_invalid +
                    counts->lost_table_full + counts->lost_log_full + counts->lost_no_source);
}

static void measure(const struct profiler *profiler, int64_t ns)
{
    profiler->start();
    if (profiler->start != start_nothing)
        spin_all(WARM_UP_NS);
    double samples = profiler->samples();
    const struct sw_sampler_stats before = stats;
    int64_t process_cpu = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    spin_all(ns);
    result("samples", profiler->samples() - samples);
    process_cpu = clock_ns(CLOCK_PROCESS_CPUTIME_ID) - process_cpu;
    result("others_ns", (double)(process_cpu - spinners_cpu_ns));
    result("cpu_ns", (double)spinners_cpu_ns);
    result("useful_ns", (double)spinners_useful_ns);
    int64_t running_ns = cpu_clock_counts_interrupts() ? spinners_cpu_ns : spinners_awake_ns;
    result("gaps_ns", (double)(running_ns - spinners_useful_ns));
    result("tick_gap_ns", median(tick_gaps, tick_count));
    result("ticks", (double)tick_count);
    result("lost", lost(&stats) - lost(&before));
    result("truncated", (double)(stats.truncated_samples - before.truncated_samples));
    result("process_ns", (double)clock_ns(CLOCK_PROCESS_CPUTIME_ID));
}

int main(int argc, char **argv)
{
    require(argc >= 6, "usage: spin PROFILER HZ MS FRAMES THREADS [LIBRARY...]");
    struct timespec tick;
    clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
    tick_ns = tick.tv_nsec;
    hz = number(argv[2]);
    frames = number(argv[4]);
    int threads = number(argv[5]);
    require(hz > 0 && threads > 0 && threads <= THREADS_MAX, "HZ or THREADS is out of range");
    for (int i = 6; i < argc; i++)
        require(dlopen(argv[i], RTLD_NOW) != NULL, "cannot load a library");
    pthread_barrier_init(&barrier, NULL, (unsigned)threads);
    for (pthread_t thread; --threads;)
        require(!pthread_create(&thread, NULL, run_spinner, NULL), "cannot start a thread");
    for (size_t i = 0; i < sizeof profilers / sizeof *profilers; i++)
        if (strcmp(argv[1], profilers[i].name) == 0) {
            measure(&profilers[i], number(argv[3]) * INT64_C(1000000));
            return 0;
        }
    require(0, "no such profiler");
}
