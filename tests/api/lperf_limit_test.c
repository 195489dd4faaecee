/* The limit on kept samples is nine minutes of sampling away, so this sets the count itself. */
#include "api/lperf.c" // NOLINT(bugprone-suspicious-include)
#include "tests/unit.h"

TEST(a_start_past_the_limit_is_refused_until_finish)
{
    const int tid = swi_gettid();
    swi_lperf.samples = SAMPLES_MAX - 1;
    assert_int_equal(StartProcessSampling(0, &tid, 1, 200, 50), 0);
    assert_int_equal(StartProcessSampling(0, &tid, 1, 200, 1), -1);
    assert_int_equal(errno, ENOSPC);
    FinishProcessSampling();
    assert_int_equal(StartProcessSampling(0, &tid, 1, 200, 1), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_start_past_the_limit_is_refused_until_finish),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
