/* Programs for `stackwatch inspect`. Each prints "ready", and ends with status 3 if a system call
 * is interrupted or cut short. */
#include "tests/monitor/fixtures/scene.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/prctl.h>

static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;
static volatile sig_atomic_t signals_seen;

static void announce(void)
{
    puts("ready");
    fflush(stdout);
}

FRAME void compute(void)
{
    for (;;)
        stay();
}

FRAME void await_events(int epoll_fd, int timeout_ms)
{
    struct epoll_event event;
    if (epoll_wait(epoll_fd, &event, 1, timeout_ms) < 0)
        _exit(3);
}

/* `pattern` is how long to compute between two waits, in milliseconds; -1 for one endless wait. */
static void *serve(void *pattern)
{
    int epoll_fd = epoll_create1(0);
    for (long work_ms = (long)pattern;;) {
        await_events(epoll_fd, work_ms < 0 ? -1 : 1);
        burn(work_ms);
    }
    return NULL;
}

static void *read_much(void *unused)
{
    const size_t size = 64 << 20;
    char *buffer = malloc(size);
    int fd = open("/dev/zero", O_RDONLY);
    require(read(fd, buffer, size) == (ssize_t)size);
    announce();
    while (read(fd, buffer, size) == (ssize_t)size)
        burn(5);
    _exit(3);
    return unused;
}

static void *hold_table(void *unused)
{
    pthread_mutex_lock(&table_lock);
    announce();
    compute();
    return unused;
}

FRAME void update_table(void)
{
    while (pthread_mutex_trylock(&table_lock) == 0) {
        pthread_mutex_unlock(&table_lock);
        usleep(1000);
    }
    pthread_mutex_lock(&table_lock);
    stay();
}

static void count_signal(int number)
{
    (void)number;
    signals_seen++;
}

/* Its own signals stop it too while it is traced, and must all be handed on. */
static void signal_itself(void)
{
    signal(SIGUSR1, count_signal);
    announce();
    for (;;) {
        signals_seen = 0;
        raise(SIGUSR1);
        if (!signals_seen)
            _exit(3);
    }
}

SCENE(idle, announce(); serve((void *)-1))
SCENE(serving, announce(); serve(NULL))
SCENE(busy, announce(); compute())
SCENE(locked, spawn("holder", hold_table, NULL); update_table())
SCENE(closed, prctl(PR_SET_DUMPABLE, 0); announce(); rest())
SCENE(mixed, spawn("idle", serve, (void *)-1); spawn("quick", serve, NULL);
      spawn("reader", read_much, NULL); serve((void *)25))

int main(int argc, char **argv)
{
    static const struct scene scenes[] = {
        {"idle", idle},
        {"serving", serving},
        {"busy", busy},
        {"locked", locked},
        {"closed", closed},
        {"mixed", mixed},
        {"signals", signal_itself},
    };
    require(argc == 2);
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    play(scenes, COUNT(scenes), argv[1]);
}
