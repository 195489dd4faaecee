/* confined STEP[=ARGUMENT]... [-- COMMAND...]: takes the steps in order, then runs the command.
 * It exits with 1 and a message where something is not as it would be alone. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/io_uring.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#ifdef LINKED
#include <stackwatch/stackwatch.h>
#endif

#define CHECK(condition) check(condition, #condition)
#define STEP(name)                                                                                 \
    static __attribute__((noinline)) void name(const char *text __attribute__((unused)))

static void check(int holds, const char *what)
{
    if (holds)
        return;
    (void)fprintf(stderr, "failed: %s (%s)\n", what, strerror(errno));
    _exit(1);
}

static long number(const char *text)
{
    return strtol(text, NULL, 10);
}

static long cpu_ms(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * 1000 + time.tv_nsec / 1000000;
}

static void spin(void)
{
    for (volatile int i = 0; i < 100000; i++) {
    }
}

STEP(burn)
{
    for (long end = cpu_ms() + number(text); cpu_ms() < end;)
        spin();
}

/* Puts all threads under the BPF program in a file. */
STEP(filter)
{
    static struct sock_filter code[BPF_MAXINSNS];
    int fd = open(text, O_RDONLY | O_CLOEXEC);
    ssize_t size = read(fd, code, sizeof code);
    CHECK(size > 0 && close(fd) == 0);
    const struct sock_fprog program = {(unsigned short)((size_t)size / sizeof *code), code};
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &program) == 0);
}

STEP(undumpable)
{
    CHECK(prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) == 0);
}

/* The child takes the remaining steps. */
STEP(child)
{
    int status = 0;
    pid_t pid = fork();
    if (pid == 0)
        return;
    CHECK(pid > 0 && waitpid(pid, &status, 0) == pid && status == 0);
    exit(0);
}

/* Work between two polls, which is what `run` watches. */
STEP(hang)
{
    poll(NULL, 0, 1);
#ifdef LINKED
    struct sw_watch *watch;
    CHECK(sw_watch_create("work", 100, &watch) == 0);
    sw_watch_begin(watch);
#endif
    usleep(500000);
#ifdef LINKED
    sw_watch_end(watch);
#endif
    poll(NULL, 0, 1);
}

/* Until standard input ends. */
STEP(rest)
{
    CHECK(write(STDOUT_FILENO, "resting\n", 8) == 8);
    CHECK(poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, -1) == 1);
}

STEP(crash)
{
    static int *volatile nowhere;
    *nowhere = 1; /* NOLINT(clang-analyzer-core.NullDereference) */
}

STEP(polls)
{
    for (long i = 0; i < number(text); i++) {
        spin();
        CHECK(poll(NULL, 0, 1) == 0);
    }
}

static struct {
    char below[8192], stack[32768];
} memory;

static void set_signal_stack(const char *size, int by_libc)
{
    const stack_t given = {.ss_sp = memory.stack, .ss_size = (size_t)number(size)};
    stack_t shown;
    memset(memory.below, 'x', sizeof memory.below);
    if (by_libc ? sigaltstack(&given, NULL) : syscall(SYS_sigaltstack, &given, NULL))
        exit(errno == ENOMEM ? 77 : 1);
    CHECK(sigaltstack(NULL, &shown) == 0);
    CHECK(shown.ss_sp == given.ss_sp && shown.ss_size == given.ss_size && !shown.ss_flags);
}

STEP(altstack)
{
    set_signal_stack(text, 1);
}

STEP(raw_altstack)
{
    set_signal_stack(text, 0);
}

STEP(intact)
{
    for (size_t i = 0; i < sizeof memory.below; i++)
        CHECK(memory.below[i] == 'x');
}

static void *keep_busy(void *unused)
{
    for (;;) {
        spin();
        usleep(1000);
    }
    return unused;
}

STEP(threads)
{
    pthread_t thread;
    for (long i = 0; i < number(text); i++)
        CHECK(pthread_create(&thread, NULL, keep_busy, NULL) == 0);
}

STEP(timers)
{
    timer_t timer;
    for (long i = 0; i < number(text); i++)
        CHECK(timer_create(CLOCK_MONOTONIC, NULL, &timer) == 0);
}

/* Locks this many KiB for io_uring. */
STEP(io_uring)
{
    static _Alignas(4096) char buffer[1 << 20];
    struct io_uring_params parameters = {0};
    const struct iovec piece = {buffer, (size_t)number(text) << 10};
    long ring = syscall(SYS_io_uring_setup, 1, &parameters);
    if (ring < 0 && errno != ENOMEM)
        exit(77);
    CHECK(ring >= 0);
    CHECK(syscall(SYS_io_uring_register, ring, IORING_REGISTER_BUFFERS, &piece, 1) == 0);
}

static void *use_plugin(void *function)
{
    void *plugin = dlopen("../fixtures/confined_plugin.so", RTLD_NOW);
    CHECK(plugin && dlsym(plugin, function));
    ((void (*)(void))dlsym(plugin, function))();
    CHECK(dlclose(plugin) == 0);
    puts(dlopen("../fixtures/confined_plugin.so", RTLD_NOW | RTLD_NOLOAD) ? "kept" : "unloaded");
    CHECK(fflush(stdout) == 0);
    return NULL;
}

/* On a thread, whose end runs the destructors of its keys. */
STEP(plugin)
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, use_plugin, (void *)text) == 0);
    CHECK(pthread_join(thread, NULL) == 0);
}

#ifdef LINKED
STEP(start)
{
    struct sw_sampler_opts sampling = {.size = sizeof sampling,
                                       .capture_path = "stackwatch.capture",
                                       .engine = strcmp(text, "timer") == 0 ? SW_ENGINE_TIMER
                                                                            : SW_ENGINE_AUTO};
    struct sw_monitor_opts monitoring = {.size = sizeof monitoring};
    CHECK(sw_sampler_create(&sampling, &monitoring.sampler) == 0);
    CHECK(sw_monitor_start(&monitoring) == 0);
}

STEP(prepare)
{
    CHECK(sw_prepare() == 0);
}
#endif

#define ROW(name)                                                                                  \
    {                                                                                              \
#name, name                                                                                \
    }

static const struct {
    const char *name;
    void (*take)(const char *argument);
} steps[] = {
    ROW(burn),   ROW(filter),  ROW(undumpable), ROW(child),    ROW(hang),
    ROW(rest),   ROW(crash),   ROW(polls),      ROW(altstack), ROW(raw_altstack),
    ROW(intact), ROW(threads), ROW(timers),     ROW(io_uring), ROW(plugin),
#ifdef LINKED
    ROW(start),  ROW(prepare),
#endif
};

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        if (strcmp(argv[i], "--") == 0)
            CHECK(execvp(argv[i + 1], argv + i + 1) == 0);
        char *argument = argv[i];
        const char *name = strsep(&argument, "=");
        size_t step = 0;
        while (strcmp(steps[step].name, name) != 0)
            CHECK(++step < sizeof steps / sizeof *steps);
        steps[step].take(argument);
    }
    return 0;
}
