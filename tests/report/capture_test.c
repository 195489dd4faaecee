/* Captures: round trips, streams, and files that are cut, damaged, embedded or hostile. */
#include "report/capture/capture.h"
#include "report/capture/chunk.h"
#include "report/text/text.h"
#include "tests/report/profiles.h"

#include <string.h>
#ifdef SWI_HAVE_LZ4
#include <lz4.h>
#endif

static struct swi_profile got;
static struct swi_error error;

static int read_bytes(const void *bytes, size_t size)
{
    swi_profile_deinit(&got);
    new_profile(&got);
    return swi_read_capture(&got, bytes, size, &error);
}

static void assert_reads_as(struct swi_bytes file, const struct swi_profile *expected)
{
    assert_true(swi_is_capture(file.at, file.count));
    assert_int_equal(read_bytes(file.at, file.count), 0);
    assert_same_profile(expected, &got, true);
}

static int write_capture(struct swi_writer *out, const struct swi_profile *profile,
                         const struct swi_filter *filter)
{
    (void)filter;
    return swi_write_capture(out, profile);
}

static int write_log(struct swi_writer *out, const struct swi_profile *profile,
                     const struct swi_filter *filter)
{
    (void)filter;
    swi_put_string(out, "app: starting\n");
    int result = swi_write_embedded_capture(out, profile);
    swi_put_string(out, "app: done\n");
    return result;
}

TEST(random_profiles_survive_a_round_trip)
{
    for (uint64_t round = 0; round < 40; round++) {
        uint64_t seed = round;
        struct swi_profile profile;
        new_profile(&profile);
        add_random(&profile, &seed, round == 1 ? 100000 : round * 7); /* one needs many chunks */
        assert_reads_as(written(write_capture, &profile, NULL), &profile);
        swi_profile_deinit(&profile);
    }
}

/* Streams `count` chunks, and adds the same to `whole`. ends[i] gets the end of chunk i. */
static struct swi_bytes stream_chunks(struct swi_profile *whole, uint64_t seed, size_t count,
                                      size_t *ends, uint64_t *totals)
{
    struct swi_bytes file = {0};
    struct swi_writer out = swi_writer_to_bytes(&file);
    struct swi_capture_stream stream = {0};
    struct swi_profile live;
    new_profile(&live);
    for (size_t i = 0; i < count; i++) {
        uint64_t same_seed = seed;
        add_random(whole, &same_seed, 20);
        add_random(&live, &seed, 20);
        assert_int_equal(swi_capture_append(&stream, &out, &live), 0);
        swi_capture_drop_news(&live);
        assert_int_equal(live.samples.count, 0);
        ends[i] = file.count;
        totals[i] = total_count(whole);
    }
    swi_capture_end(&stream, &out);
    swi_profile_deinit(&live);
    return kept(file);
}

TEST(streams_read_as_one_profile_with_the_last_details)
{
    for (uint64_t seed = 0; seed < 20; seed++) {
        struct swi_profile whole;
        new_profile(&whole);
        assert_reads_as(stream_chunks(&whole, seed, 8, (size_t[8]){0}, (uint64_t[8]){0}), &whole);
        swi_profile_deinit(&whole);
    }
}

TEST(every_cut_and_every_flipped_bit_keeps_the_chunks_before_it)
{
    struct swi_profile whole;
    size_t ends[3];
    uint64_t totals[3];
    new_profile(&whole);
    struct swi_bytes file = stream_chunks(&whole, 5, 3, ends, totals);
    for (size_t at = 1, chunks = 0; at < file.count; at++) {
        chunks += chunks < 3 && at == ends[chunks];
        for (int flips = 0; flips < 2; flips++) {
            file.at[at] = (char)(file.at[at] ^ flips << at % 8);
            int result = read_bytes(file.at, flips ? file.count : at);
            file.at[at] = (char)(file.at[at] ^ flips << at % 8);
            assert_int_equal(result, chunks ? 0 : -EINVAL);
            assert_int_equal(total_count(&got), chunks ? totals[chunks - 1] : 0);
            char place[32];
            if (chunks)
                assert_contains(swi_profile_note(&got, "warning"),
                                swi_format(place, sizeof place, "byte %zu", ends[chunks - 1]));
        }
    }
    swi_profile_deinit(&whole);
}

