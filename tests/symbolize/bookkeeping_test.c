/* The pure parts of the list of modules: the maps parser, the budget and the store of records. */
#include "symbolize/records.h"
#include "symbolize/rescan.h"
#include "tests/unit.h"

#include <stdio.h>

static bool parse(const char *line, struct swi_mapping *mapping)
{
    return swi_maps_parse_line(swi_cursor(line, strlen(line)), mapping);
}

TEST(maps_lines)
{
    struct swi_mapping mapping;
    char path[32];
    assert_true(parse("7f00-7fff r-xp 0001a000 fe:01 42     /a b\\012c (deleted)", &mapping));
    assert_int_equal(mapping.start, 0x7f00);
    assert_int_equal(mapping.end, 0x7fff);
    assert_int_equal(mapping.offset, 0x1a000);
    assert_int_equal(mapping.inode, 42);
    assert_true(mapping.readable && mapping.executable && mapping.deleted);
    swi_maps_path(&mapping, path, sizeof path);
    assert_string_equal(path, "/a b\nc");
    swi_maps_path(&mapping, path, 3);
    assert_string_equal(path, "/a");

    assert_true(parse("1000-2000 ---p 00000000 00:00 0", &mapping));
    swi_maps_path(&mapping, path, sizeof path);
    assert_false(mapping.readable || mapping.executable || *path);

    const char *bad[] = {"", "1000-2000", "1000-2000 r-xp 0 00:00", "2000-1000 r-xp 0 00:00 0",
                         "1000-10000000000000000 r-xp 0 00:00 0"};
    for (size_t i = 0; i < SWI_COUNT_OF(bad); i++)
        assert_false(parse(bad[i], &mapping));
}

/* Asks for a scan every millisecond for 100 s, and returns the CPU time granted. */
static uint64_t spend(struct swi_rescan_budget *budget, enum swi_rescan_reason reason,
                      uint64_t cost_ns)
{
    uint64_t spent_ns = 0;
    for (uint64_t now_ns = 0; now_ns < 100 * SWI_SECOND; now_ns += SWI_MS) {
        if (swi_rescan_allowed(budget, reason, now_ns)) {
            swi_rescan_done(budget, cost_ns, reason == SWI_RESCAN_EVIDENCE, now_ns);
            spent_ns += cost_ns;
        }
    }
    return spent_ns;
}

TEST(scans_cost_under_half_a_percent_and_doubts_leave_a_reserve)
{
    for (uint64_t cost_ns = 10 * SWI_US; cost_ns <= SWI_MS; cost_ns *= 10) {
        struct swi_rescan_budget budget = {0};
        assert_in_range(spend(&budget, SWI_RESCAN_EVIDENCE, cost_ns), 1, 500 * SWI_MS);
        budget = (struct swi_rescan_budget){0};
        assert_in_range(spend(&budget, SWI_RESCAN_DOUBT, cost_ns), 1,
                        SWI_MIN(500 * SWI_MS, 420 * cost_ns));
        assert_true(swi_rescan_allowed(&budget, SWI_RESCAN_EVIDENCE, 100 * SWI_SECOND));
    }
}

TEST(slow_scans_come_each_second_and_cost_2_percent_at_most)
{
    struct swi_rescan_budget budget = {0};
    assert_in_range(spend(&budget, SWI_RESCAN_EVIDENCE, 10 * SWI_MS), SWI_SECOND, 1100 * SWI_MS);
    assert_false(swi_rescan_allowed(&budget, SWI_RESCAN_DOUBT, 101 * SWI_SECOND));
    assert_true(swi_rescan_allowed(&budget, SWI_RESCAN_DOUBT, 103 * SWI_SECOND));
    budget = (struct swi_rescan_budget){0};
    assert_in_range(spend(&budget, SWI_RESCAN_EVIDENCE, 200 * SWI_MS), 1, 2 * SWI_SECOND);
    budget = (struct swi_rescan_budget){0};
    assert_in_range(spend(&budget, SWI_RESCAN_DOUBT, 10 * SWI_MS), 1, 500 * SWI_MS);
}

static uint32_t intern(struct swi_module_records *records, uint64_t number, bool loaded)
{
    char path[32];
    struct swi_image image = {.module.code.start = number};
    snprintf(path, sizeof path, "/lib/%lu", (unsigned long)number);
    struct swi_module_record *record = swi_records_intern(records, &image, path, number);
    if (!record)
        return 0;
    record->seen = number;
    record->image.module.loaded = loaded;
    return record->image.module.code.module;
}

TEST(the_oldest_unloaded_record_gives_way)
{
    struct swi_module_records records = {0};
    uint32_t kept = intern(&records, 1, true);
    uint32_t oldest = intern(&records, 2, false);
    uint32_t next = intern(&records, 3, false);
    assert_int_equal(intern(&records, 2, false), oldest);
    for (uint64_t i = 4; i <= SWI_MODULES_REMEMBERED; i++)
        intern(&records, i, true);
    uint32_t newest = intern(&records, 5000, true);
    assert_null(swi_records_get(&records, oldest));
    assert_null(swi_records_get(&records, 0));
    assert_string_equal(swi_records_get(&records, kept)->image.module.path, "/lib/1");
    assert_string_equal(swi_records_get(&records, next)->image.module.path, "/lib/3");
    assert_string_equal(swi_records_get(&records, newest)->image.module.path, "/lib/5000");
    assert_int_not_equal(intern(&records, 5001, true), 0);
    assert_int_equal(records.all.count, SWI_MODULES_REMEMBERED);
    assert_int_not_equal(intern(&records, 5002, true), 0);
    assert_int_equal(records.all.count, SWI_MODULES_REMEMBERED + 1);
    swi_records_deinit(&records);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(maps_lines),
        cmocka_unit_test(scans_cost_under_half_a_percent_and_doubts_leave_a_reserve),
        cmocka_unit_test(slow_scans_come_each_second_and_cost_2_percent_at_most),
        cmocka_unit_test(the_oldest_unloaded_record_gives_way),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
