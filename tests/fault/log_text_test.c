/* What a log says of records that are made up for the purpose: signatures, timelines and sizes. */
#include "fault/analysis/signature.h"
#include "fault/text/log_text.h"
#include "fault/text/timeline.h"
#include "report/capture/capture.h"
#include "report/excerpt.h"
#include "tests/fault/records.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static uint32_t stalled_thread(void)
{
    stall(SWI_FAULT_HANG, PID, 1000);
    return thread(PID, "main", NULL, NULL, 0)->thread;
}

static const char *crash_in(const char *stack, uint64_t address)
{
    record->threads.count = 0;
    crash(SIGSEGV, SEGV_MAPERR, address, 0);
    thread(PID, "main", stack, NULL, 10);
    return analysed()->signature;
}

TEST(a_signature_has_no_address_and_no_name_of_the_optimizers)
{
    const char *expected = "crash: SIGSEGV null pointer dereference in get < parse < load";
    assert_string_equal(crash_in("_start;main;load;parse(int);get", 8), expected);
    assert_string_equal(crash_in("other;load.cold;parse(int) [clone .part.0];get.isra.0", 24),
                        expected);
}

TEST(an_overflow_has_one_signature_wherever_the_stack_ends)
{
    const char *expected = "crash: SIGSEGV stack overflow in a < b < c";
    assert_string_equal(crash_in("main;a;b;c;a;b;c", 0x7ffc0000 - 8), expected);
    assert_string_equal(crash_in("main;a;b;c;a;b;c;a", 0x7ffc0000 + 64), expected);
}

TEST(a_deadlock_has_one_signature_from_any_of_its_threads)
{
    waits(thread(7, "a", "main;pay", "futex", 10),
          (struct swi_lock_wait){SWI_WAIT_MUTEX, .owner = 8}, NULL);
    waits(thread(8, "b", "run;audit", "futex", 10),
          (struct swi_lock_wait){SWI_WAIT_MUTEX, .owner = 7}, NULL);
    record->kind = SWI_FAULT_DEADLOCK;
    for (record->tid = 7; record->tid <= 8; record->tid++)
        assert_string_equal(analysed()->signature,
                            "deadlock: mutex in audit < run; mutex in pay < main");
}

TEST(a_busy_stall_is_signed_by_the_frames_that_its_samples_share)
{
    uint32_t main_thread = stalled_thread();
    add_samples(profile, main_thread, "main;idle", NOW - 9 * SWI_SECOND, 800, "poll");
    add_samples(profile, main_thread, "main;sort;swap", NOW - SWI_SECOND, 55, NULL);
    add_samples(profile, main_thread, "main;sort;compare", NOW - 45 * PERIOD, 45, NULL);
    assert_string_equal(analysed()->signature, "hang: cpu in sort < main");
}

TEST(the_timeline_has_a_line_for_each_real_change)
{
    uint32_t main_thread = stalled_thread();
    uint64_t seed = 5;
    add_samples(profile, main_thread, "main;idle", NOW - 3 * SWI_SECOND, 200, "poll");
    for (uint64_t at = NOW - SWI_SECOND; at < NOW; at += PERIOD) {
        char stack[32];
        swi_format(stack, sizeof stack, "main;script;op%u", (unsigned)(test_random(&seed) % 30));
        uint32_t leaf = add_samples(profile, main_thread, stack, at, 1, NULL);
        profile->frames.at[profile->stacks.at[leaf].frame].name = 0; /* stripped */
    }
    char text[4096];
    struct swi_writer out = swi_writer_to_buffer(text, sizeof text);
    swi_write_timeline(&out, analysed());
    assert_contains(text, "-3.00 s  blocked in poll(), called from idle\n");
    assert_contains(text, ", in script\n");
    assert_int_equal(occurrences(text, " s  "), 2);
}

TEST(a_log_keeps_to_its_size_by_leaving_out_old_history)
{
    uint32_t main_thread = stalled_thread();
    uint64_t seed = 6;
    for (uint64_t at = NOW - 30 * SWI_SECOND; at < NOW; at += PERIOD) {
        char stack[64];
        swi_format(stack, sizeof stack, "main;f%lx;g%lx", test_random(&seed), test_random(&seed));
        add_samples(profile, main_thread, stack, at, 1, NULL);
    }
    for (size_t most = 16 << 10; most <= 1 << 20; most *= 8) {
        struct swi_bytes text = {0};
        struct swi_profile read;
        assert_int_equal(swi_write_log(&text, analysed(), most), 0);
        assert_in_range(text.count, 1, most);
        new_profile(&read);
        assert_int_equal(swi_read_capture(&read, text.at, text.count, NULL), 0);
        assert_int_equal(read.samples.at[read.samples.count - 1].time_ns, NOW - PERIOD);
        assert_int_equal(total_count(&read) < 3000, swi_profile_note(&read, "warning") != NULL);
        assert_int_equal(total_count(&read) == 3000, most == 1 << 20);
        swi_profile_deinit(&read);
        swi_vec_deinit(&text);
    }
}

TEST(an_excerpt_reads_as_the_filtered_profile_does)
{
    uint64_t seed = 7;
    add_random(profile, &seed, 500);
    for (size_t i = 0; i < 20; i++) {
        struct swi_profile part;
        const struct swi_filter filter = {.from_ns = profile->samples.at[i].time_ns,
                                          .states = (uint32_t)i % 16};
        assert_int_equal(swi_profile_excerpt(&part, profile, &filter), 0);
        assert_string_equal(written(swi_write_folded, &part, NULL).at,
                            written(swi_write_folded, profile, &filter).at);
        assert_memory_equal(part.lost, profile->lost, sizeof part.lost);
        swi_profile_deinit(&part);
    }
}

TEST(an_excerpt_holds_only_what_its_samples_need)
{
    uint32_t main_thread = stalled_thread();
    struct swi_profile part;
    add_samples(profile, add_thread(profile, 8, "old"), "run;gone", 0, 5, NULL);
    add_samples(profile, main_thread, "main;kept", NOW - 4 * PERIOD, 10, "read");
    assert_int_equal(swi_profile_excerpt(&part, profile, &(struct swi_filter){.from_ns = NOW}), 0);
    assert_string_equal(written(swi_write_folded, &part, NULL).at, "main;main;kept 6\n");
    assert_int_equal(part.frames.count, 1 + 2);
    assert_int_equal(part.threads.count, 1 + 1);
    swi_profile_deinit(&part);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(a_signature_has_no_address_and_no_name_of_the_optimizers),
        CASE(an_overflow_has_one_signature_wherever_the_stack_ends),
        CASE(a_deadlock_has_one_signature_from_any_of_its_threads),
        CASE(a_busy_stall_is_signed_by_the_frames_that_its_samples_share),
        CASE(the_timeline_has_a_line_for_each_real_change),
        CASE(a_log_keeps_to_its_size_by_leaving_out_old_history),
        CASE(an_excerpt_reads_as_the_filtered_profile_does),
        CASE(an_excerpt_holds_only_what_its_samples_need),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