TEST(restarts_and_execs_continue_one_file)
{
    struct swi_bytes file = {0};
    struct swi_writer out = swi_writer_to_bytes(&file);
    struct swi_capture_stream stream = {0};
    static const char *const stacks[] = {"a;b", "c;b", "b;d"};
    for (size_t i = 0; i < 3; i++) {
        struct swi_profile profile;
        new_profile(&profile);
        add_samples(&profile, add_thread(&profile, 100, "t"), stacks[i], 0, 1, NULL);
        profile.modules.at[1].start += i; /* another program */
        assert_int_equal(swi_capture_append(&stream, &out, &profile), 0);
        swi_capture_drop_news(&profile);
        (i == 1 ? swi_capture_stream_deinit : swi_capture_restart)(&stream);
        swi_profile_deinit(&profile);
    }
    swi_capture_end(&stream, &out);
    file = kept(file);
    assert_int_equal(read_bytes(file.at, file.count), 0);
    assert_null(swi_profile_note(&got, "warning"));
    assert_string_equal(written(swi_write_folded, &got, NULL).at, "t;a;b 1\nt;b;d 1\nt;c;b 1\n");
}

TEST(embedded_captures_survive_loggers_and_editors)
{
    struct swi_profile profile;
    new_profile(&profile);
    add_random(&profile, &(uint64_t){3}, 50);
    const char *log = written(write_log, &profile, NULL).at;
    assert_reads_as(with_lines(log, "", "\n"), &profile);
    assert_reads_as(with_lines(log, "", " \r\n"), &profile);
    assert_reads_as(with_lines(log, "Jan 02 03:04:05 host app[7]: ", "\nanother line\n"), &profile);
    assert_reads_as(with_lines(log, "{\"log\":\"", "\\n\",\"stream\":\"stderr\"}\n"), &profile);
    assert_reads_as(as_utf16(log), &profile);
    assert_int_equal(read_bytes(log, strlen(log) / 2), -EINVAL);
    assert_contains(error.text, "the embedded capture is cut short");
    swi_profile_deinit(&profile);
}

TEST(captures_of_two_boots_keep_their_real_times)
{
    struct swi_bytes log = {0};
    struct swi_writer out = swi_writer_to_bytes(&log);
    for (int64_t boot = 2; boot > 0; boot--) {
        struct swi_profile profile;
        new_profile(&profile);
        add_samples(&profile, add_thread(&profile, 100, "t"), "a", 5, 1, NULL);
        profile.realtime_offset_ns = boot * 1000 * (int64_t)SWI_SECOND;
        assert_int_equal(write_log(&out, &profile, NULL), 0);
        swi_profile_deinit(&profile);
    }
    log = kept(log);
    assert_int_equal(read_bytes(log.at, log.count), 0);
    assert_int_equal(got.samples.count, 2);
    for (size_t i = 0; i < 2; i++)
        assert_int_equal(got.samples.at[i].time_ns + (uint64_t)got.realtime_offset_ns,
                         (2 - i) * 1000 * SWI_SECOND + 5);
}

/* Reads a capture whose one chunk holds these bytes. */
static int read_sections(const void *sections, size_t size)
{
    struct swi_bytes file = {0};
    struct swi_writer out = swi_writer_to_bytes(&file);
    struct swi_chunk_header header = {SWI_CHUNK_END, (uint32_t)size, (uint32_t)size, 0};
    header.crc = swi_chunk_crc(&header, sections);
    swi_put(&out, SWI_CAPTURE_MAGIC "\1\0\0\0", 12);
    swi_put(&out, &header, sizeof header);
    swi_put(&out, sections, size);
    int result = read_bytes(file.at, file.count);
    swi_vec_deinit(&file);
    return result;
}

#define READ_SECTIONS(text) read_sections(text, sizeof(text) - 1)
#define ONE_FRAME "\3\10\0\0\0\0\0\0\0\0"

TEST(sections_are_checked_and_unknown_ones_skipped)
{
    assert_int_equal(READ_SECTIONS("\177\3abc\11\2\1\5"), 0);
    assert_int_equal(got.lost[SWI_LOSS_THROTTLED], 5);
    assert_int_equal(READ_SECTIONS(ONE_FRAME "\4\2\0\2"), 0);
    assert_int_equal(READ_SECTIONS(ONE_FRAME "\4\2\0\4"), -EINVAL);       /* no such frame */
    assert_int_equal(READ_SECTIONS(ONE_FRAME "\4\2\1\2"), -EINVAL);       /* no such caller */
    assert_int_equal(READ_SECTIONS("\10\5\377\377\377\377\17"), -EINVAL); /* 2^32 samples */
    assert_int_equal(READ_SECTIONS("\1\2ab"), -EINVAL);
    assert_contains(error.text, "the chunk at byte 12 holds an entry that is not valid");
    assert_int_equal(read_bytes(SWI_CAPTURE_MAGIC "\2\0\0\0", 12), -EINVAL);
    assert_contains(error.text, "format version 2");
}

