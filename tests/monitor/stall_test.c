/* The stall decision, the awake clock and the rate limit. */
#include "monitor/stall.h"
#include "tests/unit.h"

#define DEADLINE (200 * SWI_MS)

/* A watchdog that polls when it means to, with the time in our hands. */
struct rig {
    struct swi_awake_clock clock;
    struct swi_stall stall;
    uint64_t now;
    uint64_t pulse;
    unsigned news[SWI_STALL_ENDED + 1];
    uint64_t news_at;
};

static void pass(struct rig *rig, uint64_t ns)
{
    for (uint64_t end = rig->now + ns; SWI_MAX(rig->now, rig->clock.planned_ns) <= end;) {
        rig->now = SWI_MAX(rig->now, rig->clock.planned_ns);
        swi_awake_clock_advance(&rig->clock, rig->now);
        uint64_t awake = rig->clock.awake_ns;
        enum swi_stall_news news = swi_stall_judge(&rig->stall, rig->pulse, awake, DEADLINE);
        rig->news[news]++;
        if (news)
            rig->news_at = rig->now;
        rig->clock.planned_ns = rig->now + swi_stall_patience(&rig->stall, awake, DEADLINE);
        assert_true(rig->clock.planned_ns > rig->now);
        ns = end - rig->now;
    }
    rig->now += ns;
}

static void work(struct rig *rig, uint64_t ns)
{
    rig->pulse = swi_pulse_begin(rig->pulse);
    pass(rig, ns);
}

static void idle(struct rig *rig, uint64_t ns)
{
    rig->pulse = swi_pulse_end(rig->pulse);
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
        assert_in_range(rig.news_at - began, DEADLINE, DEADLINE + DEADLINE / 5);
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
    rig.now += 3600 * SWI_SECOND;
    pass(&rig, DEADLINE / 4);
    assert_int_equal(rig.news[SWI_STALL_BEGAN], 0);
    pass(&rig, DEADLINE);
    assert_int_equal(rig.news[SWI_STALL_BEGAN], 1);
}

TEST(a_late_watchdog_still_counts_the_time)
{
    struct swi_awake_clock clock = {.planned_ns = 40 * SWI_MS};
    swi_awake_clock_advance(&clock, 55 * SWI_MS);
    assert_int_equal(clock.awake_ns, 55 * SWI_MS);
}

TEST(an_excused_stall_counts_afresh_and_has_no_end)
{
    struct swi_stall stall = {0};
    assert_int_equal(swi_stall_judge(&stall, 3, 0, DEADLINE), SWI_STALL_NONE);
    assert_int_equal(swi_stall_judge(&stall, 3, DEADLINE, DEADLINE), SWI_STALL_BEGAN);
    swi_stall_excuse(&stall, DEADLINE, DEADLINE);
    assert_int_equal(swi_stall_judge(&stall, 3, 2 * DEADLINE - 1, DEADLINE), SWI_STALL_NONE);
    assert_int_equal(swi_stall_judge(&stall, 4, 3 * DEADLINE, DEADLINE), SWI_STALL_NONE);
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
        cmocka_unit_test(an_excused_stall_counts_afresh_and_has_no_end),
        cmocka_unit_test(the_rate_limit_gives_a_burst_and_then_one_each_interval),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
