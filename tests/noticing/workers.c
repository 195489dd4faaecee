/* A healthy main loop, with workers that are stuck or only idle: workers SCENE. It prints a line
 * once they are under way. With LINKED it starts the monitor, and a second argument opts in. */
#include "tests/monitor/fixtures/scene.h"

#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>

#ifdef LINKED
#include <stackwatch/stackwatch.h>
#endif

static pthread_mutex_t db_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t cache_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t table_lock = PTHREAD_RWLOCK_INITIALIZER;
static int held[2]; /* a holder writes a byte once it has its lock */

static void say(const char *line)
{
    require(dprintf(STDOUT_FILENO, "%s\n", line) > 0);
}

FRAME void listen_idly(void)
{
    say("ready");
    for (;;)
        poll(NULL, 0, 50);
}

FRAME void *sync_replica(void *lock)
{
    int never[2];
    pthread_mutex_lock(lock);
    require(pipe(never) == 0 && write(held[1], "", 1) == 1);
    require(read(never[0], &(char){0}, 1) == 1);
    return NULL;
}

FRAME void *query(void *lock)
{
    pthread_mutex_lock(lock);
    stay();
    return NULL;
}

FRAME void *fill_cache(void *unused)
{
    pthread_mutex_lock(&cache_lock);
    require(write(held[1], "", 1) == 1);
    query(&db_lock);
    return unused;
}

static void start_holder(const char *name, void *(*holder)(void *), void *lock)
{
    spawn(name, holder, lock);
    require(read(held[0], &(char){0}, 1) == 1);
}

/* Two locks, and waiters that come at different times. */
static void pile_up(void)
{
    start_holder("replica", sync_replica, &db_lock);
    start_holder("filler", fill_cache, NULL);
    for (int i = 0; i < 6; i++) {
        spawn("worker", query, i % 2 ? &db_lock : &cache_lock);
        usleep(50000);
    }
}

static void two_causes(void)
{
    start_holder("replica", sync_replica, &db_lock);
    start_holder("archive", sync_replica, &cache_lock);
    for (int i = 0; i < 4; i++)
        spawn("worker", query, i % 2 ? &db_lock : &cache_lock);
    listen_idly();
}

static void main_too(void)
{
    pile_up();
    say("ready");
    poll(NULL, 0, 1);
    query(&db_lock);
}

FRAME void *write_table(void *unused)
{
    pthread_rwlock_wrlock(&table_lock);
    return unused;
}

static void behind_readers(void)
{
    pthread_rwlock_rdlock(&table_lock);
    spawn("worker", write_table, NULL);
    listen_idly();
}

FRAME void *take_turns_to_accept(void *listener)
{
    pthread_mutex_lock(&db_lock);
    require(accept(*(int *)listener, NULL, NULL) >= 0);
    return NULL;
}

FRAME void *await_job(void *unused)
{
    static pthread_cond_t job = PTHREAD_COND_INITIALIZER;
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    while (!unused)
        pthread_cond_wait(&job, &lock);
    return unused;
}

FRAME void *join_pool(void *unused)
{
    pthread_join(spawn("pool", await_job, NULL), NULL);
    return unused;
}

FRAME void *share_a_busy_lock(void *unused)
{
    while (!unused) {
        pthread_mutex_lock(&cache_lock);
        usleep(5000);
        pthread_mutex_unlock(&cache_lock);
        usleep(20000);
    }
    return unused;
}

static void healthy(void)
{
    static int listener;
    listener = socket(AF_UNIX, SOCK_STREAM, 0);
    const struct sockaddr_un address = {AF_UNIX, "socket"};
    require(bind(listener, (const void *)&address, sizeof address) == 0 &&
            listen(listener, 1) == 0);
    for (int i = 0; i < 3; i++) {
        spawn("acceptor", take_turns_to_accept, &listener);
        spawn("joiner", join_pool, NULL);
        spawn("busy", share_a_busy_lock, NULL);
    }
    listen_idly();
}

FRAME void *crunch(void *unused)
{
    burn(60000);
    return unused;
}

FRAME void *write_log(void *unused)
{
    static const char line[4096];
    int ends[2];
    require(pipe(ends) == 0);
    while (write(ends[1], line, sizeof line) > 0) {
    }
    return unused;
}

/* ---- Ways to meet SIGTERM ---- */

static void main_is_stuck(void)
{
    start_holder("replica", sync_replica, &db_lock);
    say("ready");
    query(&db_lock);
}

FRAME void await_reply(void)
{
    int never[2];
    require(pipe(never) == 0);
    say("ready");
    poll(&(struct pollfd){never[0], POLLIN, 0}, 1, -1);
    _exit(1);
}

