/* When `inspect` may stop a thread. */
#include "tests/unit.h"
#include "tools/inspect/stop.h"

static const struct swi_thread_counters before = {5, 100, 50, 10, 1000, true, true};

static bool may_stop(uint64_t sleeps, uint64_t user_ticks, uint64_t calls, uint64_t bytes)
{
    const struct swi_thread_counters now = {
        5 + sleeps, 100 + user_ticks, 51, 10 + calls, 1000 + bytes, true, true};
    return swi_is_safe_to_stop(&before, &now) && !swi_has_long_transfers(&before, &now);
}

static void only_a_thread_that_computes_is_stopped(void **state)
{
    (void)state;
    assert_true(may_stop(0, 1, 0, 0));
    assert_true(may_stop(0, 1, 100, 100));
    assert_false(may_stop(1, 1, 0, 0));
    assert_false(may_stop(0, 0, 0, 0));
    assert_false(may_stop(0, 1, 1, 65536));
}

static void what_is_unknown_is_not_risked(void **state)
{
    (void)state;
    struct swi_thread_counters now = {5, 101, 50, .is_known = true};
    assert_true(swi_is_safe_to_stop(&before, &now));
    assert_false(swi_is_safe_to_stop(&(struct swi_thread_counters){.sleeps = 5}, &now));
    now.system_ticks++;
    assert_false(swi_is_safe_to_stop(&before, &now));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_a_thread_that_computes_is_stopped),
        cmocka_unit_test(what_is_unknown_is_not_risked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
