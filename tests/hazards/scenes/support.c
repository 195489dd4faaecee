/* What scenes share. */
#include "tests/hazards/scenes/scene.h"

#include <sys/syscall.h>

void need(bool allowed, const char *what)
{
    if (allowed)
        return;
    perror(what);
    exit(77);
}

static int rounds = 8;

/* A run that nothing samples has no need of the time. */
__attribute__((constructor)) static void choose_rounds(void)
{
    if (getenv("HAZARD_ALONE"))
        rounds = 2;
}

FRAME void sampled_work(void)
{
    /* The pauses give the collector its turn on a busy machine. */
    for (int i = 0; i < rounds; i++) {
        burn(10 * MS);
        sleep_ms(5);
    }
}

void work_until_signalled(void)
{
    uint64_t pending = 0;
    for (uint64_t end = cpu_ns() + 20 * MS; !pending && cpu_ns() < end; burn(MS / 10))
        syscall(SYS_rt_sigpending, &pending, sizeof pending);
}

const char *read_text(const char *path)
{
    static char text[1 << 16];
    size_t length = 0;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    for (ssize_t got; (got = read(fd, text + length, sizeof text - 1 - length)) > 0;)
        length += (size_t)got;
    close(fd);
    text[length] = '\0';
    return text;
}

void await_source(void)
{
    for (int tries = 0; getenv("STACKWATCH_PID"); tries++) {
        if (*read_text("/proc/thread-self/../../timers") ||
            strstr(read_text("/proc/thread-self/maps"), "perf_event"))
            return;
        CHECK(tries < 2000);
        burn(MS);
        sleep_ms(10);
    }
}

void reap(pid_t child)
{
    int status = -1;
    CHECK(child > 0 && waitpid(child, &status, 0) == child);
    if (status == 77 << 8)
        exit(77);
    CHECK(status == 0);
}

void in_child(void (*play)(void))
{
    pid_t child = fork();
    if (child == 0) {
        play();
        exit(0);
    }
    reap(child);
}

static void *play_on_thread(void *play)
{
    (*(void (**)(void))play)();
    return NULL;
}

void in_thread(void (*play)(void), size_t stack_bytes)
{
    pthread_t thread;
    pthread_attr_t attributes;
    CHECK(pthread_attr_init(&attributes) == 0);
    CHECK(!stack_bytes || pthread_attr_setstacksize(&attributes, stack_bytes) == 0);
    CHECK(pthread_create(&thread, &attributes, play_on_thread, (void *)&play) == 0);
    CHECK(pthread_join(thread, NULL) == 0);
}
