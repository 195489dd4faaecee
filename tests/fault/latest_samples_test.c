/* What a running thread's latest samples may be taken to say of where it is now. */
#include "tests/fault/records.h"

#include "base/arch/idioms.h"
#include "base/sys.h"
#include "fault/process_snapshot.h"
#include "fault/waits/spin_loops.h"

#include <pthread.h>
#include <sched.h>
#include <string.h>

static uint64_t now_ns;

/* Appends `ms` to the thread's history, and returns their stack. */
static uint32_t spend(uint32_t owner, uint32_t ms, const char *stack, const char *call)
{
    now_ns += ms * SWI_MS;
    return add_samples(profile, owner, stack, now_ns - ms * SWI_MS, ms / 10, call);
}

static void spend_unseen(uint32_t owner, uint32_t ms, enum swi_state state)
{
    spend(owner, ms, "main", NULL);
    struct swi_sample *sample = &profile->samples.at[profile->samples.count - 1];
    sample->state = (uint8_t)state;
    sample->stack = swi_profile_add_mark(profile, state == SWI_STATE_BLOCKED ? SWI_MARK_BLOCKED
                                                                             : SWI_MARK_RUNNABLE);
}

/* Every pc follows aarch64's yield, and then x86-64's pause. */
static size_t read_spin_loop(void *context, uint64_t address, void *buffer, size_t size)
{
    (void)context, (void)address;
    const struct swi_code_window code = {
        .before = {[8] = 0x3f, 0x20, 0x03, 0xd5, 0, 0, 0xf3, 0x90}};
    assert_int_equal(size, sizeof code);
    memcpy(buffer, &code, size);
    return size;
}

static bool is_called_spinning(struct swi_thread_state *spinner)
{
    spinner->wait.kind = SWI_WAIT_OTHER;
    swi_find_spin_loops(profile, record, &(struct swi_memory){read_spin_loop, NULL});
    return spinner->wait.kind == SWI_WAIT_SPIN_LOOP;
}

static void a_long_unseen_wait_ends_a_spin(void **state)
{
    (void)state;
    struct swi_thread_state *spinner = thread(PID, "main", "main;spin", NULL, 100);
    assert_true(is_called_spinning(spinner));
    spend_unseen(spinner->thread, 60, SWI_STATE_BLOCKED);
    assert_true(is_called_spinning(spinner));
    spend_unseen(spinner->thread, 60, SWI_STATE_BLOCKED);
    assert_false(is_called_spinning(spinner));
}

static void a_starved_thread_still_spins(void **state)
{
    (void)state;
    struct swi_thread_state *spinner = thread(PID, "main", "main;spin", NULL, 10);
    for (int turn = 0; turn < 4; turn++) {
        spend(spinner->thread, 10, "main;spin", NULL);
        spend_unseen(spinner->thread, 2000, SWI_STATE_RUNNABLE);
        spend_unseen(spinner->thread, 60, SWI_STATE_BLOCKED);
    }
    assert_true(is_called_spinning(spinner));
}

/* The thread runs until this is 0 again. */
static int runner_tid;

static void *run(void *unused)
{
    __atomic_store_n(&runner_tid, swi_gettid(), __ATOMIC_RELAXED);
    while (__atomic_load_n(&runner_tid, __ATOMIC_RELAXED))
        continue;
    return unused;
}

static struct swi_thread_state look_at_runner(void)
{
    /* A page fault, or a sanitizer's lock, may block it for a moment. */
    for (;; sched_yield()) {
        int tid = __atomic_load_n(&runner_tid, __ATOMIC_RELAXED);
        *record = (struct swi_fault_record){.pid = swi_getpid(), .tid = tid};
        swi_snapshot_process(profile, record, NULL, NULL);
        assert_int_not_equal(record->threads.count, 0);
        for (SWI_EACH_ROW(found, &profile->faults.threads, record->threads))
            if (found->tid == tid && found->state == SWI_STATE_CPU)
                return *found;
    }
}

static void a_sample_from_before_a_long_wait_does_not_stand_in(void **state)
{
    (void)state;
    pthread_t runner;
    assert_int_equal(pthread_create(&runner, NULL, run, NULL), 0);
    uint32_t owner = look_at_runner().thread;
    uint32_t work = spend(owner, 50, "main;parse", NULL);
    spend(owner, 60, "main;fetch", "read");
    const struct swi_thread_state after_short_wait = look_at_runner();
    spend(owner, 60, "main;fetch", "read");
    const struct swi_thread_state after_long_wait = look_at_runner();
    __atomic_store_n(&runner_tid, 0, __ATOMIC_RELAXED);
    pthread_join(runner, NULL);

    assert_int_equal(after_short_wait.stack, work);
    assert_true(after_short_wait.stack_is_sample);
    assert_int_equal(after_long_wait.stack, 0);
    assert_false(after_long_wait.stack_is_sample);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(a_long_unseen_wait_ends_a_spin),
        CASE(a_starved_thread_still_spins),
        CASE(a_sample_from_before_a_long_wait_does_not_stand_in),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
