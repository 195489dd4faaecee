/* The looks at watched work. The test's thread stands in for the collector, and tells it of work
 * that began a made-up time ago in a real, blocked thread. */
#include "base/clock.h"
#include "base/sys.h"
#include "monitor/focus.h"
#include "sampler/poll_thread.h"
#include "tests/unit.h"

#include <pthread.h>
#include <semaphore.h>

#define PERIOD (10 * SWI_MS)
#define DEADLINE (100 * PERIOD)

static struct scene {
    struct swi_mailbox box;
    struct swi_collector collector;
    struct swi_sampler *sampler;
    pthread_t worker;
    sem_t started;
    sem_t finish;
    int tid;
} scene;

static void *work(void *unused)
{
    scene.tid = swi_gettid();
    sem_post(&scene.started);
    while (sem_wait(&scene.finish)) {
    }
    return unused;
}

/* Leaves the sampler as if it had last seen the thread running, a deadline ago. */
static int set_up(void **state)
{
    (void)state;
    scene = (struct scene){0};
    sem_init(&scene.started, 0, 0);
    sem_init(&scene.finish, 0, 0);
    assert_int_equal(pthread_create(&scene.worker, NULL, work, NULL), 0);
    assert_int_equal(sem_wait(&scene.started), 0);
    const struct swi_sampler_config config = {.tids = &scene.tid,
                                              .tid_count = 1,
                                              .engine = SWI_ENGINE_TIMER,
                                              .period_ns = PERIOD,
                                              .history_ns = 10 * DEADLINE,
                                              .depth = 64,
                                              .table_bytes = 1 << 16,
                                              .log_bytes = 1 << 16,
                                              .cpu_budget_us = SWI_BUDGET_DEFAULT};
    assert_int_equal(
        swi_collector_init(&scene.collector, &scene.box, false, SWI_INTERPRETER_BUILTIN, NULL), 0);
    assert_int_equal(swi_sampler_create(&scene.collector, &config, &scene.sampler, NULL), 0);
    struct swi_followed *thread = scene.sampler->threads.at;
    while (thread->wait.stack < SWI_MARK_END || thread->call.number != SYS_futex) {
        swi_sleep_until(swi_now() + SWI_MS);
        swi_poll_thread(scene.sampler, thread, SWI_POLL_SAMPLE);
    }
    thread->looked_ns = thread->account.seen_ns = thread->account.next_ns = swi_now() - DEADLINE;
    thread->account.cpu_clock--;
    scene.sampler->history.lost[SWI_LOSS_BLOCKED_UNSEEN] = 0;
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    swi_sampler_destroy(scene.sampler);
    swi_collector_deinit(&scene.collector);
    sem_post(&scene.finish);
    return pthread_join(scene.worker, NULL);
}

/* Returns how old the work will be at the next call that it asks for. */
static uint64_t focus_at(uint64_t age_ns)
{
    uint64_t now = swi_now();
    return swi_focus_on(scene.sampler, scene.tid, now - age_ns, DEADLINE, now) - (now - age_ns);
}

TEST(young_work_costs_no_look_and_has_one_by_a_fifth_of_its_deadline)
{
    assert_int_equal(focus_at(DEADLINE / 20), DEADLINE / 5);
    assert_int_equal(scene.sampler->threads.at->focused_ns, 0);
    focus_at(DEADLINE / 5);
    assert_int_not_equal(scene.sampler->threads.at->focused_ns, 0);
}

TEST(the_next_look_is_in_the_middle_of_the_next_period)
{
    const struct swi_followed *thread = scene.sampler->threads.at;
    uint64_t delay = focus_at(DEADLINE / 5) - DEADLINE / 5;
    assert_in_range(delay, PERIOD / 2, PERIOD * 3 / 2);
    assert_int_equal((thread->focused_ns + delay) % PERIOD,
                     (thread->account.next_ns + PERIOD / 2) % PERIOD);
}

TEST(a_wait_that_is_found_late_does_not_get_all_of_the_work)
{
    focus_at(DEADLINE * 3 / 4);
    assert_true(scene.sampler->history.lost[SWI_LOSS_BLOCKED_UNSEEN] >= DEADLINE / 2 / PERIOD - 2);
}

TEST(the_emptier_the_bucket_the_older_work_must_be)
{
    for (unsigned level = 1; level < 100; level++)
        assert_in_range(swi_focus_age(level, DEADLINE), swi_focus_age(level + 1, DEADLINE),
                        level < SWI_AMPLE_PERCENT ? DEADLINE * 3 / 4 : DEADLINE / 10);
    assert_true(swi_focus_age(1, DEADLINE) > DEADLINE / 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(
            young_work_costs_no_look_and_has_one_by_a_fifth_of_its_deadline, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_wait_that_is_found_late_does_not_get_all_of_the_work,
                                        set_up, tear_down),
        cmocka_unit_test_setup_teardown(the_next_look_is_in_the_middle_of_the_next_period, set_up,
                                        tear_down),
        cmocka_unit_test(the_emptier_the_bucket_the_older_work_must_be),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