/* Behind a right checksum, where no flipped bit gets. */
TEST(mangled_sections_give_an_error_or_a_sound_profile)
{
    struct swi_profile profile;
    new_profile(&profile);
    add_stored_example(&profile);
    struct swi_bytes file = written(write_capture, &profile, NULL);
    struct swi_chunk_header header;
    char body[512];
    memcpy(&header, file.at + 12, sizeof header);
    assert_in_range(header.size, 1, sizeof body);
    memcpy(body, file.at + 12 + sizeof header, header.stored_size);
#ifdef SWI_HAVE_LZ4
    if (header.flags & SWI_CHUNK_LZ4)
        LZ4_decompress_safe(file.at + 12 + sizeof header, body, (int)header.stored_size,
                            sizeof body);
#endif
    size_t refused = 0;
    for (uint64_t seed = 0, round = 0; round < 600; round++) {
        char *byte = &body[test_random(&seed) % header.size];
        char before = *byte;
        *byte = (char)(test_random(&seed) % (round % 2 ? 256 : 12));
        if (read_sections(body, header.size) < 0)
            refused++;
        else
            assert_int_equal(
                swi_write_text_report(&(struct swi_writer){.error = -EIO}, &got, NULL, true), 0);
        *byte = before;
    }
    assert_in_range(refused, 60, 540);
    swi_profile_deinit(&profile);
}

TEST(a_stack_past_the_depth_limit_is_refused)
{
    struct swi_profile profile;
    new_profile(&profile);
    uint32_t stack = swi_profile_add_mark(&profile, SWI_MARK_TRUNCATED);
    for (int i = 0; i < 70000; i++)
        stack = swi_profile_add_stack(&profile, stack, 1);
    struct swi_bytes file = written(write_capture, &profile, NULL);
    assert_int_equal(read_bytes(file.at, file.count), -EFBIG);
    assert_contains(error.text, "65536 frames in a stack");
    swi_profile_deinit(&profile);
}

TEST(idle_threads_add_next_to_nothing)
{
#ifndef SWI_HAVE_LZ4
    skip();
#endif
    struct swi_bytes file = {0};
    struct swi_writer out = swi_writer_to_bytes(&file);
    struct swi_capture_stream stream = {0};
    struct swi_profile profile;
    new_profile(&profile);
    for (uint64_t chunk = 0; chunk < 2; chunk++) {
        file.count = 0;
        for (int tid = 100; tid < 1100; tid++)
            add_samples(&profile, add_thread(&profile, tid, "idle"), tid % 3 ? "a;b" : "a;c",
                        (uint64_t)tid * 7919 + chunk * 50 * PERIOD, 50, "futex");
        assert_int_equal(swi_capture_append(&stream, &out, &profile), 0);
        swi_capture_drop_news(&profile);
    }
    assert_in_range(file.count, 1, 100);
    swi_capture_stream_deinit(&stream);
    swi_profile_deinit(&profile);
    swi_vec_deinit(&file);
}

TEST(version_1_always_opens)
{
    struct swi_profile profile;
    new_profile(&profile);
    add_stored_example(&profile);
    struct swi_bytes file = stored_sample("v1.capture");
#ifdef SWI_HAVE_LZ4
    assert_reads_as(file, &profile);
    assert_reads_as(stored_sample("v1-embedded.txt"), &profile);
#else
    assert_int_equal(read_bytes(file.at, file.count), -EOPNOTSUPP);
    assert_contains(error.text, "lz4");
#endif
    swi_profile_deinit(&profile);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_profiles_survive_a_round_trip),
        cmocka_unit_test(streams_read_as_one_profile_with_the_last_details),
        cmocka_unit_test(every_cut_and_every_flipped_bit_keeps_the_chunks_before_it),
        cmocka_unit_test(restarts_and_execs_continue_one_file),
        cmocka_unit_test(embedded_captures_survive_loggers_and_editors),
        cmocka_unit_test(captures_of_two_boots_keep_their_real_times),
        cmocka_unit_test(sections_are_checked_and_unknown_ones_skipped),
        cmocka_unit_test(mangled_sections_give_an_error_or_a_sound_profile),
        cmocka_unit_test(a_stack_past_the_depth_limit_is_refused),
        cmocka_unit_test(idle_threads_add_next_to_nothing),
        cmocka_unit_test(version_1_always_opens),
    };
    return cmocka_run_group_tests(tests, NULL, free_texts);
}
