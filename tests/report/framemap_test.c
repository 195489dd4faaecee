/* Frame maps: their exact form, round trips, and maps that are bare, attached or malformed. */
#include "report/framemap/framemap.h"
#include "tests/report/profiles.h"

#include <string.h>

static struct swi_profile got;
static struct swi_error error;

static int read_bytes(const void *bytes, size_t size)
{
    swi_profile_deinit(&got);
    new_profile(&got);
    return swi_read_framemap(&got, bytes, size, &error);
}

static void assert_reads_as(struct swi_bytes text, const struct swi_profile *expected)
{
    assert_true(swi_is_framemap(text.at, text.count));
    if (read_bytes(text.at, text.count) < 0)
        fail_msg("%s", error.text);
    assert_same_profile(expected, &got, false);
}

TEST(thread_lines_are_as_openharmony_reads_them)
{
    struct swi_profile profile;
    new_profile(&profile);
    uint32_t late = add_thread(&profile, 200, "t");
    add_samples(&profile, late, "a;b", 1, 1, NULL);
    add_samples(&profile, late, "a;c;~d", 2, 2, NULL);
    add_samples(&profile, late, "a", 3, 1, NULL);
    add_samples(&profile, add_thread(&profile, 100, "t"), "b", 4, 1, NULL);
    for (size_t id = 1; id < profile.frames.count; id++)
        profile.frames.at[id].pc =
            1001 + (uint64_t)(*swi_profile_string(&profile, profile.frames.at[id].name) - 'a');
    profile.realtime_offset_ns = 500;
    const char *map = written(swi_write_framemap, &profile, NULL).at;
    const char expected[] = "2\n100 1 0 1 0 1002 1 1 504\n"
                            "200 3 0 4 0 1001 0 0 2 2 1 1003 1 2 502 10000502 2 1 1 1002 1 1 501\n"
                            "# stackwatch-framemap 1\n";
    assert_memory_equal(map, expected, strlen(expected));
    assert_int_equal(occurrences(map, "\n#"), occurrences(map, "\n") - 3);
    swi_profile_deinit(&profile);
}

TEST(random_profiles_survive_a_round_trip)
{
    for (uint64_t round = 0; round < 100; round++) {
        uint64_t seed = round;
        struct swi_profile profile;
        new_profile(&profile);
        add_random(&profile, &seed, round * 3);
        assert_reads_as(written(swi_write_framemap, &profile, NULL), &profile);
        swi_profile_deinit(&profile);
    }
}

TEST(a_map_needs_no_trailer)
{
    const char map[] = "3\n7 0\n8 2 0 3 0 4096 0 0 2 2 1 8192 1 2 50 60\n8 1 0 1 0 2 1 1 70";
    assert_int_equal(read_bytes(map, strlen(map)), 0);
    assert_string_equal(written(swi_write_folded, &got, NULL).at,
                        "thread-8;@0x1000 1\nthread-8;@0x1000;@0x2000 2\n"
                        "thread-8;[kernel, stack unknown] 1\n");
    assert_int_equal(got.threads.count - 1, 3);
    assert_int_equal(got.samples.at[2].time_ns + (uint64_t)got.realtime_offset_ns, 60);
    assert_null(swi_profile_note(&got, "warning"));
}

TEST(version_1_always_opens_however_it_was_saved)
{
    struct swi_profile profile;
    new_profile(&profile);
    add_stored_example(&profile);
    struct swi_bytes map = stored_sample("v1.framemap");
    assert_reads_as(map, &profile);
    assert_reads_as(with_lines(map.at, "", "\r\n"), &profile);
    assert_reads_as(with_lines(map.at, "  ", " \n\n"), &profile);
    assert_reads_as(as_utf16(map.at), &profile);
    static const char *const openings[] = {"\xef\xbb\xbf", "stalled for\n3\n12 34 ticks\n# x\n"};
    for (size_t i = 0; i < SWI_COUNT_OF(openings); i++) {
        struct swi_bytes log = {0};
        struct swi_writer out = swi_writer_to_bytes(&log);
        swi_put_string(&out, openings[i]);
        swi_put_string(&out, map.at);
        swi_put_string(&out, "42\n# thread pool closed\n");
        assert_reads_as(kept(log), &profile);
    }
    assert_false(swi_is_framemap(openings[1], strlen(openings[1])));
    swi_profile_deinit(&profile);
}

