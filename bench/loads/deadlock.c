/* Threads work, then lock each other out in a ring. Gives the time from the deadline until the log
 * has been written. The deadline is a watch's, or with none the time that a cycle must last.
 * Usage: deadlock THREADS WORK_MS watched|unwatched CROWD_KIND CROWD_THREADS */
#include "bench/loads/crowd.h"
#include "bench/loads/load.h"

#include <pthread.h>
#include <stackwatch/stackwatch.h>
#include <stdatomic.h>
#include <string.h>

enum { DEADLINE_MS = 200, THREADS_MAX = 8, PATIENCE_S = 10 };

static pthread_mutex_t locks[THREADS_MAX];
static pthread_barrier_t barrier;
static int threads, watched;
static int64_t work_until_ns;
static _Atomic int64_t watch_began_ns, last_wait_ns;

static void on_fault(const struct sw_fault *fault, void *context)
{
    (void)context;
    int64_t since = watched ? watch_began_ns : last_wait_ns;
    result("late_ns", (double)(now_ns() - since - DEADLINE_MS * INT64_C(1000000)));
    require(access(fault->log_path, R_OK) == 0, "there is no log");
    require(strcasestr(fault->verdict, "deadlock") != NULL, fault->verdict);
    (void)fflush(stdout);
    _exit(0);
}

static void work(void)
{
    while (now_ns() < work_until_ns)
        continue;
}

static void *run_thread(void *own)
{
    long place = (pthread_mutex_t *)own - locks;
    struct sw_watch *watch = NULL;
    require(!watched || place || !sw_watch_create("ring", DEADLINE_MS, &watch), "no watch");
    pthread_mutex_lock(own);
    call_at_depth(32, work);
    pthread_barrier_wait(&barrier);
    if (watch)
        watch_began_ns = now_ns();
    sw_watch_begin(watch);
    last_wait_ns = now_ns();
    pthread_mutex_lock(&locks[(place + 1) % threads]);
    return NULL;
}

int main(int argc, char **argv)
{
    threads = argc == 6 ? number(argv[1]) : 0;
    require(threads > 1 && threads <= THREADS_MAX,
            "usage: deadlock THREADS WORK_MS watched|unwatched CROWD_KIND CROWD_THREADS");
    watched = strcmp(argv[3], "watched") == 0;
    struct sw_monitor_opts opts = {
        .size = sizeof opts, .callback = on_fault, .deadlock_after_ms = watched ? 0 : DEADLINE_MS};
    int failure = sw_monitor_start(&opts);
    require(!failure, sw_last_error());
    start_crowd(argv[4], number(argv[5]));
    work_until_ns = now_ns() + number(argv[2]) * INT64_C(1000000);
    pthread_barrier_init(&barrier, NULL, (unsigned)threads);
    for (int i = 0; i < threads; i++)
        pthread_mutex_init(&locks[i], NULL);
    pthread_t thread;
    for (int i = 0; i < threads; i++)
        require(!pthread_create(&thread, NULL, run_thread, &locks[i]), "cannot start a thread");
    sleep(PATIENCE_S);
    require(0, "the deadlock was not reported");
}
