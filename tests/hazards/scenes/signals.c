/* Programs that block signals, wait for them, or want SIGURG for themselves. Each starts with a
 * source on its main thread, and works with signals blocked so that a timer's would be pending. */
#include "tests/hazards/scenes/scene.h"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/time.h>

static const struct timespec moment = {0, 1000000};
static volatile sig_atomic_t handled;
static sigset_t all;
static sigset_t none;

static void count(int number)
{
    (void)number;
    handled++;
}

static void work_with_all_blocked(void)
{
    sampled_work();
    sigfillset(&all);
    CHECK(sigprocmask(SIG_BLOCK, &all, NULL) == 0);
    work_until_signalled();
}

/* Its number is above SIGURG's and it is sent to the process, so it would be taken second. */
static void send_own(void)
{
    CHECK(kill(getpid(), SIGWINCH) == 0);
}

SCENE(takes_signals_by_sigwait)
{
    int number = 0;
    work_with_all_blocked();
    send_own();
    CHECK(sigwait(&all, &number) == 0 && number == SIGWINCH);
}

SCENE(takes_signals_by_sigwaitinfo)
{
    work_with_all_blocked();
    send_own();
    CHECK(sigwaitinfo(&all, NULL) == SIGWINCH);
}

SCENE(takes_signals_by_sigtimedwait)
{
    work_with_all_blocked();
    CHECK(sigtimedwait(&all, NULL, &moment) == -1 && errno == EAGAIN);
    CHECK(raise(SIGURG) == 0 && sigtimedwait(&all, NULL, &moment) == SIGURG);
}

SCENE(takes_a_sigurg_that_was_pending)
{
    sigset_t urgent;
    sampled_work();
    CHECK(sigemptyset(&urgent) == 0 && sigaddset(&urgent, SIGURG) == 0);
    CHECK(sigprocmask(SIG_BLOCK, &urgent, NULL) == 0 && kill(getpid(), SIGURG) == 0);
    sampled_work();
    CHECK(sigtimedwait(&urgent, NULL, &moment) == SIGURG);
}

SCENE(takes_signals_by_signalfd)
{
    struct signalfd_siginfo info;
    sampled_work();
    sigfillset(&all);
    struct pollfd ready = {signalfd(-1, &all, SFD_NONBLOCK), POLLIN, 0};
    work_with_all_blocked();
    CHECK(poll(&ready, 1, 0) == 0);
    CHECK(kill(getpid(), SIGURG) == 0 && read(ready.fd, &info, sizeof info) > 0);
    CHECK(info.ssi_signo == SIGURG && info.ssi_code == SI_USER);
}

SCENE(lists_pending_signals)
{
    sigset_t pending;
    work_with_all_blocked();
    CHECK(sigpending(&pending) == 0 && !sigismember(&pending, SIGURG));
}

SCENE(unblocks_in_ppoll)
{
    work_with_all_blocked();
    CHECK(ppoll(NULL, 0, &moment, &none) == 0);
}

SCENE(unblocks_in_pselect)
{
    work_with_all_blocked();
    CHECK(pselect(0, NULL, NULL, NULL, &moment, &none) == 0);
}

SCENE(unblocks_in_epoll_pwait)
{
    struct epoll_event event;
    work_with_all_blocked();
    CHECK(epoll_pwait(epoll_create1(0), &event, 1, 1, &none) == 0);
}

SCENE(unblocks_in_sigsuspend)
{
    CHECK(signal(SIGALRM, count) != SIG_ERR);
    work_with_all_blocked();
    ualarm(20000, 0);
    CHECK(sigsuspend(&none) == -1 && handled == 1);
}

SCENE(wants_its_own_sigurg_in_ppoll)
{
    CHECK(signal(SIGURG, count) == SIG_DFL);
    sigfillset(&all);
    CHECK(sigprocmask(SIG_BLOCK, &all, NULL) == 0 && raise(SIGURG) == 0);
    CHECK(ppoll(NULL, 0, &moment, &none) == -1 && errno == EINTR && handled == 1);
}

SCENE(takes_over_sigurg)
{
    const struct sigaction action = {.sa_handler = count};
    struct sigaction old;
    sampled_work();
    CHECK(sigaction(SIGURG, NULL, &old) == 0 && old.sa_handler == SIG_DFL);
    CHECK(sigaction(SIGURG, &action, &old) == 0 && old.sa_handler == SIG_DFL);
    sampled_work();
    CHECK(raise(SIGURG) == 0 && handled == 1);
    CHECK(signal(SIGURG, SIG_DFL) == count);
}

SCENE(takes_sigurg_once)
{
    sampled_work();
    CHECK(sysv_signal(SIGURG, count) == SIG_DFL);
    sampled_work();
    CHECK(handled == 0 && raise(SIGURG) == 0 && handled == 1);
}

SCENE(resets_every_signal)
{
    for (int number = 1; number < 32; number++) {
        sighandler_t before = signal(number, SIG_DFL);
        CHECK(before == SIG_DFL || before == SIG_IGN || before == SIG_ERR);
    }
    sampled_work();
    CHECK(signal(SIGURG, SIG_IGN) == SIG_DFL);
    sampled_work();
    CHECK(signal(SIGURG, SIG_DFL) == SIG_IGN);
}

/* With the program's only thread blocking it, a signal must wait, not go to one of ours. */
SCENE(leaves_signals_pending)
{
    static const int numbers[] = {SIGTERM, SIGINT, SIGCHLD, SIGALRM, SIGPIPE, SIGABRT};
    sigset_t pending;
    work_with_all_blocked();
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) {
        CHECK(kill(getpid(), numbers[i]) == 0);
        sleep_ms(2);
        CHECK(sigpending(&pending) == 0 && sigismember(&pending, numbers[i]));
    }
}

SCENE(profiles_itself)
{
    const struct itimerval often = {{0, 1000}, {0, 1000}};
    CHECK(signal(SIGPROF, count) == SIG_DFL && setitimer(ITIMER_PROF, &often, NULL) == 0);
    for (int i = 0; i == 0 || !handled; i++, sampled_work())
        CHECK(i < 100);
}

/* A signal that was raised on the way into one of these would end it with EINTR. */
SCENE(waits_between_bursts_of_work)
{
    int pair[2];
    char byte;
    struct epoll_event event;
    const struct timeval patience = {0, 100};
    const struct timespec instant = {0, 1000};
    int epoll = epoll_create1(0);
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, pair) == 0);
    CHECK(setsockopt(pair[0], SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience) == 0);
    for (int i = 0; i < 40; i++) {
        burn(MS);
        CHECK(poll(NULL, 0, 1) == 0 && nanosleep(&instant, NULL) == 0);
        burn(MS);
        CHECK(epoll_wait(epoll, &event, 1, 1) == 0);
        CHECK(read(pair[0], &byte, 1) == -1 && errno == EAGAIN);
    }
    sampled_work();
}

/* For a debugger to stop in the middle of its work. */
SCENE(_loops_until_the_end_of_input)
{
    CHECK(poll(NULL, 0, 0) == 0 && write(STDOUT_FILENO, "\n", 1) == 1);
    while (poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, 0) == 0) {
        burn(MS / 10);
        sleep_ms(20);
    }
}

SCENE(keeps_errno)
{
    for (uint64_t end = cpu_ns() + 60 * MS; cpu_ns() < end;) {
        errno = EDOM;
        burn(MS);
        CHECK(*(volatile int *)&errno == EDOM);
    }
    sampled_work();
    errno = EDOM;
    pid_t child = fork();
    CHECK(errno == EDOM);
    if (child == 0)
        _exit(0);
    reap(child);
}
