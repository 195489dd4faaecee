/* A server whose main thread stalls on a lock, because the worker that holds it waits for a reply
 * that is slow to come. The monitor notices, and writes a log that says so.
 *
 *     hang DIR */
#include <stackwatch/stackwatch.h>

#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static pthread_mutex_t db_lock = PTHREAD_MUTEX_INITIALIZER;
static int replica[2];

__attribute__((noinline)) static void sync_replica(void)
{
    char reply;
    pthread_mutex_lock(&db_lock);
    if (read(replica[0], &reply, 1) != 1 || pthread_mutex_unlock(&db_lock) != 0)
        abort();
}

static void *worker(void *unused)
{
    sw_thread_protect();
    pthread_setname_np(pthread_self(), "worker-2");
    sync_replica();
    return unused;
}

__attribute__((noinline)) static void handle_request(void)
{
    pthread_mutex_lock(&db_lock);
    if (pthread_mutex_unlock(&db_lock) != 0)
        abort();
}

/* Once the hang is logged, the replica answers, so that the example ends. */
static void on_fault(const struct sw_fault *fault, void *unused)
{
    (void)unused;
    if (fault->kind != SW_FAULT_HANG)
        return;
    dprintf(STDOUT_FILENO, "%s\n", fault->log_path);
    if (write(replica[1], "", 1) != 1)
        abort();
}

int main(int argc, char **argv)
{
    struct sw_monitor_opts opts = {
        .size = sizeof opts, .dir = argc > 1 ? argv[1] : NULL, .callback = on_fault};
    struct sw_watch *watch;
    if (sw_monitor_start(&opts) < 0 || sw_watch_create("main", 500, &watch) < 0) {
        (void)fprintf(stderr, "stackwatch: %s\n", sw_last_error());
        return 1;
    }
    pthread_t thread;
    if (pipe(replica) != 0 || pthread_create(&thread, NULL, worker, NULL) != 0)
        return 1;
    poll(NULL, 0, 300); /* idle, as an event loop mostly is */

    sw_note_set("request", "GET /orders/17");
    sw_watch_begin(watch);
    handle_request();
    sw_watch_end(watch);

    pthread_join(thread, NULL);
    sw_watch_destroy(watch);
    return 0;
}
