/* Threads that stand for the rest of a service. */
#include "bench/loads/crowd.h"

#include "bench/loads/load.h"

#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

enum { STACK_BYTES = 128 << 10 };

static pthread_mutex_t *locks; /* the caller's, then one for each thread */
static pthread_barrier_t all_locked;
static _Atomic int64_t lesser_ns, mixed_ns;

static int place_of(const pthread_mutex_t *own)
{
    return (int)(own - locks) - 1;
}

static void work(void)
{
    for (volatile int i = 0; i < 20000; i++)
        continue;
}

static void *idle(void *own)
{
    for (;;)
        pause();
    return own;
}

static void *serve(void *own)
{
    for (;;) {
        work();
        poll(NULL, 0, 10 + place_of(own) % 20);
    }
    return own;
}

static __attribute__((noinline)) void lesser_wait(int ms)
{
    int64_t start = now_ns();
    poll(NULL, 0, ms);
    lesser_ns += now_ns() - start;
}

static void *serve_with_two_waits(void *own)
{
    int scale = 1 + place_of(own) % 3;
    for (;;) {
        int64_t start = now_ns();
        work();
        lesser_wait(6 * scale);
        work();
        poll(NULL, 0, 14 * scale);
        mixed_ns += now_ns() - start;
    }
    return own;
}

static void *wait_for_caller(void *own)
{
    pthread_mutex_lock(locks);
    return own;
}

static void *wait_for_neighbour(void *own)
{
    pthread_mutex_lock(own);
    pthread_barrier_wait(&all_locked);
    pthread_mutex_lock(&locks[place_of(own)]);
    return own;
}

void start_crowd(const char *kind, int count)
{
    static const struct {
        const char *name;
        void *(*run)(void *own_lock);
    } kinds[] = {{"idle", idle},
                 {"pool", serve},
                 {"mixed", serve_with_two_waits},
                 {"mutex", wait_for_caller},
                 {"chain", wait_for_neighbour}};
    size_t which = 0;
    while (strcmp(kinds[which].name, kind) != 0)
        require(++which < sizeof kinds / sizeof *kinds, "there is no such kind of thread");
    locks = calloc((size_t)count + 1, sizeof(pthread_mutex_t));
    require(locks != NULL, "out of memory");
    pthread_mutex_lock(locks);
    pthread_barrier_init(&all_locked, NULL, count ? (unsigned)count : 1);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    pthread_t thread;
    for (int i = 1; i <= count; i++)
        require(!pthread_create(&thread, &attributes, kinds[which].run, &locks[i]),
                "cannot start a thread");
}

double lesser_wait_percent(void)
{
    return mixed_ns ? 100.0 * (double)lesser_ns / (double)mixed_ns : 0;
}
