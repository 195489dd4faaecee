/* What counts as a stop of the whole process, and how much of a span it takes. */
#include "process/stops.h"
#include "tests/unit.h"

/* Late by 500 ms at the end of 600, in a process that had been idle. */
static struct swi_lateness late(bool asleep)
{
    return (struct swi_lateness){.late_ns = 500 * SWI_MS,
                                 .asleep = asleep,
                                 .before = {.at_ns = SWI_SECOND, .own_wait_ns = 1},
                                 .after = {.at_ns = 1600 * SWI_MS, .own_wait_ns = 1}};
}

TEST(an_overslept_sleep_is_a_stop_whatever_ran_before_it)
{
    struct swi_lateness lateness = late(true);
    lateness.after.process_cpu_ns = 800 * SWI_MS;
    assert_int_equal(swi_stop_length(&lateness), 500 * SWI_MS);
    lateness.late_ns = 10 * SWI_MS;
    assert_int_equal(swi_stop_length(&lateness), 0);
}

TEST(waiting_for_a_cpu_is_no_stop)
{
    struct swi_lateness lateness = late(true);
    lateness.after.own_wait_ns += 495 * SWI_MS;
    assert_int_equal(swi_stop_length(&lateness), 0);
    /* Where the kernel does not count such waits, the host's CPU time tells. */
    lateness.before.own_wait_ns = lateness.after.own_wait_ns = 0;
    lateness.after.process_cpu_ns = 500 * SWI_MS;
    assert_int_equal(swi_stop_length(&lateness), 0);
}

TEST(our_own_slow_round_is_no_stop)
{
    struct swi_lateness lateness = late(false);
    lateness.after.own_cpu_ns = lateness.after.process_cpu_ns = 490 * SWI_MS;
    assert_int_equal(swi_stop_length(&lateness), 0);
}

TEST(a_page_fault_behind_a_fork_is_no_stop)
{
    struct swi_lateness lateness = late(true);
    lateness.after.own_faults = 1;
    assert_int_equal(swi_stop_length(&lateness), 500 * SWI_MS);
    lateness.after.process_cpu_ns = 150 * SWI_MS; /* it had less than a third of a CPU */
    assert_int_equal(swi_stop_length(&lateness), 0);
}

TEST(a_busy_process_can_be_stopped_while_we_work)
{
    struct swi_lateness lateness = late(false);
    lateness.usual_cpus = 8;
    lateness.after.process_cpu_ns = 820 * SWI_MS;
    assert_int_equal(swi_stop_length(&lateness), 500 * SWI_MS);
    lateness.after.process_cpu_ns += 500 * SWI_MS;
    assert_int_equal(swi_stop_length(&lateness), 0);
}

TEST(a_span_is_never_given_less_stopped_time_than_it_had)
{
    static struct swi_stop_log log;
    for (uint64_t i = 1; i <= 200; i++) {
        swi_stop_log_add(&log, (struct swi_stop){100 * i, 100 * i + 30});
        assert_int_equal(swi_stopped_between(&log, 100 * i + 10, SWI_NEVER), 20);
        assert_int_equal(swi_stopped_between(&log, 0, SWI_NEVER), 30 * i);
    }
    assert_int_equal(swi_stopped_between(&log, 19030, 19100), 0);
    assert_in_range(swi_stopped_between(&log, 1000, 2000), 300, 1000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_overslept_sleep_is_a_stop_whatever_ran_before_it),
        cmocka_unit_test(waiting_for_a_cpu_is_no_stop),
        cmocka_unit_test(our_own_slow_round_is_no_stop),
        cmocka_unit_test(a_page_fault_behind_a_fork_is_no_stop),
        cmocka_unit_test(a_busy_process_can_be_stopped_while_we_work),
        cmocka_unit_test(a_span_is_never_given_less_stopped_time_than_it_had),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
