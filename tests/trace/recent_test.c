/* The last calls of each thread, as fault logs ask for them. */
#include "base/clock.h"
#include "base/sys.h"
#include "tests/unit.h"
#include "trace/recent.h"

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static struct swi_recent_calls calls;
static int answer;

static void ask(int tid)
{
    answer = swi_recent_get(tid, swi_now() + 30 * SWI_SECOND, &calls);
}

struct reader {
    int pipe[2];
    int tid;
};

static void *close_then_read(void *argument)
{
    struct reader *reader = argument;
    char byte;
    __atomic_store_n(&reader->tid, swi_gettid(), __ATOMIC_RELEASE);
    for (int i = 0; i < 100; i++)
        swi_sys(SYS_getppid);
    swi_sys(SYS_close, -1);
    swi_sys(SYS_read, reader->pipe[0], &byte, 1);
    return NULL;
}

TEST(a_later_thread_shows_its_last_calls_and_the_one_in_flight)
{
    struct reader reader = {0};
    pthread_t thread;
    assert_int_equal(pipe(reader.pipe), 0);
    assert_int_equal(pthread_create(&thread, NULL, close_then_read, &reader), 0);
    for (int tries = 0; tries < 30000 && strcmp(calls.in_flight.name, "read") != 0; tries++) {
        usleep(1000);
        ask(__atomic_load_n(&reader.tid, __ATOMIC_ACQUIRE));
    }
    close(reader.pipe[1]);
    pthread_join(thread, NULL);
    close(reader.pipe[0]);
    assert_true(calls.has_in_flight && !calls.incomplete);
    assert_int_equal(calls.count, SWI_RECENT_CALLS);
    assert_string_equal(calls.finished[0].name, "getppid");
    assert_int_equal(calls.finished[0].result, getppid());
    const struct swi_recent_call *last = &calls.finished[SWI_RECENT_CALLS - 1];
    assert_string_equal(last->name, "close");
    assert_int_equal(last->result, -EBADF);
    assert_true(last->start_ns + last->duration_ns <= calls.in_flight.start_ns);
}

static int own_tid;

static void ask_about_self(int signal_number)
{
    (void)signal_number;
    ask(own_tid);
}

TEST(a_signal_handler_sees_its_own_thread)
{
    own_tid = swi_gettid();
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = ask_about_self}, NULL);
    swi_sys(SYS_chdir, "/no/such/directory");
    assert_int_equal(raise(SIGUSR1), 0);
    assert_int_equal(answer, 0);
    size_t seen = 0;
    for (size_t i = 0; i < calls.count; i++)
        seen += strcmp(calls.finished[i].name, "chdir") == 0 && calls.finished[i].result == -ENOENT;
    assert_int_equal(seen, 1);
}

TEST(a_forked_child_has_no_trace)
{
    int status;
    pid_t child = fork();
    if (child == 0) {
        swi_recent_reset_after_fork();
        swi_recent_stop();
        ask(swi_gettid());
        swi_sys(SYS_exit_group, answer != -ENODEV);
    }
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

TEST(it_stops_and_starts_again)
{
    swi_recent_stop();
    swi_recent_stop();
    ask(swi_gettid());
    assert_int_equal(answer, -ENODEV);
    assert_int_equal(swi_recent_start(NULL), 0);
    ask(swi_gettid());
    assert_string_equal(calls.finished[calls.count - 1].name, "gettid");
    swi_recent_stop();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_later_thread_shows_its_last_calls_and_the_one_in_flight),
        cmocka_unit_test(a_signal_handler_sees_its_own_thread),
        cmocka_unit_test(a_forked_child_has_no_trace),
        cmocka_unit_test(it_stops_and_starts_again),
    };
    struct swi_error error;
    int result = swi_recent_start(&error);
    if (result) {
        bool cannot_here = result == -EACCES || result == -ENOENT;
        printf("%s: %s\n", cannot_here ? "SKIPPED" : "FAILED", error.text);
        return cannot_here ? 77 : 1;
    }
    return cmocka_run_group_tests(tests, NULL, NULL);
}
