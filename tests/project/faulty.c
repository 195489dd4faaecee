/* A program from outside the project: hangs on a lock until that is logged, then crashes.
 *
 *     faulty DIR [recursive] */
#include <stackwatch/stackwatch.h>

#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static sem_t taken;
static sem_t logged;
static int *volatile nowhere;

__attribute__((noinline)) static void hold_lock(void)
{
    if (pthread_mutex_lock(&lock) || sem_post(&taken) || sem_wait(&logged) ||
        pthread_mutex_unlock(&lock))
        abort();
}

static void *holder_main(void *unused)
{
    hold_lock();
    return unused;
}

__attribute__((noinline)) static void want_lock(void)
{
    if (pthread_mutex_lock(&lock))
        abort();
}

__attribute__((noinline)) static void store_nowhere(void)
{
    *nowhere = 1;
}

static void on_fault(const struct sw_fault *fault, void *unused)
{
    (void)unused;
    if (fault->kind == SW_FAULT_HANG)
        sem_post(&logged);
}

int main(int argc, char **argv)
{
    struct sw_monitor_opts opts = {.size = sizeof opts, .callback = on_fault};
    struct sw_watch *watch;
    pthread_t holder;
    pthread_mutexattr_t recursive;
    opts.dir = argv[1];
    if (argc > 2 && (pthread_mutexattr_init(&recursive) ||
                     pthread_mutexattr_settype(&recursive, PTHREAD_MUTEX_RECURSIVE) ||
                     pthread_mutex_init(&lock, &recursive)))
        return 1;
    if (sw_monitor_start(&opts) < 0 || sw_watch_create("main", 300, &watch) < 0) {
        (void)fprintf(stderr, "stackwatch: %s\n", sw_last_error());
        return 1;
    }
    if (sem_init(&taken, 0, 0) || sem_init(&logged, 0, 0) ||
        pthread_create(&holder, NULL, holder_main, NULL) || sem_wait(&taken))
        return 1;
    sw_watch_begin(watch);
    want_lock();
    sw_watch_end(watch);
    store_nowhere();
    return 0;
}
