/* The stall decision and the rate limit. */
#include "monitor/stall.h"
#include "tests/unit.h"

#define DEADLINE (200 * SWI_MS)

#define TICK (4 * SWI_MS)

/* A watchdog that polls when it means to, with the time in our hands. */
struct rig {
    struct swi_stop_log stops;
    struct swi_stall stall;
    struct swi_work work;
    uint64_t now;
    uint64_t planned;
    unsigned news[SWI_STALL_MISSED + 1];
    uint64_t news_at;
};

#define CLOCK(rig) (&(struct swi_stall_clock){&(rig)->stops, 0, TICK})

static void pass(struct rig *rig, uint64_t ns)
{
    uint64_t end = rig->now + ns;
    while (SWI_MAX(rig->now, rig->planned) <= end) {
        rig->now = SWI_MAX(rig->now, rig->planned);
        enum swi_stall_news news = swi_stall_judge(&rig->stall, CLOCK(rig), rig->work, rig->now);
        rig->news[news]++;
        if (news)
            rig->news_at = rig->now;
        uint64_t due = swi_stall_due(&rig->stall, CLOCK(rig), rig->work, rig->now);
        rig->planned = SWI_MIN(due, rig->now + DEADLINE / 5);
        assert_true(rig->planned > rig->now);
    }
    rig->now = end;
}

static void work(struct rig *rig, uint64_t ns)
{
    rig->work = (struct swi_work){SWI_MAX(rig->now - rig->now % TICK, UINT64_C(1)), DEADLINE};
    pass(rig, ns);
}

static void idle(struct rig *rig, uint64_t ns)
{
    rig->work = (struct swi_work){0};
    pass(rig, ns);
}

TEST(idle_and_short_work_are_never_a_hang)
{
    struct rig rig = {0};
    uint64_t seed = 1;
    pass(&rig, 60 * SWI_SECOND);
    for (int i = 0; i < 10000; i++) {
        if (test_random(&seed) % 3)
            work(&rig, test_random(&seed) % DEADLINE);
        else
            idle(&rig, test_random(&seed) % (5 * DEADLINE));
    }
    assert_int_equal(rig.news[SWI_STALL_BEGAN] + rig.news[SWI_STALL_ENDED], 0);
}

TEST(a_stall_is_told_once_and_soon_after_its_deadline)
{
    uint64_t seed = 2;
    for (int i = 0; i < 200; i++) {
        struct rig rig = {0};
        idle(&rig, test_random(&seed) % SWI_SECOND);
        uint64_t began = rig.now;
        work(&rig, 3 * DEADLINE);
        assert_int_equal(rig.news[SWI_STALL_BEGAN], 1);
        assert_in_range(rig.news_at - began, DEADLINE, DEADLINE + 2 * TICK);
        idle(&rig, SWI_SECOND);
        assert_int_equal(rig.news[SWI_STALL_ENDED], 1);
        assert_int_equal(rig.news[SWI_STALL_GOES_ON], 0);
    }
}

TEST(a_long_stall_is_followed_up_four_times)
{
    struct rig rig = {0};
    work(&rig, 2000 * DEADLINE);
    assert_int_equal(rig.news[SWI_STALL_GOES_ON], 4);
    assert_in_range(rig.news_at, 256 * DEADLINE, 257 * DEADLINE);
    work(&rig, 2 * DEADLINE);
    assert_int_equal(rig.news[SWI_STALL_ENDED], 1);
    assert_int_equal(rig.news[SWI_STALL_BEGAN], 2);
}

TEST(time_spent_stopped_does_not_count)
{
    struct rig rig = {0};
    work(&rig, DEADLINE / 4);
    swi_stop_log_add(&rig.stops, (struct swi_stop){rig.now, rig.now + 3600 * SWI_SECOND});
    rig.now += 3600 * SWI_SECOND;
    pass(&rig, DEADLINE / 4);
    assert_int_equal(rig.news[SWI_STALL_BEGAN], 0);
    pass(&rig, DEADLINE);
    assert_int_equal(rig.news[SWI_STALL_BEGAN], 1);
}

