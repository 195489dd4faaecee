/* Beside 64 busy workers, a watched thread handles short requests. Now and then one misses its
 * deadline of 100 ms: it spends 30 ms in first_wait(), then stays in second_wait() until its log
 * has been written. Usage: stalls COUNT auto|timer */
#include "bench/loads/crowd.h"
#include "bench/loads/load.h"

#include <poll.h>
#include <semaphore.h>
#include <stackwatch/stackwatch.h>
#include <string.h>

static sem_t logged;
static volatile int waits; /* keeps the waits from being tail calls */

static void on_fault(const struct sw_fault *fault, void *context)
{
    (void)context;
    if (fault->kind == SW_FAULT_HANG)
        sem_post(&logged);
}

static __attribute__((noinline)) void first_wait(void)
{
    poll(NULL, 0, 30);
    waits++;
}

static __attribute__((noinline)) void second_wait(void)
{
    struct timespec limit = {time(NULL) + 10, 0};
    require(!sem_timedwait(&logged, &limit), "a stall was not logged");
    waits++;
}

static void handle_short_requests(struct sw_watch *watch, int count)
{
    while (count-- > 0) {
        sw_watch_begin(watch);
        usleep(3000);
        sw_watch_end(watch);
        usleep(7000);
    }
}

int main(int argc, char **argv)
{
    require(argc == 3, "usage: stalls COUNT auto|timer");
    struct sw_sampler_opts sampling = {.size = sizeof sampling,
                                       .engine = strcmp(argv[2], "timer") ? SW_ENGINE_AUTO
                                                                          : SW_ENGINE_TIMER};
    struct sw_monitor_opts opts = {.size = sizeof opts, .callback = on_fault, .log_interval_ms = 1};
    struct sw_watch *watch = NULL;
    sem_init(&logged, 0, 0);
    int failure = sw_sampler_create(&sampling, &opts.sampler) || sw_monitor_start(&opts) ||
                  sw_watch_create("request", 100, &watch);
    require(!failure, sw_last_error());
    start_crowd("pool", 64);
    handle_short_requests(watch, 300);
    for (int i = 0; i < number(argv[1]); i++) {
        handle_short_requests(watch, 50 + i % 7);
        sw_watch_begin(watch);
        first_wait();
        second_wait();
        sw_watch_end(watch);
    }
    return 0;
}
