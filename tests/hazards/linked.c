/* Scenes of a program that links the library, and so has no stand-ins for libc's calls. */
#include "tests/hazards/holdings.h"

#include <poll.h>
#include <sched.h>
#include <stackwatch/stackwatch.h>
#include <sys/mman.h>
#include <sys/signalfd.h>

static struct sw_sampler *start(uint32_t engine)
{
    struct sw_sampler *sampler = NULL;
    const struct sw_sampler_opts opts = {sizeof opts, .freq_hz = 10000, .engine = engine,
                                         .table_bytes = 4096, .log_bytes = 4096};
    require(sw_sampler_create(&opts, &sampler) == 0, sw_last_error());
    return sampler;
}

static struct sw_sampler_stats stats_of(struct sw_sampler *sampler)
{
    struct sw_sampler_stats stats = {.size = sizeof stats};
    CHECK(sw_sampler_get_stats(sampler, &stats) == 0);
    return stats;
}

static void work_until_sampled(struct sw_sampler *sampler)
{
    for (int i = 0; !stats_of(sampler).perf_samples && !stats_of(sampler).timer_samples; i++) {
        CHECK(i < 200);
        sampled_work();
    }
}

static void cycle(int times, uint32_t engine)
{
    for (int i = 0; i < times; i++) {
        struct sw_sampler *sampler = start(engine);
        burn(i % 100 ? 0 : 4 * MS);
        sw_sampler_destroy(sampler);
    }
}

static void cycle_without_leaks(uint32_t engine)
{
    cycle(10, SW_ENGINE_TIMER);
    cycle(100, engine);
    struct holdings before = holdings();
    cycle(5000, engine);
    CHECK(holds_no_more(before));
    CHECK(signal(SIGURG, SIG_DFL) == SIG_DFL);
}

SCENE(starts_and_stops_5000_times)
{
    cycle_without_leaks(SW_ENGINE_AUTO);
}

SCENE(starts_and_stops_5000_times_with_timers)
{
    cycle_without_leaks(SW_ENGINE_TIMER);
}

SCENE(stops_with_a_signal_pending)
{
    sigset_t all;
    sigfillset(&all);
    struct sw_sampler *sampler = start(SW_ENGINE_TIMER);
    CHECK(sigprocmask(SIG_BLOCK, &all, NULL) == 0);
    work_until_signalled();
    sw_sampler_destroy(sampler);
    CHECK(sigpending(&all) == 0 && !sigismember(&all, SIGURG));
    CHECK(sigfillset(&all) == 0 && sigprocmask(SIG_UNBLOCK, &all, NULL) == 0);
}

SCENE(suspends_and_resumes_200_times)
{
    struct sw_sampler *sampler = start(SW_ENGINE_TIMER);
    struct holdings before = {0};
    CHECK(sw_monitor_start(NULL) == 0);
    for (int i = 0; i < 200; i++) {
        CHECK(sw_resume() == 0 && sw_suspend() == 1 && sw_suspend() == 0);
        CHECK(unshare(CLONE_THREAD) == 0); /* which fails unless this is the only thread */
        if (i == 2)
            before = holdings();
    }
    CHECK(holds_no_more(before) && sw_resume() == 0);
    work_until_sampled(sampler);
}

static void report_to_nowhere(void)
{
    CHECK(sw_report_write(open("/dev/null", O_WRONLY), NULL) == 0);
}

SCENE(as_root_traces_over_a_suspend_and_a_bare_fork)
{
    const struct sw_monitor_opts opts = {sizeof opts, .flags = SW_MONITOR_SYSCALLS};
    need(sw_monitor_start(&opts) == 0, sw_last_error());
    size_t threads = holdings().threads;
    CHECK(sw_suspend() == 1 && unshare(CLONE_THREAD) == 0);
    CHECK(sw_resume() == 0 && holdings().threads == threads);
    pid_t child = _Fork();
    if (child == 0) {
        report_to_nowhere();
        _exit(0);
    }
    reap(child);
}