TEST(every_cut_is_refused_or_keeps_all_samples)
{
    struct swi_bytes map = stored_sample("v1.framemap");
    for (size_t size = 0; size < map.count - 1; size++) {
        if (read_bytes(map.at, size) < 0) {
            assert_contains(error.text, ", column ");
            continue;
        }
        assert_int_equal(total_count(&got), 6);
        if (map.at + size > strstr(map.at, "# realtime"))
            assert_contains(swi_profile_note(&got, "warning"), "cut short");
    }
}

#define MAP "1\n5 1 0 1 0 300 1 1 9\n"
#define TRAILER MAP "# stackwatch-framemap 1\n"
#define THREAD TRAILER "# thread 5 5 0 0 \"\" \"\"\n"

TEST(a_malformed_map_gets_its_position)
{
    static const char *const cases[][2] = {
        {"hello", "line 1, column 1: no map"},
        {"2\n5 0\n", "line 3, column 1: the map ends after 1 of its 2"},
        {MAP "6 1 0 1 0 300 1 1 9\n", "line 3, column 1: this thread is beyond"},
        {"1\n5 2 0 1 0 300 1 1 9", "line 2, column 20: the line ends"},
        {"1\n5 1 0 1 0 3x0 1 1 9", "line 2, column 11: a frame's pc is not"},
        {"1\n5 1 0 1 0 18446744073709551616 1 1 9", "line 2, column 11"},
        {"1\n5 1 0 -1 0 300 1 1 9", "line 2, column 7"},
        {"1\n5 1 0 0 0 300 1 0", "line 2, column 7: a frame's count is 0"},
        {"1\n5 1 2 1 0 300 1 1 9", "line 2, column 9: level 0 does not go"},
        {"1\n5 1 2 1 1 300 1 1 9", "line 2, column 9: the first frame"},
        {"1\n5 1 0 1 0 300 0 0", "line 2, column 15: the thread's last frame"},
        {"1\n5 1 0 2 0 300 1 1 9", "line 2, column 17: 1 times"},
        {"1\n5 1 0 1 0 300 1 1 9 9", "line 2, column 21: the line goes on"},
        {"1\n5 2 0 1 0 300 0 0 4 1 2 301 1 1 9", "line 2, column 23: level 2 cannot follow"},
        {"1\n5 2 0 1 0 300 0 0 2 2 1 301 1 2 9 9", "exceed their caller's"},
        {"1\n5 4000000000 0 2000000000 0 300 1 2000000000 9", "where a time should be"},
        {MAP "# stackwatch-framemap 2\n", "line 3, column 23: the map has format version 2"},
        {TRAILER "# thread 6 5 0 0 \"\" \"\"", "line 4, column 10: tid 6"},
        {TRAILER "# note \"a\" \"\\q\"", "line 4, column 12"},
        {TRAILER "# samples 0 1 0 0 cpu \"\"", "must follow a frames line"},
        {THREAD "# frames 1 0", "line 5, column 10: a module's id is 1"},
        {THREAD "# frames 0 0\n# samples 0 2 0 0 cpu \"\"", "line 6, column 13"},
    };
    for (size_t i = 0; i < SWI_COUNT_OF(cases); i++) {
        assert_int_equal(read_bytes(cases[i][0], strlen(cases[i][0])), -EINVAL);
        assert_contains(error.text, cases[i][1]);
    }
}

TEST(too_many_times_are_refused_before_any_is_written)
{
    struct swi_profile profile;
    new_profile(&profile);
    add_samples(&profile, add_thread(&profile, 100, "t"), "a", 0, UINT32_MAX, NULL);
    struct swi_writer out = swi_writer_to_buffer((char[8]){0}, 8);
    assert_int_equal(swi_write_framemap(&out, &profile, NULL), -EFBIG);
    assert_int_equal(out.total, 0);
    swi_profile_deinit(&profile);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(thread_lines_are_as_openharmony_reads_them),
        cmocka_unit_test(random_profiles_survive_a_round_trip),
        cmocka_unit_test(a_map_needs_no_trailer),
        cmocka_unit_test(version_1_always_opens_however_it_was_saved),
        cmocka_unit_test(every_cut_is_refused_or_keeps_all_samples),
        cmocka_unit_test(a_malformed_map_gets_its_position),
        cmocka_unit_test(too_many_times_are_refused_before_any_is_written),
    };
    return cmocka_run_group_tests(tests, NULL, free_texts);
}
