/* What people read: folded stacks, frame lines, trees, the report, and the names in them. */
#include "report/naming.h"
#include "report/text/text.h"
#include "report/text/words.h"
#include "tests/report/profiles.h"

#include <link.h>
#include <stdlib.h>
#include <string.h>

static struct swi_profile profile;
static size_t tree_lines;

static uint32_t start(void)
{
    swi_profile_deinit(&profile);
    new_profile(&profile);
    return add_thread(&profile, 100, "main");
}

static int write_report(struct swi_writer *out, const struct swi_profile *source,
                        const struct swi_filter *filter)
{
    return swi_write_text_report(out, source, filter, false);
}

static int write_tree(struct swi_writer *out, const struct swi_profile *source,
                      const struct swi_filter *filter)
{
    return swi_write_tree(out, source, filter, tree_lines);
}

static const char *shown(profile_writer *write)
{
    return written(write, &profile, NULL).at;
}

TEST(folded_lines_are_distinct_and_follow_the_filter)
{
    uint32_t thread = start();
    add_samples(&profile, thread, "a;b", 0, 10, NULL);
    add_samples(&profile, add_thread(&profile, 101, "main"), "a;b", 0, 5, "read");
    add_samples(&profile, add_thread(&profile, 102, "x;y\n"), "a", 0, 1, NULL);
    assert_string_equal(shown(swi_write_folded), "main;a;b 15\nx:y\\x0a;a 1\n");
    struct swi_filter filter = {.states = 1 << SWI_STATE_BLOCKED};
    assert_string_equal(written(swi_write_folded, &profile, &filter).at, "main;a;b 5\n");
    filter = (struct swi_filter){.tid = 100, .from_ns = PERIOD, .to_ns = 4 * PERIOD};
    assert_string_equal(written(swi_write_folded, &profile, &filter).at, "main;a;b 3\n");
}

TEST(frame_lines_leave_out_what_is_unknown)
{
    uint32_t stack = add_samples(&profile, start(), "a;b;~c", 0, 1, NULL);
    profile.frames.at[1].name = 0;
    uint32_t bare = swi_profile_add_frame(&profile, &(struct swi_frame){.pc = 0xabcd});
    char text[512];
    struct swi_writer out = swi_writer_to_buffer(text, sizeof text);
    swi_put_stack(&out, &profile, swi_profile_add_stack(&profile, stack, bare), "");
    swi_put_frame_label(&out, &profile, 1);
    swi_put_frame_label(&out, &profile, bare);
    assert_string_equal(
        text, "#00 pc 000000000000abcd\n"
              "#01 pc 0000000000006014 /opt/app/libapp.so(c)(c0ffee) at src/row.h:7 (inlined)\n"
              "#02 pc 0000000000005014 /opt/app/libapp.so(b+20)(c0ffee)\n"
              "#03 pc 0000000000004014 /opt/app/libapp.so(c0ffee)\n"
              "libapp.so+0x4000@0xabcd");
}

TEST(a_tree_merges_by_function_and_drops_the_lightest)
{
    uint32_t thread = start();
    add_samples(&profile, thread, "a;b", 0, 3, NULL);
    uint32_t heavier = add_samples(&profile, thread, "a;c", 0, 2, NULL);
    add_samples(&profile, thread, "a;d", 0, 2, NULL);
    profile.frames.at[4].name = profile.frames.at[3].name; /* a second pc in c */
    add_samples(&profile, thread, "e", 0, 9, NULL);
    profile.samples.at[3].stack = swi_profile_add_mark(&profile, SWI_MARK_KERNEL);
    uint64_t count;
    assert_int_equal(swi_heaviest_stack(&profile, NULL, &count), heavier);
    assert_int_equal(count, 4);
    tree_lines = 3;
    assert_string_equal(shown(write_tree),
                        "9 #00 [kernel, stack unknown]\n"
                        "7 #00 pc 0000000000004014 /opt/app/libapp.so(a+20)(c0ffee)\n"
                        "  4 #01 pc 0000000000007014 /opt/app/libapp.so(c+20)(c0ffee)\n"
                        "... 1 more frame left out, none with more than 3 samples\n");
}

