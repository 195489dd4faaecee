/* Scenes that reach the kernel by libc's less usual names, for preload_test.py. */
#include "tests/hazards/scenes/scene.h"

#include <dlfcn.h>
#include <mqueue.h>
#include <poll.h>
#include <sys/syscall.h>
#include <threads.h>

static int *volatile nowhere;
static volatile int bottomless = 1;
static char *const true_argv[] = {"true", NULL};

static FRAME int recurse(void *unused) // NOLINT(misc-no-recursion)
{
    volatile char frame[512] = {0};
    return bottomless ? recurse(unused) + frame[0] : 0;
}

static void recurse_when_notified(union sigval value)
{
    CHECK(value.sival_int == 7);
    recurse(NULL);
}

static struct sigevent notification = {.sigev_notify = SIGEV_THREAD,
                                       .sigev_notify_function = recurse_when_notified,
                                       .sigev_value = {.sival_int = 7}};

static void *from_libc(const char *name)
{
    void *function = dlsym(RTLD_DEFAULT, name);
    need(function != NULL, name);
    return function;
}

static void need_notifications_in_libc(void)
{
    from_libc("_Fork"); /* of the same release */
}

static int answer(void *argument)
{
    return *(int *)argument;
}

SCENE(overflows_a_c11_thread)
{
    thrd_t thread;
    int result = 0;
    CHECK(thrd_create(&thread, answer, &(int){-42}) == thrd_success);
    CHECK(thrd_join(thread, &result) == thrd_success && result == -42);
    CHECK(thrd_create(&thread, recurse, NULL) == thrd_success);
    CHECK(thrd_join(thread, NULL) == thrd_success);
}

SCENE(overflows_a_timers_thread)
{
    timer_t timer;
    need_notifications_in_libc();
    CHECK(timer_create(CLOCK_MONOTONIC, &notification, &timer) == 0);
    CHECK(timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 1}, NULL) == 0);
    sleep(30);
}

SCENE(overflows_a_queues_thread)
{
    char name[32];
    need_notifications_in_libc();
    (void)snprintf(name, sizeof name, "/hazard-%d", getpid());
    mqd_t queue = mq_open(name, O_CREAT | O_EXCL | O_RDWR, 0600, NULL);
    need(queue != (mqd_t)-1, "mq_open");
    mq_unlink(name);
    CHECK(mq_notify(queue, &notification) == 0 && mq_send(queue, "", 0, 0) == 0);
    sleep(30);
}

SCENE(leaves_by_execveat)
{
    int (*call)(int, const char *, char *const *, char *const *, int) = from_libc("execveat");
    sampled_work();
    CHECK(call(AT_FDCWD, "/bin/true", true_argv, environ, 0) == 0);
}

SCENE(leaves_by_syscall_execve)
{
    sampled_work();
    CHECK(syscall(SYS_execve, "/bin/true", true_argv, environ) == 0);
}

SCENE(leaves_by_syscall_execveat)
{
    sampled_work();
    CHECK(syscall(SYS_execveat, AT_FDCWD, "/bin/true", true_argv, environ, 0) == 0);
}

SCENE(leaves_by_syscall_exit_group)
{
    sampled_work();
    syscall(SYS_exit_group, 0);
}

SCENE(leaves_by_daemon)
{
    sampled_work();
    CHECK(daemon(1, 1) == 0);
}

SCENE(leaves_by_quick_exit)
{
    sampled_work();
    quick_exit(0);
}

static void never_called(int number)
{
    _exit(number);
}

/* Each call must show the program's own action, and none may take ours from the kernel. */
SCENE(sets_actions_in_old_ways)
{
    static const char *const names[] = {"bsd_signal", "ssignal", "sigset"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        __typeof__(signal) *set = from_libc(names[i]);
        CHECK(set(SIGSEGV, never_called) == SIG_DFL && set(SIGSEGV, SIG_DFL) == never_called);
    }
    struct sigaction seen;
    __typeof__(signal) *set = from_libc("sigset");
    CHECK(set(SIGSEGV, SIG_HOLD) == SIG_DFL && set(SIGSEGV, SIG_DFL) == SIG_HOLD);
    CHECK(((int (*)(int))from_libc("sigignore"))(SIGSEGV) == 0);
    CHECK(((__typeof__(sigaction) *)from_libc("__sigaction"))(SIGSEGV, NULL, &seen) == 0);
    CHECK(seen.sa_handler == SIG_IGN);
    CHECK(((int (*)(int, int))from_libc("siginterrupt"))(SIGSEGV, 1) == 0);
    CHECK(signal(SIGSEGV, SIG_DFL) == SIG_IGN);
    CHECK(sigaction(SIGSEGV, NULL, &seen) == 0 && !(seen.sa_flags & SA_RESTART));
    *nowhere = 1;
}

static void poll_in_a_vfork_child(void)
{
    // NOLINTBEGIN(clang-analyzer-*fork,bugprone-unsafe-functions,cert-*)
    pid_t child = vfork();
    if (child == 0)
        _exit(poll(NULL, 0, 0));
    // NOLINTEND(clang-analyzer-*fork,bugprone-unsafe-functions,cert-*)
    reap(child);
    sleep_ms(500);
}

/* The child's only thread is a main thread, which is watched. Its parent's thread is not. */
SCENE(polls_in_a_vfork_child)
{
    in_thread(poll_in_a_vfork_child, 0);
}
