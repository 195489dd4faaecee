/* Programs that fork, exec and end in unusual ways. */
#include "tests/hazards/scenes/scene.h"

#include <sched.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/syscall.h>

static char *const run_true[] = {"/bin/true", NULL};

/* A signal that is pending makes fork start again, and here it takes longer than a period. */
SCENE(forks_a_large_heap)
{
    const size_t size = (size_t)256 << 20;
    char *heap = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(heap != MAP_FAILED);
    madvise(heap, size, MADV_NOHUGEPAGE);
    /* Reading maps the zero page, which costs fork as much as a page of its own. */
    heap[0] = 1;
    for (size_t at = 0; at < size; at += 4096)
        (void)((volatile char *)heap)[at];
    for (int i = 0; i < 20; i++) {
        pid_t child = fork();
        if (child == 0)
            _exit(heap[0] - 1);
        reap(child);
    }
    sampled_work();
}

static void work_once_sampled(void)
{
    await_source();
    sampled_work();
}

static void fork_again(void)
{
    in_child(work_once_sampled);
}

SCENE(forks_twice_from_a_thread)
{
    in_thread(fork_again, 0);
}

SCENE(daemonizes)
{
    CHECK(daemon(0, 1) == 0);
    if (fork() != 0)
        _exit(0);
    closefrom(3);
    work_once_sampled();
    puts("the daemon ran");
}

FRAME static pid_t vfork_true(void)
{
    pid_t child = vfork(); /* NOLINT(*vfork) */
    if (child == 0) {
        execv(run_true[0], run_true);
        _exit(1);
    }
    return child;
}

SCENE(spawns_in_every_way)
{
    for (int i = 0; i < 5; i++) {
        pid_t child = vfork_true();
        reap(child);
        CHECK(posix_spawn(&child, run_true[0], NULL, NULL, run_true, environ) == 0);
        reap(child);
        CHECK(system("exit 3") == 3 << 8); /* NOLINT(cert-env33-c) */
        child = (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
        if (child == 0)
            exit(0);
        reap(child);
    }
    CHECK(waitpid(-1, NULL, __WALL) == -1 && errno == ECHILD);
    sampled_work();
}

SCENE(fails_to_exec)
{
    CHECK(execv("/absent", run_true) == -1 && errno == ENOENT);
    sampled_work();
}

/* None of these runs destructors, and each comes before the first chunk of the capture is due. */
SCENE(ends_by_execlp)
{
    sampled_work();
    execlp("echo", "echo", "one", "two", NULL);
}

SCENE(ends_by_execle)
{
    sampled_work();
    execle("/usr/bin/env", "env", NULL, (char *[]){"ONLY=this", NULL});
}

SCENE(ends_by_quick_exit)
{
    sampled_work();
    quick_exit(0);
}

/* Prints all that exec passes on, in a program that stackwatch does not enter. */
SCENE(execs_with_signals_blocked)
{
    sigset_t all;
    sigfillset(&all);
    sampled_work();
    CHECK(sigprocmask(SIG_BLOCK, &all, NULL) == 0);
    work_until_signalled();
    execve("/proc/self/exe", (char *[]){"host", "_show_inheritance", NULL}, (char *[]){NULL});
    CHECK(false);
}

SCENE(_show_inheritance)
{
    for (int fd = 3; fd < 1024; fd++)
        CHECK(fcntl(fd, F_GETFD) == -1);
    CHECK(!*read_text("/proc/self/timers"));
    printf("%.120s\n", strstr(read_text("/proc/self/status"), "SigPnd"));
}

static void say_goodbye(void)
{
    printf("and atexit");
}

static void *outlive(void *main_thread)
{
    CHECK(pthread_join(*(pthread_t *)main_thread, NULL) == 0);
    sampled_work();
    sampled_work();
    printf("the last thread, ");
    return NULL;
}

SCENE(ends_its_main_thread_first)
{
    static pthread_t main_thread;
    pthread_t other;
    main_thread = pthread_self();
    CHECK(atexit(say_goodbye) == 0 && pthread_create(&other, NULL, outlive, &main_thread) == 0);
    printf("Unflushed: main, ");
    pthread_exit(NULL);
}

SCENE(ends_its_only_thread)
{
    sampled_work();
    printf("unflushed");
    pthread_exit(NULL);
}

SCENE(ends_the_only_thread_of_a_child)
{
    in_child(ends_its_only_thread);
    await_source();
    sampled_work();
}

static void *cancel_at_once(void *unused)
{
    CHECK(pthread_cancel(pthread_self()) == 0);
    burn(30 * MS);
    pid_t child = fork();
    if (child == 0)
        _exit(0);
    CHECK(pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL) == 0);
    reap(child);
    return unused;
}

SCENE(has_a_cancellation_pending)
{
    pthread_t thread;
    void *result;
    CHECK(pthread_create(&thread, NULL, cancel_at_once, NULL) == 0);
    CHECK(pthread_join(thread, &result) == 0 && result != PTHREAD_CANCELED);
    sampled_work();
}
