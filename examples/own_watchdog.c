/* A program with a watchdog of its own adds stackwatch's report to its log, here stdout. */
#include <stackwatch/stackwatch.h>

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { DEADLINE_MS = 400 };

static atomic_int worker_tid;
static atomic_bool cancelled;

__attribute__((noinline)) static void search_forever(void)
{
    while (!cancelled) {
    }
}

static void *worker(void *unused)
{
    worker_tid = (int)syscall(SYS_gettid);
    search_forever();
    return unused;
}

int main(void)
{
    struct sw_sampler *sampler; /* gives the report its history */
    if (sw_sampler_create(NULL, &sampler) < 0) {
        (void)fprintf(stderr, "stackwatch: %s\n", sw_last_error());
        return 1;
    }
    pthread_t thread;
    if (pthread_create(&thread, NULL, worker, NULL) != 0)
        return 1;
    usleep(DEADLINE_MS * 1000);

    dprintf(STDOUT_FILENO, "=== the app's own watchdog log ===\n");
    struct sw_report_opts report = {
        .size = sizeof report, .name = "search", .tid = worker_tid, .stalled_ms = DEADLINE_MS};
    int result = sw_report_write(STDOUT_FILENO, &report);
    if (result < 0)
        (void)fprintf(stderr, "stackwatch: %s\n", sw_last_error());

    cancelled = true;
    pthread_join(thread, NULL);
    sw_sampler_destroy(sampler);
    return result < 0;
}
