/* Preloaded into a real program: samples it at 1 kHz, and prints the unwind cache's hits at exit,
 * in all and after BENCH_WARM_UP_S seconds. */
#include "bench/loads/load.h"

#include <pthread.h>
#include <stackwatch/stackwatch.h>

static struct sw_sampler *sampler;
static struct sw_sampler_stats warm = {.size = sizeof warm};

static void *note_warm_up(void *seconds)
{
    for (unsigned left = (unsigned)number(seconds); left;)
        left = sleep(left);
    sw_sampler_get_stats(sampler, &warm);
    return NULL;
}

__attribute__((constructor)) static void start(void)
{
    struct sw_sampler_opts opts = {.size = sizeof opts, .freq_hz = 1000};
    int failure = sw_sampler_create(&opts, &sampler);
    require(!failure, sw_last_error());
    char *seconds = getenv("BENCH_WARM_UP_S");
    pthread_t thread;
    require(seconds && !pthread_create(&thread, NULL, note_warm_up, seconds),
            "BENCH_WARM_UP_S is not set, or a thread cannot start");
}

static double percent(uint64_t hits, uint64_t misses)
{
    return 100 * (double)hits / (double)(hits + misses);
}

__attribute__((destructor)) static void finish(void)
{
    struct sw_sampler_stats all = {.size = sizeof all};
    if (sw_sampler_get_stats(sampler, &all) != 0)
        return;
    result("hits", percent(all.rule_cache_hits, all.rule_cache_misses));
    result("warm_hits", percent(all.rule_cache_hits - warm.rule_cache_hits,
                                all.rule_cache_misses - warm.rule_cache_misses));
    result("misses", (double)all.rule_cache_misses);
    result("stacks", (double)(all.perf_samples + all.timer_samples + all.blocked_samples));
    result("truncated", (double)all.truncated_samples);
    (void)fflush(stdout);
}
