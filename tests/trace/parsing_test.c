/* Tracepoint formats, CPU lists, and the names and filters of system calls. */
#include "base/sys.h"
#include "tests/unit.h"
#include "trace/targets.h"
#include "trace/tracefs.h"

/* As a real-time kernel has it, with one more common field. */
static const char format[] = "name: sys_enter\nID: 21\nformat:\n"
                             "\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n"
                             "\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n"
                             "\tfield:long idle;\toffset:8;\tsize:8;\tsigned:0;\n\n"
                             "\tfield:long id;\toffset:16;\tsize:8;\tsigned:1;\n"
                             "\tfield:unsigned long args[6];\toffset:24;\tsize:48;\tsigned:0;\n";

TEST(offsets_come_from_the_format)
{
    struct swi_syscall_layout layout;
    assert_true(swi_parse_syscall_format(swi_cursor(format, strlen(format)), "args", &layout));
    assert_int_equal(layout.id, 21);
    assert_int_equal(layout.number_at, 16);
    assert_int_equal(layout.value_at, 24);
}

TEST(a_format_without_its_fields_is_refused)
{
    struct swi_syscall_layout layout;
    assert_false(swi_parse_syscall_format(swi_cursor(format, strlen(format)), "ret", &layout));
    for (size_t size = 0; size < (size_t)(strstr(format, "48;") - format); size++)
        assert_false(swi_parse_syscall_format(swi_cursor(format, size), "args", &layout));
}

TEST(cpu_lists_have_ranges_and_a_limit)
{
    static struct swi_cpu_set cpus;
    static const char list[] = "0-2,5,8191-99999999999\n";
    swi_parse_cpu_list(swi_cursor(list, strlen(list)), &cpus);
    assert_int_equal(cpus.count, 5);
    assert_true(cpus.has[2] && !cpus.has[3] && cpus.has[5]);
    swi_parse_cpu_list(swi_cursor("", 0), &cpus);
    assert_int_equal(cpus.count, 0);
}

TEST(calls_have_two_spellings)
{
    char buffer[SWI_SYSCALL_NAME_BYTES];
    assert_int_equal(swi_syscall_number("uname"), SYS_uname);
    assert_int_equal(swi_syscall_number("newuname"), SYS_uname);
    assert_int_equal(swi_syscall_number(""), -1);
    assert_string_equal(swi_call_name(SYS_sendfile, false, buffer), "sendfile64");
    assert_string_equal(swi_call_name(-7, false, buffer), "syscall_-7");
    assert_string_equal(swi_call_name(20, true, buffer), "compat_syscall_20");
}

TEST(the_longest_filter_fits_the_kernels_page)
{
    struct swi_syscall_set all;
    char filter[4096 - 32];
    for (int number = 0; number < SWI_SYSCALL_LIMIT; number++)
        all.has[number] = swi_syscall_name(number);
    struct swi_writer out = swi_writer_to_buffer(filter, sizeof filter);
    swi_put_syscall_filter(&out, &all, true);
    assert_int_equal(swi_writer_flush(&out), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(offsets_come_from_the_format),
        cmocka_unit_test(a_format_without_its_fields_is_refused),
        cmocka_unit_test(cpu_lists_have_ranges_and_a_limit),
        cmocka_unit_test(calls_have_two_spellings),
        cmocka_unit_test(the_longest_filter_fits_the_kernels_page),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