TEST(a_late_watchdog_still_counts_the_time)
{
    struct rig rig = {0};
    work(&rig, DEADLINE / 4);
    rig.now += 20 * DEADLINE;
    pass(&rig, DEADLINE);
    assert_int_equal(rig.news[SWI_STALL_BEGAN], 1);
    assert_int_equal(rig.news[SWI_STALL_GOES_ON], 0);
    assert_true(rig.stall.length_ns >= 20 * DEADLINE);
}

TEST(a_stall_that_the_watchdog_slept_through_is_told_unless_the_process_was_stopped)
{
    const struct swi_work work = {SWI_SECOND, DEADLINE};
    const uint64_t end = SWI_SECOND + 2 * DEADLINE;
    struct rig rig = {0};
    assert_int_equal(swi_stall_judge_ended(&rig.stall, CLOCK(&rig), work, end), SWI_STALL_MISSED);
    assert_in_range(rig.stall.length_ns, 2 * DEADLINE - TICK, 2 * DEADLINE);
    rig = (struct rig){0};
    swi_stop_log_add(&rig.stops, (struct swi_stop){SWI_SECOND + DEADLINE / 2, end});
    assert_int_equal(swi_stall_judge_ended(&rig.stall, CLOCK(&rig), work, end), SWI_STALL_NONE);
}

TEST(the_scope_around_a_stalled_one_counts_afresh)
{
    struct rig rig = {0};
    work(&rig, 3 * DEADLINE);
    rig.work.deadline_ns = 2 * DEADLINE;
    pass(&rig, DEADLINE);
    assert_int_equal(rig.news[SWI_STALL_ENDED], 1);
    assert_int_equal(rig.news[SWI_STALL_BEGAN], 1);
    pass(&rig, 2 * DEADLINE);
    assert_int_equal(rig.news[SWI_STALL_BEGAN], 2);
}

TEST(an_excused_stall_counts_afresh_and_has_no_end)
{
    struct rig rig = {0};
    work(&rig, 2 * DEADLINE);
    swi_stall_excuse(&rig.stall, rig.now);
    pass(&rig, DEADLINE - 1);
    idle(&rig, SWI_SECOND);
    assert_int_equal(rig.news[SWI_STALL_BEGAN], 1);
    assert_int_equal(rig.news[SWI_STALL_ENDED], 0);
}

static unsigned take_all(struct swi_rate_limit *limit, uint64_t seconds)
{
    unsigned taken = 0;
    while (taken < 100 && swi_rate_limit_take(limit, seconds * SWI_SECOND, 30 * SWI_SECOND))
        taken++;
    return taken;
}

TEST(the_rate_limit_gives_a_burst_and_then_one_each_interval)
{
    struct swi_rate_limit limit = {0};
    assert_int_equal(take_all(&limit, 1), SWI_LOG_BURST);
    assert_int_equal(take_all(&limit, 30), 0);
    assert_int_equal(take_all(&limit, 31), 1);
    assert_int_equal(take_all(&limit, 91), 2);
    assert_int_equal(take_all(&limit, 100000), SWI_LOG_BURST);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(idle_and_short_work_are_never_a_hang),
        cmocka_unit_test(a_stall_is_told_once_and_soon_after_its_deadline),
        cmocka_unit_test(a_long_stall_is_followed_up_four_times),
        cmocka_unit_test(time_spent_stopped_does_not_count),
        cmocka_unit_test(a_late_watchdog_still_counts_the_time),
        cmocka_unit_test(
            a_stall_that_the_watchdog_slept_through_is_told_unless_the_process_was_stopped),
        cmocka_unit_test(the_scope_around_a_stalled_one_counts_afresh),
        cmocka_unit_test(an_excused_stall_counts_afresh_and_has_no_end),
        cmocka_unit_test(the_rate_limit_gives_a_burst_and_then_one_each_interval),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
