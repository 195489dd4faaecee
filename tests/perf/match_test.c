/* Matching records to events. The perf.data reader's tests have each refusal. */
#include "perf/match.h"
#include "tests/perf/records.h"
#include "tests/unit.h"

static void add(struct swi_perf_events *events, uint64_t sample_type, uint64_t id)
{
    struct perf_event_attr attr = {.sample_type = sample_type, .sample_id_all = 1};
    int event = swi_perf_events_add(events, &attr, PERF_ATTR_SIZE_VER0, NULL);
    assert_int_equal(event, events->attrs.count - 1);
    assert_int_equal(swi_perf_events_add_id(events, (size_t)event, id, NULL), 0);
}

TEST(ids_count_from_the_start_of_samples_and_the_end_of_the_rest)
{
    struct swi_perf_events events = {0};
    uint64_t type = PERF_SAMPLE_IP | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_CPU;
    add(&events, type, 10);
    assert_int_equal(swi_perf_events_match(&events, &RECORD(PERF_RECORD_SAMPLE, 0, 1)), 0);
    add(&events, type | PERF_SAMPLE_PERIOD, 20);
    assert_int_equal(swi_perf_events_check(&events, NULL), 0);
    assert_int_equal(swi_perf_events_match(&events, &RECORD(PERF_RECORD_SAMPLE, 0, 10, 10, 20)), 1);
    assert_int_equal(swi_perf_events_match(&events, &RECORD(PERF_RECORD_EXIT, 0, 10, 20, 10)), 1);
    assert_int_equal(swi_perf_events_match(&events, &RECORD(PERF_RECORD_COMM, 0, 20, 0, 0)), 0);
    assert_int_equal(swi_perf_events_match(&events, &RECORD(PERF_RECORD_SAMPLE, 0, 1, 1, 30)), -1);
    assert_int_equal(swi_perf_events_match(&events, &RECORD(PERF_RECORD_SAMPLE, 0, 10)), -1);
    assert_int_equal(swi_perf_events_match(&events, &RECORD(PERF_RECORD_EXIT, 0, 10)), -1);
    swi_perf_events_deinit(&events);
}

TEST(an_identifier_lets_layouts_differ)
{
    struct swi_perf_events events = {0};
    for (uint64_t i = 0; i < 500; i++)
        add(&events, PERF_SAMPLE_IDENTIFIER | i, i << 32 | 1);
    for (uint64_t i = 0; i < 500; i++) {
        uint64_t id = i << 32 | 1;
        assert_int_equal(swi_perf_events_match(&events, &RECORD(PERF_RECORD_SAMPLE, 0, id, 1)), i);
        assert_int_equal(swi_perf_events_match(&events, &RECORD(PERF_RECORD_MMAP, 0, 1, id)), i);
    }
    swi_perf_events_deinit(&events);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ids_count_from_the_start_of_samples_and_the_end_of_the_rest),
        cmocka_unit_test(an_identifier_lets_layouts_differ),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