TEST(deep_stacks_keep_both_ends)
{
    for (int cycle = 2; cycle <= 4000; cycle *= 2000) {
        struct swi_bytes stack = {0};
        struct swi_writer out = swi_writer_to_bytes(&stack);
        for (int i = 0; i < 4000; i++)
            swi_print(&out, "f%d;", i % cycle);
        swi_put_string(&out, "leaf");
        add_samples(&profile, start(), kept(stack).at, 0, 1, NULL);
        tree_lines = 40;
        assert_in_range(occurrences(shown(write_tree), "\n"), 4, 40);
        assert_contains(shown(write_tree), "1 #4000 pc");
        if (cycle == 2)
            assert_contains(shown(write_report), "#03 to #4000: the 2 frames above, 1999 more");
        tree_lines = 0;
        assert_int_equal(occurrences(shown(write_tree), "\n"), 4001);
    }
}

TEST(the_report_opens_with_the_verdict_and_groups_idle_threads)
{
    uint32_t thread = start();
    add_samples(&profile, thread, "main;parse", 0, 30, NULL);
    add_samples(&profile, thread, "main;lock", 30 * PERIOD, 70, "futex");
    for (int tid = 101; tid <= 1100; tid++)
        add_samples(&profile, add_thread(&profile, tid, tid % 2 ? "pool-a" : "pool-b"), "work;wait",
                    0, 100, "poll");
    swi_profile_add_note(&profile, "verdict", "main stalled");
    const char *report = shown(write_report);
    assert_memory_equal(report, "main stalled\n", 13);
    assert_contains(report, "100      1.00 s       30%         -       70%  futex (70%)\n");
    assert_contains(report, "pool-* (1000 threads)");
    assert_contains(report, "Tids: 101-1100\n");
    assert_in_range(occurrences(report, "\n"), 20, 50);
}

TEST(unlike_events_stay_apart)
{
    uint32_t thread = start();
    add_samples(&profile, thread, "a", 0, 3, NULL);
    add_samples(&profile, thread, "a", 0, 4, NULL);
    profile.samples.at[1].event = swi_profile_add_event(&profile, "cycles", 0);
    assert_contains(shown(write_report), "main (100): 3 samples, 30.0 ms\n");
    assert_contains(shown(write_report), "cycles (counts, not times)");
    assert_contains(shown(write_report), "main (100): 4 samples\n");
    assert_contains(shown(write_tree), "different events");
}

TEST(each_loss_is_explained)
{
    start();
    assert_contains(shown(write_report), "Lost:     nothing");
    for (size_t loss = 0; loss < SWI_LOSS_COUNT; loss++)
        profile.lost[loss] = 2;
    assert_int_equal(occurrences(shown(write_report), "Lost:     2 "), SWI_LOSS_COUNT);
    assert_int_equal(occurrences(shown(write_report), "): ."), 0);
}

TEST(stacks_by_time_merge_runs_but_not_across_gaps)
{
    uint32_t thread = start();
    add_samples(&profile, thread, "a", 100 * PERIOD, 1, NULL);
    add_samples(&profile, thread, "a", 2 * PERIOD, 1, NULL);
    add_samples(&profile, thread, "a", 0, 2, NULL);
    add_samples(&profile, add_thread(&profile, 101, "io"), "b", PERIOD, 1, "read");
    const char *text = shown(swi_write_stacks_by_time);
    assert_int_equal(occurrences(text, "#00"), 3);
    assert_contains(text, "+0.000 s  main (100): 3 samples, 30.0 ms, on a CPU\n");
    assert_contains(strstr(text, "+0.010 s  io (101): 1 sample, 10.0 ms, blocked in read"),
                    "+1.000 s  main");
}

TEST(hostile_names_stay_text)
{
    static profile_writer *const writers[] = {write_report, write_tree, swi_write_folded,
                                              swi_write_stacks_by_time};
    for (uint64_t round = 0; round < 40; round++) {
        start();
        add_random(&profile, &(uint64_t){round}, 100);
        tree_lines = round;
        const char *text = shown(writers[round % SWI_COUNT_OF(writers)]);
        assert_null(strpbrk(text, "\033\r\a\xff"));
        assert_null(strstr(text, "two\n"));
    }
}

