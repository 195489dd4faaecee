/* Scenes of programs with many threads, names like ours, or another user, for preload_test.py. */
#include "tests/hazards/scenes/scene.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

enum { THREADS = 600, THREAD_STACK_BYTES = 128 << 10, GUARD_INSTALL = 102, NOBODY = 65534 };

static int *volatile nowhere;
static pthread_barrier_t barrier;
static stack_t signal_stacks[THREADS];

static FRAME void bad_store(void)
{
    *nowhere = 1;
}

SCENE(stalls_and_crashes)
{
    poll(NULL, 0, 10);
    sleep_ms(400);
    bad_store();
}

SCENE(crashes)
{
    bad_store();
}

SCENE(crashes_as_nobody)
{
    CHECK(setgid(NOBODY) == 0 && setuid(NOBODY) == 0);
    bad_store();
}

static void *finish_late(void *name)
{
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, NULL);
    prctl(PR_SET_NAME, name);
    sleep_ms(700);
    puts("finished");
    return NULL;
}

SCENE(outlives_main_under_a_name)
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, finish_late, getenv("NAME")) == 0);
    pthread_exit(NULL);
}

static void *stand_by(void *stack)
{
    sigaltstack(NULL, stack);
    pthread_barrier_wait(&barrier);
    pause();
    return NULL;
}

/* Whether the kernel can read the byte. */
static bool is_readable(const char *address)
{
    return access(address, F_OK) == 0 || errno != EFAULT;
}

/* Prints the mappings and KiB that the threads added, and how many have a stack and a guard. */
static void start_many_threads(void)
{
    long pages = -strtol(read_text("/proc/self/statm"), NULL, 10);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, THREAD_STACK_BYTES);
    pthread_barrier_init(&barrier, NULL, THREADS + 1);
    for (size_t i = 0; i < THREADS; i++)
        CHECK(pthread_create(&(pthread_t){0}, &attributes, stand_by, &signal_stacks[i]) == 0);
    pthread_barrier_wait(&barrier);
    pages += strtol(read_text("/proc/self/statm"), NULL, 10);
    int mappings = 0;
    int stacks = 0;
    int guards = 0;
    FILE *maps = fopen("/proc/self/maps", "re");
    CHECK(maps != NULL);
    for (int byte; (byte = getc(maps)) != EOF;)
        mappings += byte == '\n';
    CHECK(fclose(maps) == 0);
    for (const stack_t *stack = signal_stacks; stack < signal_stacks + THREADS; stack++) {
        stacks += stack->ss_size != 0;
        guards += stack->ss_size && !is_readable((char *)stack->ss_sp - 1);
        for (const stack_t *other = signal_stacks; stack->ss_size && other < stack; other++)
            CHECK((size_t)labs((char *)stack->ss_sp - (char *)other->ss_sp) > stack->ss_size);
    }
    printf("%d %ld %d %d\n", mappings, pages * (getpagesize() >> 10), stacks, guards);
}

SCENE(starts_many_threads)
{
    start_many_threads();
}

SCENE(starts_many_threads_in_little_space)
{
    CHECK(setrlimit(RLIMIT_AS, &(struct rlimit){256 << 20, 256 << 20}) == 0);
    start_many_threads();
}

SCENE(starts_many_threads_without_guard_regions)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_madvise, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[2])),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, GUARD_INSTALL, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EINVAL),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    const struct sock_fprog filter = {sizeof rules / sizeof *rules, rules};
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    need(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0, "seccomp");
    start_many_threads();
}
