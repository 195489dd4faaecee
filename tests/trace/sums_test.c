/* The sums, percentiles and ranking of stackwatch syscalls. */
#include "tests/unit.h"
#include "tools/commands/syscalls/sums.h"

TEST(percentiles_are_close_at_any_scale)
{
    static struct swi_syscall_row row;
    for (uint64_t unit = 1; unit <= UINT64_MAX / 1000; unit *= 3) {
        row = (struct swi_syscall_row){0};
        for (uint64_t i = 1; i <= 1000; i++)
            swi_row_add(&row, i * unit, i % 10 == 0);
        assert_in_range(swi_row_percentile(&row, 99), 990 * unit, 1000 * unit);
        assert_in_range(swi_row_percentile(&row, 50), 500 * unit, 508 * unit);
        assert_int_equal(swi_row_percentile(&row, 100), 1000 * unit);
        assert_int_equal(row.errors, 100);
    }
}

TEST(the_slowest_are_kept_in_order)
{
    static struct swi_syscall_sums sums = {.slow_wanted = 3};
    static const uint64_t durations[] = {5, 1, 9, 3, 7, 2};
    for (size_t i = 0; i < SWI_COUNT_OF(durations); i++)
        swi_sums_rank(&sums, durations[i]);
    assert_int_equal(sums.slow_count, 3);
    for (size_t i = 0; i < 3; i++)
        assert_int_equal(sums.slowest[i].duration_ns, 9 - 2 * i);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(percentiles_are_close_at_any_scale),
        cmocka_unit_test(the_slowest_are_kept_in_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