SCENE(reads_a_signalfd_from_before_the_start)
{
    sigset_t all;
    sigfillset(&all);
    CHECK(sigprocmask(SIG_BLOCK, &all, NULL) == 0);
    struct pollfd ready = {signalfd(-1, &all, 0), POLLIN, 0};
    struct sw_sampler *samplers[] = {start(SW_ENGINE_AUTO), start(SW_ENGINE_TIMER)};
    for (uint64_t end = cpu_ns() + 100 * MS; cpu_ns() < end;)
        CHECK(poll(&ready, 1, 0) == 0);
    CHECK(stats_of(samplers[0]).cpu_periods > 900 && stats_of(samplers[1]).lost_no_source > 900);
}

static volatile sig_atomic_t handled;

static void count(int number)
{
    (void)number;
    handled++;
}

SCENE(takes_over_sigurg_unannounced)
{
    struct sw_sampler *sampler = start(SW_ENGINE_TIMER);
    CHECK(signal(SIGURG, count) != SIG_ERR);
    for (int i = 0; *read_text("/proc/self/timers"); i++, sleep_ms(5))
        CHECK(i < 4000);
    handled = 0;
    sampled_work();
    sw_sampler_destroy(sampler);
    CHECK(raise(SIGURG) == 0 && handled == 1);
}

SCENE(handles_sigurg_and_stops_with_a_signal_pending)
{
    sigset_t all;
    sigfillset(&all);
    CHECK(signal(SIGURG, count) != SIG_ERR);
    struct sw_sampler *sampler = start(SW_ENGINE_TIMER);
    CHECK(sigprocmask(SIG_BLOCK, &all, NULL) == 0);
    work_until_signalled();
    sw_sampler_destroy(sampler);
    CHECK(sigprocmask(SIG_UNBLOCK, &all, NULL) == 0 && handled == 0);
    CHECK(raise(SIGURG) == 0 && handled == 1);
}

SCENE(releases_sigurg_first)
{
    struct sw_sampler *sampler = start(SW_ENGINE_TIMER);
    work_until_sampled(sampler);
    CHECK(sw_release_sigurg() == 0 && signal(SIGURG, count) == SIG_DFL);
    sampled_work();
    CHECK(handled == 0 && !*read_text("/proc/self/timers") && stats_of(sampler).lost_no_source);
}

static void start_anew(void)
{
    work_until_sampled(start(SW_ENGINE_AUTO));
}

SCENE(starts_in_a_child_that_ran_no_fork_handlers)
{
    start(SW_ENGINE_TIMER);
    pid_t child = _Fork();
    if (child == 0) {
        start_anew();
        exit(0);
    }
    reap(child);
}

static void *cycle_for_ever(void *unused)
{
    for (;;) {
        cycle(1, SW_ENGINE_TIMER);
        sw_suspend();
    }
    return unused;
}

static void start_and_stop(void)
{
    alarm(60);
    cycle(1, SW_ENGINE_TIMER);
}

/* And exits in the middle of it. */
SCENE(forks_while_another_thread_starts_and_stops)
{
    pthread_t thread;
    CHECK(sw_prepare() == 0 && pthread_create(&thread, NULL, cycle_for_ever, NULL) == 0);
    for (int i = 0; i < 100; i++)
        in_child(start_and_stop);
}

static void *start_while_cancelled(void *unused)
{
    CHECK(pthread_cancel(pthread_self()) == 0);
    cycle(1, SW_ENGINE_AUTO);
    CHECK(sw_monitor_start(NULL) == 0 && sw_suspend() == 1);
    return unused;
}

SCENE(calls_with_a_cancellation_pending)
{
    pthread_t thread;
    void *result;
    CHECK(pthread_create(&thread, NULL, start_while_cancelled, NULL) == 0);
    CHECK(pthread_join(thread, &result) == 0 && result != PTHREAD_CANCELED);
}
