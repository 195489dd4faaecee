/* The CPU budget's buckets, driven by made-up times. */
#include "base/index.h"
#include "sampler/cpu_budget.h"
#include "sampler/perf_source.h"
#include "sampler/policy.h"
#include "sampler/time_account.h"
#include "tests/unit.h"

#define PERIOD (10 * SWI_MS)

static uint64_t income_of(uint64_t time_ns)
{
    return time_ns / 1000000 * SWI_BUDGET_DEFAULT;
}

/* Each spender takes all that it may, every millisecond. Returns the number of rounds. */
static uint64_t spend_greedily(struct swi_cpu_budget *budget, uint64_t seed, uint64_t dearest_ns,
                               uint64_t end_ns)
{
    uint64_t rounds = 0;
    for (uint64_t now = 0, affordable = 0; now < end_ns; now += SWI_MS) {
        swi_budget_refill(budget, now);
        for (enum swi_expense expense = 0; expense < SWI_FOR_ROUNDS; expense++)
            if (swi_budget_level(budget, expense))
                swi_budget_spend(budget, expense, 100 * SWI_US);
        if (now < affordable)
            continue;
        seed = swi_hash_mix(seed, now | 1);
        swi_budget_spend(budget, SWI_FOR_ROUNDS, seed % dearest_ns);
        affordable = now + swi_budget_delay(budget);
        rounds++;
    }
    return rounds;
}

TEST(spending_stays_within_the_income_and_the_savings)
{
    const uint64_t length = 100 * SWI_SECOND;
    for (uint64_t seed = 1; seed <= 12; seed++) {
        uint64_t dearest = 20 * SWI_US << seed % 10;
        struct swi_cpu_budget budget = swi_cpu_budget(SWI_BUDGET_DEFAULT, 0);
        uint64_t rounds = spend_greedily(&budget, seed, dearest, length);
        assert_in_range(budget.spent_ns, income_of(length),
                        income_of(length + SWI_BUDGET_BURST) + 2 * dearest);
        /* The other spenders leave the rounds a third. */
        assert_true(rounds * dearest / 2 > income_of(length) / 4);
    }
}

TEST(one_dear_round_does_not_stop_the_rounds_for_long)
{
    struct swi_cpu_budget budget = swi_cpu_budget(SWI_BUDGET_DEFAULT, 0);
    swi_budget_spend(&budget, SWI_FOR_ROUNDS, 100 * SWI_US);
    assert_int_equal(swi_budget_delay(&budget), 0);
    swi_budget_spend(&budget, SWI_FOR_ROUNDS, 15 * SWI_MS);
    assert_in_range(swi_budget_delay(&budget), 1, 100 * SWI_MS);
    assert_int_equal(swi_budget_level(&budget, SWI_FOR_FOCUS), 100);
}

TEST(a_sleeping_process_has_rings_that_outlast_its_rounds)
{
    for (size_t deepest = 0; deepest < 1 << 17; deepest = 2 * deepest + 100) {
        struct swi_perf_shape shape = swi_perf_shape_lasting(swi_perf_shape_for(0, PERIOD), deepest,
                                                             PERIOD, SWI_ASLEEP_INTERVAL);
        assert_true(swi_perf_fill_time(shape, PERIOD) > SWI_ASLEEP_INTERVAL);
        assert_true(shape.copy_bytes >= SWI_MIN(2 * deepest, (size_t)SWI_PERF_COPY_MAX));
    }
}

TEST(catching_up_dates_samples_to_within_a_period)
{
    struct swi_time_account account = {.period_ns = PERIOD};
    swi_time_account_see(&account, 20 * PERIOD, 2 * PERIOD - 1);
    swi_time_account_waited(&account, PERIOD - 1);
    assert_int_equal(swi_time_account_due(&account, SWI_DUE_BLOCKED, 0), 17);
    swi_time_account_catch_up(&account);
    assert_int_equal(swi_time_account_due(&account, SWI_DUE_BLOCKED, 0), 20);
    swi_time_account_see(&account, 30 * PERIOD, 10 * PERIOD);
    swi_time_account_catch_up(&account);
    assert_int_equal(swi_time_account_due(&account, SWI_DUE_CPU, 0), 8);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(spending_stays_within_the_income_and_the_savings),
        cmocka_unit_test(one_dear_round_does_not_stop_the_rounds_for_long),
        cmocka_unit_test(a_sleeping_process_has_rings_that_outlast_its_rounds),
        cmocka_unit_test(catching_up_dates_samples_to_within_a_period),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
