/* The mailbox, between real threads. */
#include "base/clock.h"
#include "base/lock.h"
#include "base/mailbox.h"
#include "tests/unit.h"

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>

enum { ASKERS = SWI_MAILBOX_SLOTS + 8, CALLS = 20 };

static struct swi_mailbox box;
static bool leave;
static int jobs_done;

static void count(void *unused)
{
    (void)unused;
    jobs_done++;
}

static void count_through_the_box(void *unused)
{
    swi_mailbox_call(&box, count, unused, SWI_NEVER);
}

static void tell_to_leave(void *unused)
{
    (void)unused;
    leave = true;
}

static void pass_through(void *lock)
{
    swi_lock(lock);
    swi_unlock(lock);
}

static void *serve(void *opened)
{
    swi_mailbox_open(&box);
    sem_post(opened);
    for (uint32_t heard = 0; !leave;)
        swi_mailbox_serve(&box, &heard, SWI_NEVER);
    swi_mailbox_close(&box);
    return NULL;
}

static pthread_t start_owner(void)
{
    pthread_t owner;
    static sem_t opened;
    leave = false;
    jobs_done = 0;
    sem_init(&opened, 0, 0);
    assert_int_equal(pthread_create(&owner, NULL, serve, &opened), 0);
    sem_wait(&opened);
    return owner;
}

static void stop_owner(pthread_t owner)
{
    assert_int_equal(swi_mailbox_call(&box, tell_to_leave, NULL, SWI_NEVER), 0);
    pthread_join(owner, NULL);
    assert_int_equal(swi_mailbox_call(&box, count, NULL, SWI_NEVER), -ESRCH);
    assert_false(swi_mailbox_post(&box, count, NULL));
}

static void *ask(void *unused)
{
    for (int i = 0; i < CALLS; i++)
        swi_mailbox_call(&box, count_through_the_box, unused, SWI_NEVER);
    return NULL;
}

TEST(each_job_runs_once_with_more_askers_than_slots)
{
    pthread_t owner = start_owner();
    pthread_t askers[ASKERS];
    for (int i = 0; i < ASKERS; i++)
        assert_int_equal(pthread_create(&askers[i], NULL, ask, NULL), 0);
    for (int i = 0; i < ASKERS; i++)
        pthread_join(askers[i], NULL);
    assert_int_equal(jobs_done, ASKERS * CALLS);
    stop_owner(owner);
}

TEST(a_deadline_tells_a_running_job_from_one_that_never_will)
{
    pthread_t owner = start_owner();
    struct swi_lock gate = {0};
    swi_lock(&gate);
    int result;
    while ((result = swi_mailbox_call(&box, pass_through, &gate, swi_now() + 10 * SWI_MS)) ==
           -ETIMEDOUT) {
    }
    assert_int_equal(result, -EINPROGRESS);
    assert_int_equal(swi_mailbox_call(&box, count, NULL, swi_now() + SWI_MS), -ETIMEDOUT);
    assert_true(swi_mailbox_post(&box, count, NULL));
    swi_unlock(&gate);
    stop_owner(owner);
    assert_int_equal(jobs_done, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_job_runs_once_with_more_askers_than_slots),
        cmocka_unit_test(a_deadline_tells_a_running_job_from_one_that_never_will),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