TEST(figures_read_well)
{
    struct swi_words words;
    assert_string_equal(swi_date_words(&words, UINT64_C(1709211909250000000)),
                        "2024-02-29 13:05:09.250 UTC");
    assert_string_equal(swi_duration_words(&words, 7500e9), "2 h 05 min");
    assert_string_equal(swi_share_words(&words, 1, 100000), "<0.1%");
    assert_string_equal(swi_share_words(&words, 997, 1000), "99.7%");
}

static int take_bias(struct dl_phdr_info *info, size_t size, void *bias)
{
    (void)size;
    *(uint64_t *)bias = info->dlpi_addr;
    return 1;
}

TEST(naming_steps_back_from_a_return_address_and_notes_missing_files)
{
    add_samples(&profile, start(), "missing", 0, 1, NULL);
    profile.frames.at[1].name = 0;
    profile.frames.at[1].function = 0;
    char path[4096];
    struct swi_module module = {
        .path = swi_profile_add_string(&profile, realpath("/proc/self/exe", path))};
    dl_iterate_phdr(take_bias, &module.bias);
    struct swi_frame frame = {.pc = (uintptr_t)take_bias,
                              .module = swi_profile_add_module(&profile, &module)};
    uint32_t entry = swi_profile_add_frame(&profile, &frame);
    frame.flags = SWI_FRAME_RETURN;
    uint32_t before = swi_profile_add_frame(&profile, &frame);
    struct swi_symbolizer *symbolizer;
    assert_int_equal(swi_symbolizer_create(NULL, &symbolizer), 0);
    assert_int_equal(swi_name_frames(&profile, symbolizer, NULL), 0);
    swi_symbolizer_destroy(symbolizer);
    assert_string_equal(swi_profile_string(&profile, profile.frames.at[entry].name), "take_bias");
    assert_int_not_equal(profile.frames.at[before].name, profile.frames.at[entry].name);
    assert_int_equal(profile.modules.at[frame.module].note, 0);
    assert_int_not_equal(profile.modules.at[1].note, 0);
}

TEST(a_new_frame_in_a_known_function_needs_no_file)
{
    static struct swi_known_functions known;
    char path[4096];
    start();
    struct swi_module module = {
        .path = swi_profile_add_string(&profile, realpath("/proc/self/exe", path))};
    dl_iterate_phdr(take_bias, &module.bias);
    struct swi_frame frame = {.pc = (uintptr_t)take_bias,
                              .module = swi_profile_add_module(&profile, &module)};
    struct swi_symbolizer *symbolizer;
    assert_int_equal(swi_symbolizer_create(NULL, &symbolizer), 0);
    swi_profile_add_frame(&profile, &frame);
    assert_int_equal(swi_name_new_frames(&profile, 1, symbolizer, NULL, &known), 0);

    profile.modules.at[frame.module].path = swi_profile_add_string(&profile, "/missing");
    frame.pc += 4;
    uint32_t inside = swi_profile_add_frame(&profile, &frame);
    frame.pc = (uintptr_t)take_bias + known.latest[0].size;
    uint32_t past = swi_profile_add_frame(&profile, &frame);
    assert_int_equal(swi_name_new_frames(&profile, inside, symbolizer, NULL, &known), 0);
    swi_symbolizer_destroy(symbolizer);
    assert_string_equal(swi_profile_string(&profile, profile.frames.at[inside].name), "take_bias");
    assert_int_equal(profile.frames.at[past].name, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(folded_lines_are_distinct_and_follow_the_filter),
        cmocka_unit_test(frame_lines_leave_out_what_is_unknown),
        cmocka_unit_test(a_tree_merges_by_function_and_drops_the_lightest),
        cmocka_unit_test(deep_stacks_keep_both_ends),
        cmocka_unit_test(the_report_opens_with_the_verdict_and_groups_idle_threads),
        cmocka_unit_test(unlike_events_stay_apart),
        cmocka_unit_test(each_loss_is_explained),
        cmocka_unit_test(stacks_by_time_merge_runs_but_not_across_gaps),
        cmocka_unit_test(hostile_names_stay_text),
        cmocka_unit_test(figures_read_well),
        cmocka_unit_test(a_new_frame_in_a_known_function_needs_no_file),
        cmocka_unit_test(naming_steps_back_from_a_return_address_and_notes_missing_files),
    };
    return cmocka_run_group_tests(tests, NULL, free_texts);
}
