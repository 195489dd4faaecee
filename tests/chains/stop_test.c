/* When `inspect` may stop a thread, and what a stop does to it. */
#include "tests/unit.h"
#include "tools/inspect/stop.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/wait.h>
#include <unistd.h>

static const struct swi_thread_counters before = {5, 100, 50, 10, 1000, true, true};

static bool may_stop(uint64_t sleeps, uint64_t user_ticks, uint64_t calls, uint64_t bytes)
{
    const struct swi_thread_counters now = {
        5 + sleeps, 100 + user_ticks, 51, 10 + calls, 1000 + bytes, true, true};
    return swi_is_safe_to_stop(&before, &now) && !swi_has_long_transfers(&before, &now);
}

static void only_a_thread_that_computes_is_stopped(void **state)
{
    (void)state;
    assert_true(may_stop(0, 1, 0, 0));
    assert_true(may_stop(0, 1, 100, 100));
    assert_false(may_stop(1, 1, 0, 0));
    assert_false(may_stop(0, 0, 0, 0));
    assert_false(may_stop(0, 1, 1, 65536));
}

static void what_is_unknown_is_not_risked(void **state)
{
    (void)state;
    struct swi_thread_counters now = {5, 101, 50, .is_known = true};
    assert_true(swi_is_safe_to_stop(&before, &now));
    assert_false(swi_is_safe_to_stop(&(struct swi_thread_counters){.sleeps = 5}, &now));
    now.system_ticks++;
    assert_false(swi_is_safe_to_stop(&before, &now));
}

static void await_sleep(const struct swi_process_reader *reader)
{
    struct swi_proc_stat stat;
    do
        assert_int_equal(swi_task_stat(&reader->tasks, reader->pid, &stat), 0);
    while (stat.state != 'S' && stat.state != 'Z');
}

/* What happens when a thread enters the call just as it is stopped. */
static void a_stop_does_not_end_epoll_wait(void **state)
{
    (void)state;
    if (strcmp(SWI_ARCH_NAME, "x86_64") != 0)
        skip();
    struct epoll_event event = {.events = EPOLLIN};
    int epoll_fd = epoll_create1(0);
    int event_fd = eventfd(0, 0);
    assert_int_equal(epoll_ctl(epoll_fd, EPOLL_CTL_ADD, event_fd, &event), 0);
    pid_t child = fork();
    if (!child)
        _exit(epoll_wait(epoll_fd, &event, 1, 60000) != 1);

    struct swi_profile profile;
    struct swi_stopper stopper = {0};
    struct swi_task task;
    int status;
    assert_int_equal(swi_profile_init(&profile), 0);
    struct swi_process_reader *reader = swi_process_reader_create(&profile, child);
    assert_true(reader && swi_task_init(&task, &reader->tasks, child));
    await_sleep(reader);
    uint32_t stack = swi_stop_thread(&stopper, reader, &task);
    while (stopper.is_attached)
        stack = swi_stop_for_stack(&stopper, reader, &task);
    await_sleep(reader);
    eventfd_write(event_fd, 1);
    assert_int_equal(waitpid(child, &status, 0), child);
    swi_process_reader_destroy(reader);
    swi_profile_deinit(&profile);
    if (stopper.error)
        skip();
    assert_true(stack && status == 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_a_thread_that_computes_is_stopped),
        cmocka_unit_test(a_stop_does_not_end_epoll_wait),
        cmocka_unit_test(what_is_unknown_is_not_risked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
