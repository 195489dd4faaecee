/* The crash path's own state: what a forked child inherits of it, and the log's stack. */
#include "base/clock.h"
#include "base/map.h"
#include "base/sys.h"
#include "monitor/crash/pause_threads.h"
#include "monitor/crash/pending_fault.h"
#include "monitor/crash/signal_redelivery.h"
#include "monitor/emergency_report.h"
#include "process/memory.h"
#include "runtime/runtime.h"
#include "tests/unit.h"

#include <pthread.h>
#include <stackwatch/stackwatch.h>
#include <sys/wait.h>
#include <unistd.h>

static void assert_in_child(bool (*holds)(void))
{
    int status;
    pid_t child = fork();
    if (!child)
        _exit(!holds());
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

static bool can_remember(void)
{
    static const ucontext_t context;
    swi_pending_fault_set(&(siginfo_t){.si_signo = SIGSEGV, .si_code = SEGV_MAPERR}, &context);
    return swi_pending_fault_thread(SIGSEGV, false) == swi_gettid();
}

static void *keep_remembering(void *stop)
{
    while (!__atomic_load_n((bool *)stop, __ATOMIC_RELAXED))
        can_remember();
    return NULL;
}

TEST(a_child_remembers_a_fault_though_its_parent_was_doing_so)
{
    pthread_t thread;
    bool stop = false;
    assert_int_equal(pthread_create(&thread, NULL, keep_remembering, &stop), 0);
    for (int i = 0; i < 20; i++)
        assert_in_child(can_remember);
    __atomic_store_n(&stop, true, __ATOMIC_RELAXED);
    pthread_join(thread, NULL);
}

static void do_nothing(void *unused)
{
    (void)unused;
}

/* As if in a handler on a signal stack. The second delivery stays blocked. */
static bool can_detour(void)
{
    static char stack[1 << 16];
    ucontext_t context = {0};
    getcontext(&context);
    sigemptyset(&context.uc_sigmask);
    context.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    makecontext(&context, (void (*)(void))do_nothing, 0);
    context.uc_stack = (stack_t){.ss_sp = &context, .ss_size = sizeof context};
    return swi_redelivery_begin(&(siginfo_t){.si_signo = SIGUSR1, .si_code = SI_QUEUE}, &context);
}

static void *take_all_detours(void *count)
{
    while (can_detour())
        ++*(int *)count;
    return NULL;
}

TEST(a_child_has_the_detours_that_its_parent_was_using)
{
    pthread_t thread;
    int count = 0;
    assert_int_equal(pthread_create(&thread, NULL, take_all_detours, &count), 0);
    pthread_join(thread, NULL);
    assert_true(count > 0);
    assert_in_child(can_detour);
}

static bool can_stand_still(void)
{
    sw_prepare();
    swi_pause_threads();
    return swi_mailbox_call(&swi_runtime_threads.reporter_box, do_nothing, NULL,
                            swi_now() + 50 * SWI_MS) == -ETIMEDOUT;
}

TEST(a_child_stands_still_though_its_parent_does)
{
    assert_true(can_stand_still());
    assert_in_child(can_stand_still);
    swi_unpause_threads();
}

/* A page that is mapped, so that nothing else can come there, and cannot be read. */
static void find_guard(struct swi_emergency_report *log, void *found)
{
    char byte;
    uint64_t page = (uintptr_t)log & ~(swi_page_size() - 1);
    while (swi_read_own_memory(page, &byte, 1))
        page -= swi_page_size();
    *(bool *)found = (uintptr_t)log - page < 3 << 19 && swi_sys(SYS_mincore, page, 1, &byte) == 0;
}

TEST(the_stack_for_a_log_has_a_guard_page)
{
    bool found = false;
    assert_true(swi_with_emergency_report(find_guard, &found));
    assert_true(found);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_child_remembers_a_fault_though_its_parent_was_doing_so),
        cmocka_unit_test(a_child_has_the_detours_that_its_parent_was_using),
        cmocka_unit_test(a_child_stands_still_though_its_parent_does),
        cmocka_unit_test(the_stack_for_a_log_has_a_guard_page),
    };
    return sw_prepare() < 0 || cmocka_run_group_tests(tests, NULL, NULL);
}
