/* The cursor and the writer. */
#include "base/cursor.h"
#include "base/writer.h"
#include "tests/unit.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

static struct swi_cursor over(const char *text)
{
    return swi_cursor(text, strlen(text));
}

TEST(a_read_past_the_end_fails_for_good)
{
    struct swi_cursor cursor = over("\x01\x02\x03\x04\x05");
    assert_int_equal(swi_take_u8(&cursor), 1);
    assert_int_equal(swi_take_u16(&cursor), 0x0302);
    assert_int_equal(swi_take_u32(&cursor), 0);
    assert_true(cursor.failed);
    assert_int_equal(swi_take_u8(&cursor), 0);
    assert_true(swi_take_cursor(&cursor, 0).failed);

    cursor = over("abcdefgh");
    assert_null(swi_take_array(&cursor, UINT64_C(1) << 62, 4));
    assert_true(cursor.failed);
    cursor = over("no NUL");
    assert_string_equal(swi_take_string(&cursor), "");
    assert_true(cursor.failed);
}

TEST(leb_numbers_survive_a_round_trip)
{
    for (uint64_t seed = 1, i = 0; i < 640; i++) {
        uint64_t value = test_random(&seed) >> i % 64;
        char bytes[16];
        struct swi_writer out = swi_writer_to_buffer(bytes, sizeof bytes);
        swi_put_uleb(&out, value);
        struct swi_cursor whole = swi_cursor(bytes, out.used);
        struct swi_cursor cut = swi_cursor(bytes, out.used - 1);
        assert_int_equal(swi_take_uleb(&whole), value);
        assert_int_equal(swi_take_uleb(&cut), 0);
        assert_true(cut.failed && !whole.failed);
    }
    struct swi_cursor negative = over("\xc0\xbb\x78");
    assert_int_equal(swi_take_sleb(&negative), -123456);
}

TEST(numbers_need_a_digit_and_must_fit)
{
    struct swi_cursor text = over(" \t18446744073709551615 0xFf,rest");
    assert_int_equal(swi_take_number(&text, 10), UINT64_MAX);
    assert_int_equal(swi_take_number(&text, 16), 255);
    assert_false(swi_take_literal(&text, ";"));
    assert_int_equal(swi_take_until(&text, 's').size, 3);
    assert_int_equal(swi_cursor_left(&text), 1);
    const char *const bad[] = {"", "x", "-1", "18446744073709551616"};
    for (size_t i = 0; i < SWI_COUNT_OF(bad); i++) {
        text = over(bad[i]);
        assert_int_equal(swi_take_number(&text, 10), 0);
        assert_true(text.failed);
    }
}

#define assert_as_printf(...)                                                                      \
    do {                                                                                           \
        char ours[200], theirs[200];                                                               \
        assert_true(snprintf(theirs, sizeof theirs, __VA_ARGS__) > 0);                             \
        assert_string_equal(swi_format(ours, sizeof ours, __VA_ARGS__), theirs);                   \
    } while (0)

TEST(formats_agree_with_printf)
{
    assert_as_printf("%d %d %ld %lu %zu", 0, INT_MIN, LONG_MIN, ULONG_MAX, (size_t)7);
    assert_as_printf("[%5d][%-5d][%05d][%016lx][%x]", -42, -42, -42, 0xabcUL, UINT_MAX);
    assert_as_printf("[%8s][%-8s][%.2s][%*s][%.*s]%c%%", "ab", "ab", "abc", 3, "a", 1, "xy", 'z');
    assert_as_printf("%f %.0f %.1f %6.2f %.3f", 1.5, 2.6, 99.96, -3.14159, 0.0004);
    assert_as_printf("%.0f %.0f", 9.5e18, 0x1p52 + 1);
}

TEST(the_hosts_text_stays_one_harmless_line)
{
    const char *const cases[][2] = {
        {"caf\xc3\xa9 \xf0\x9f\x99\x82", "caf\xc3\xa9 \xf0\x9f\x99\x82"},
        {"a\nb\x1b[2J\x7f", "a\\x0ab\\x1b[2J\\x7f"},
        {"\xc2\x9b", "\\xc2\\x9b"},          /* CSI */
        {"\xe2\x80\xa8", "\\xe2\\x80\\xa8"}, /* a line separator */
        {"\xc0\xaf", "\\xc0\\xaf"},          /* overlong */
        {"\xed\xa0\x80", "\\xed\\xa0\\x80"}, /* a surrogate */
        {"cut \xe2\x82", "cut \\xe2\\x82"},
    };
    char text[64];
    for (size_t i = 0; i < SWI_COUNT_OF(cases); i++)
        assert_string_equal(swi_format(text, sizeof text, "%s", cases[i][0]), cases[i][1]);
}

TEST(a_full_buffer_is_cut_and_the_whole_is_counted)
{
    char text[6];
    struct swi_writer out = swi_writer_to_buffer(text, sizeof text);
    swi_put_string(&out, "abcde");
    assert_int_equal(swi_writer_flush(&out), 0);
    swi_print(&out, "%d", 123);
    assert_int_equal(swi_writer_flush(&out), -ENOSPC);
    assert_string_equal(text, "abcde");
    assert_int_equal(out.total, 8);
}

TEST(a_failed_descriptor_keeps_its_first_error)
{
    char buffer[4];
    int fd = open("/dev/full", O_WRONLY);
    struct swi_writer out = swi_writer_to_fd(fd, buffer, sizeof buffer);
    swi_put_string(&out, "longer than the buffer");
    close(fd);
    swi_put_string(&out, "longer than the buffer");
    assert_int_equal(swi_writer_flush(&out), -ENOSPC);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_read_past_the_end_fails_for_good),
        cmocka_unit_test(leb_numbers_survive_a_round_trip),
        cmocka_unit_test(numbers_need_a_digit_and_must_fit),
        cmocka_unit_test(formats_agree_with_printf),
        cmocka_unit_test(the_hosts_text_stays_one_harmless_line),
        cmocka_unit_test(a_full_buffer_is_cut_and_the_whole_is_counted),
        cmocka_unit_test(a_failed_descriptor_keeps_its_first_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
