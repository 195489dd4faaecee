/* A log's export beside a crowd of idle threads. The test's thread stands in for the collector. */
#include "base/clock.h"
#include "base/sys.h"
#include "sampler/sampler.h"
#include "sampler/thread_list.h"
#include "tests/unit.h"

#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>

#define PERIOD (10 * SWI_MS)

enum { CROWD = SWI_FEW_IDLE_THREADS + 8 };

static sem_t go;
static int finish[2];
static int woken_tid;

static void *wait_twice(void *unused)
{
    char byte;
    while (sem_wait(&go)) {
    }
    __atomic_store_n(&woken_tid, swi_gettid(), __ATOMIC_RELAXED);
    return read(finish[0], &byte, 1) == 0 ? unused : &go;
}

static void nap(void)
{
    swi_sleep_until(swi_now() + 6 * PERIOD);
}

static bool is_reading(const struct swi_tasks *tasks, int tid)
{
    struct swi_task task;
    struct swi_proc_syscall call;
    return tid && swi_task_init(&task, tasks, tid) && swi_task_syscall(tasks, &task, &call) == 0 &&
           call.number == SYS_read;
}

TEST(a_log_has_the_time_of_a_crowd_and_the_new_wait_of_one_that_woke)
{
    static struct swi_mailbox box;
    static struct swi_collector collector;
    const struct swi_sampler_config config = {.engine = SWI_ENGINE_TIMER,
                                              .period_ns = PERIOD,
                                              .history_ns = 600 * SWI_SECOND,
                                              .depth = 64,
                                              .table_bytes = 1 << 16,
                                              .log_bytes = 1 << 16,
                                              .cpu_budget_us = SWI_BUDGET_DEFAULT};
    struct swi_sampler *sampler;
    struct swi_profile profile;
    pthread_t crowd[CROWD];
    assert_int_equal(sem_init(&go, 0, 0) | pipe(finish) | swi_profile_init(&profile), 0);
    for (size_t i = 0; i < CROWD; i++)
        assert_int_equal(pthread_create(&crowd[i], NULL, wait_twice, NULL), 0);
    assert_int_equal(swi_collector_init(&collector, &box, false, SWI_INTERPRETER_BUILTIN, NULL), 0);
    assert_int_equal(swi_sampler_create(&collector, &config, &sampler, NULL), 0);
    for (; sampler->idle.count < CROWD; nap())
        swi_sampler_settle(sampler);

    sem_post(&go);
    while (!is_reading(&collector.tasks, __atomic_load_n(&woken_tid, __ATOMIC_RELAXED)))
        nap();
    uint64_t before_nap_ns = swi_now();
    nap();
    swi_sampler_export(sampler, &profile, 0, SWI_NEVER, SWI_EXPORT_FOR_LOG);
    assert_int_equal(swi_thread_list_find(sampler, woken_tid)->wait.syscall, SYS_read);
    size_t up_to_date = 0;
    for (size_t i = 0; i < sampler->threads.count; i++)
        up_to_date += sampler->threads.at[i].account.next_ns + 2 * PERIOD > before_nap_ns;
    assert_true(up_to_date >= CROWD);

    swi_sampler_destroy(sampler);
    swi_collector_deinit(&collector);
    swi_profile_deinit(&profile);
    close(finish[1]);
    for (size_t i = 0; i < CROWD; i++)
        sem_post(&go);
    for (size_t i = 0; i < CROWD; i++)
        pthread_join(crowd[i], NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_log_has_the_time_of_a_crowd_and_the_new_wait_of_one_that_woke),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