static void on_term(int number, siginfo_t *info, void *context)
{
    sigset_t mask;
    struct sigaction now;
    require(sigprocmask(SIG_BLOCK, NULL, &mask) == 0 && sigaction(number, NULL, &now) == 0);
    require(context && info->si_pid == getppid() && now.sa_handler == SIG_DFL);
    _exit(sigismember(&mask, SIGUSR1) && !sigismember(&mask, SIGUSR2) ? 7 : 1);
}

static void handles(void)
{
    struct sigaction action = {.sa_sigaction = on_term,
                               .sa_flags = (int)(SA_SIGINFO | SA_RESETHAND)};
    struct sigaction old;
    sigaddset(&action.sa_mask, SIGUSR1);
    require(sigaction(SIGTERM, &action, &old) == 0 && old.sa_handler == SIG_DFL);
    require(sigaction(SIGTERM, NULL, &old) == 0 && old.sa_sigaction == on_term);
    main_is_stuck();
}

static void die_by_it(int number)
{
    require(signal(number, SIG_DFL) == die_by_it && raise(number) == 0);
}

static void raises_again(void)
{
    require(signal(SIGTERM, die_by_it) == SIG_DFL);
    main_is_stuck();
}

static void ignores(void)
{
    require(signal(SIGTERM, SIG_IGN) == SIG_DFL);
    await_reply();
}

static sigset_t block_term(void)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGTERM);
    sigprocmask(SIG_BLOCK, &set, NULL);
    return set;
}

static void waits_for_it(void)
{
    const sigset_t set = block_term();
    pile_up();
    say("ready");
    require(sigwaitinfo(&set, NULL) == SIGTERM);
    _exit(7);
}

static void never_reads_it(void)
{
    const sigset_t set = block_term();
    require(signalfd(-1, &set, 0) >= 0);
    main_is_stuck();
}

/* ---- A stall that holds up the monitor too ---- */

/* Copying page tables keeps the address space locked. They are made without any memory in them. */
FRAME void slow_fork(void)
{
    const size_t size = (size_t)8 << 30;
    char *heap = mmap(NULL, size, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    enum { POPULATE_READ = 22, STEP = 16 << 20 };
    if (heap == MAP_FAILED || madvise(heap, size, MADV_NOHUGEPAGE) != 0)
        _exit(77);
    for (size_t at = 0; at < size; at += STEP)
        if (madvise(heap + at, STEP, POPULATE_READ) != 0)
            _exit(77);
    heap[0] = 1;
    poll(NULL, 0, 100);
    if (fork() == 0)
        _exit(0);
    poll(NULL, 0, 1);
    exit(0);
}

/* The test has put the whole process on one CPU. */
FRAME void hog_the_cpu(void)
{
    poll(NULL, 0, 100);
    if (sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){1}) != 0)
        _exit(77);
    burn(300);
    poll(NULL, 0, 1);
    exit(0);
}

enum { CHAIN = 1000 };

static void *join_chain(void *argument)
{
    pthread_mutex_t *own = argument;
    pthread_mutex_lock(own);
    require(write(held[1], "", 1) == 1);
    return query(own - 1);
}

static void long_chain(void)
{
    static pthread_mutex_t locks[CHAIN];
    start_holder("replica", sync_replica, locks);
    for (size_t i = 1; i < CHAIN; i++)
        start_holder("link", join_chain, &locks[i]);
    listen_idly();
}

SCENE(one_cause, (pile_up(), listen_idly()))
SCENE(busy_worker, (spawn("cruncher", crunch, NULL), healthy()))
SCENE(full_pipe, (spawn("logger", write_log, NULL), healthy()))

int main(int argc, char **argv)
{
    static const struct scene scenes[] = {
        {"one-cause", one_cause},       {"two-causes", two_causes},
        {"main-too", main_too},         {"behind-readers", behind_readers},
        {"healthy", healthy},           {"busy-worker", busy_worker},
        {"full-pipe", full_pipe},       {"main-is-stuck", main_is_stuck},
        {"in-poll", await_reply},       {"handles", handles},
        {"raises-again", raises_again}, {"ignores", ignores},
        {"sigwait", waits_for_it},      {"signalfd", never_reads_it},
        {"slow-fork", slow_fork},       {"real-time", hog_the_cpu},
        {"long-chain", long_chain},
    };
    require(argc >= 2 && pipe(held) == 0);
#ifdef LINKED
    struct sw_monitor_opts opts = {.size = sizeof opts};
    if (argc > 2) {
        opts.lock_hang_after_ms = 300;
        opts.dump_signals = SW_SIGNAL_BIT(SIGTERM);
    }
    require(sw_monitor_start(&opts) == 0);
#endif
    play(scenes, COUNT(scenes), argv[1]);
    return 0;
}
