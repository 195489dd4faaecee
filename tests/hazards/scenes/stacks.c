/* Programs with unusual stacks. */
#include "tests/hazards/scenes/scene.h"

#include <limits.h>
#include <sys/mman.h>
#include <ucontext.h>

/* With an unreadable page at each end. */
static char *fenced(size_t size)
{
    size_t page = (size_t)getpagesize();
    char *memory = mmap(NULL, size + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(memory != MAP_FAILED && mprotect(memory + page, size, PROT_READ | PROT_WRITE) == 0);
    return memory + page;
}

static void on_coroutine(void (*play)(void), size_t size)
{
    static ucontext_t caller;
    static ucontext_t coroutine;
    CHECK(getcontext(&coroutine) == 0);
    coroutine.uc_stack = (stack_t){.ss_sp = fenced(size), .ss_size = size};
    coroutine.uc_link = &caller;
    makecontext(&coroutine, play, 0);
    CHECK(swapcontext(&caller, &coroutine) == 0);
    CHECK(munmap(coroutine.uc_stack.ss_sp, size) == 0);
}

/* Too small for a signal frame. The first call binds the functions that it uses. */
static void on_tiny_coroutine(void)
{
    burn(1);
    sleep_ms(1);
    on_coroutine(sampled_work, 768);
    on_coroutine(sampled_work, 768);
}

SCENE(runs_on_a_coroutine)
{
    on_coroutine(sampled_work, 64 << 10);
}

SCENE(runs_on_a_tiny_coroutine)
{
    on_tiny_coroutine();
}

SCENE(runs_a_thread_on_a_tiny_coroutine)
{
    in_thread(on_tiny_coroutine, 0);
}

static void work_twice(void)
{
    sampled_work();
    sampled_work();
}

SCENE(runs_on_the_smallest_thread_stack)
{
    in_thread(work_twice, (size_t)PTHREAD_STACK_MIN);
}

static void work_in_handler(int number)
{
    (void)number;
    sampled_work(); /* NOLINT(*signal-handler,cert-sig30-c,cert-msc54-cpp) */
}

SCENE(runs_on_its_own_signal_stack)
{
    const size_t size = 64 << 10;
    const stack_t stack = {.ss_sp = fenced(size), .ss_size = size};
    const struct sigaction action = {.sa_handler = work_in_handler, .sa_flags = SA_ONSTACK};
    CHECK(sigaltstack(&stack, NULL) == 0 && sigaction(SIGUSR1, &action, NULL) == 0);
    CHECK(raise(SIGUSR1) == 0);
}

FRAME static void under_a_huge_frame(void)
{
    char frame[1 << 20];
    __asm__ volatile("" : : "r"(frame) : "memory");
    sampled_work();
    __asm__ volatile("" : : "r"(frame) : "memory");
}

SCENE(has_a_huge_frame)
{
    under_a_huge_frame();
    NO_TAIL_CALL();
}
