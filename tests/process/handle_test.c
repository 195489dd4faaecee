/* The process handle, on this process and on a child. */
#include "base/clock.h"
#include "base/map.h"
#include "base/sys.h"
#include "process/tasks.h"
#include "tests/unit.h"

#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

TEST(a_read_stops_at_the_first_unreadable_byte)
{
    size_t page = swi_page_size();
    char *pages = swi_map(3 * page, NULL);
    char *copy = swi_map(3 * page, NULL);
    memset(pages, 'x', 3 * page);
    assert_int_equal(mprotect(pages + page, page, PROT_NONE), 0);
    errno = EDOM;
    assert_int_equal(swi_read_own_memory((uintptr_t)pages + 10, copy, 2 * page), page - 10);
    assert_memory_equal(copy, pages, page - 10);
    assert_int_equal(swi_read_own_memory((uintptr_t)pages + page, copy, 8), 0);
    assert_int_equal(swi_read_own_memory(0, copy, 8), 0);
    assert_int_equal(swi_read_own_memory(UINT64_MAX - 3, copy, 8), 0);
    assert_int_equal(errno, EDOM);
    swi_unmap(pages, 3 * page);
    swi_unmap(copy, 3 * page);
}

static volatile int last_byte;
static int requests[2];
static int replies[2];

static void *echo(void *unused)
{
    for (char byte; read(requests[0], &byte, 1) == 1;) {
        last_byte = (unsigned char)byte;
        if (write(replies[1], &byte, 1) != 1)
            break;
    }
    _exit(0);
    return unused;
}

static void exchange(char byte)
{
    assert_int_equal(write(requests[1], &byte, 1), 1);
    assert_int_equal(read(replies[0], &byte, 1), 1);
}

/* Its main thread ends, so that only the other one leads to its memory. */
static int start_child(void)
{
    assert_true(pipe(requests) == 0 && pipe(replies) == 0);
    int pid = fork();
    if (pid == 0) {
        pthread_t thread;
        close(requests[1]);
        pthread_create(&thread, NULL, echo, NULL);
        swi_sys(SYS_exit, 0);
    }
    struct swi_tasks tasks;
    struct swi_proc_stat leader = {0};
    swi_tasks_init(&tasks, &(struct swi_process){.pid = pid}, false, NULL);
    while (swi_task_stat(&tasks, pid, &leader) == 0 && leader.state != 'Z')
        usleep(1000);
    return pid;
}

static uint64_t progress_once_blocked(const struct swi_tasks *tasks, const struct swi_task *task)
{
    struct swi_proc_syscall call = {0};
    while (swi_task_syscall(tasks, task, &call) == 0 && (call.running || call.number != SYS_read))
        usleep(1000);
    assert_int_equal(call.args[0], requests[0]);
    uint64_t progress = 0;
    assert_true(swi_task_progress(tasks, task, &progress));
    return progress;
}

TEST(another_process_is_read_without_waking_it)
{
    int pid = start_child();
    exchange('a');
    const struct swi_process child = swi_process_of(pid);
    struct swi_tasks tasks;
    struct swi_task task;
    assert_int_equal(swi_tasks_init(&tasks, &child, false, NULL), 0);
    assert_int_equal(swi_tasks_count(&tasks), 2);
    assert_int_not_equal(child.tid, pid);
    assert_true(swi_task_init(&task, &tasks, child.tid));
    uint64_t before = progress_once_blocked(&tasks, &task);

    int seen = 0;
    char path[SWI_PROC_PATH_BYTES];
    char target[256];
    assert_true(swi_memory_read(&child.memory, (uintptr_t)&last_byte, &seen, sizeof seen));
    assert_int_equal(seen, 'a');
    assert_false(swi_memory_read(&child.memory, 0, &seen, sizeof seen));
    swi_read_link(AT_FDCWD, swi_process_path(&child, "exe", path), target, sizeof target);
    assert_non_null(strstr(target, "process_handle"));
    assert_int_equal(progress_once_blocked(&tasks, &task), before);

    exchange('b');
    assert_int_not_equal(progress_once_blocked(&tasks, &task), before);
    close(requests[1]);
    assert_int_equal(waitpid(pid, NULL, 0), pid);
    assert_false(swi_task_progress(&tasks, &task, &before));
    assert_false(swi_memory_read(&child.memory, (uintptr_t)&last_byte, &seen, sizeof seen));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_read_stops_at_the_first_unreadable_byte),
        cmocka_unit_test(another_process_is_read_without_waking_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
