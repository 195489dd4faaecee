/* The readers and parsers of /proc files. */
#include "base/writer.h"
#include "process/proc.h"
#include "tests/unit.h"

#include <unistd.h>

static struct swi_cursor over(const char *text)
{
    return swi_cursor(text, strlen(text));
}

static bool copy_line(void *out, struct swi_cursor line)
{
    swi_put(out, line.start, line.size);
    swi_put_char(out, '|');
    return true;
}

TEST(lines_cross_a_pipe_through_small_buffers)
{
    int ends[2];
    char small[8];
    char lines[64];
    assert_int_equal(pipe(ends), 0);
    struct swi_writer out = swi_writer_to_fd(ends[1], small, sizeof small);
    swi_put_string(&out, "one\n\n");
    swi_put_string(&out, "a line that is far too long\ntwo\n");
    swi_put_string(&out, "last");
    assert_int_equal(swi_writer_flush(&out), 0);
    close(ends[1]);
    out = swi_writer_to_buffer(lines, sizeof lines);
    assert_int_equal(swi_each_line(ends[0], small, sizeof small, copy_line, &out), 0);
    assert_string_equal(lines, "one||a line t|two|last|");
    close(ends[0]);
}

TEST(stat_takes_any_thread_name)
{
    struct swi_proc_stat stat;
    assert_true(swi_proc_parse_stat(
        over("7 (a) R (\nb) D 1 7 7 0 -1 4194304 9 0 0 0 1 2 0 0 20 0 3 0 98765 1000 5\n"), &stat));
    assert_string_equal(stat.name, "a) R (\nb");
    assert_int_equal(stat.state, 'D');
    assert_int_equal(stat.flags, 4194304);
    assert_int_equal(stat.start_ticks, 98765);
    assert_false(swi_proc_parse_stat(over("7 (cut) S 1 7 7"), &stat));
    assert_false(swi_proc_parse_stat(over(""), &stat));
}

TEST(syscall_has_three_forms)
{
    struct swi_proc_syscall call;
    assert_true(swi_proc_parse_syscall(over("running\n"), &call) && call.running);
    assert_true(swi_proc_parse_syscall(over("-19 0x7ffc10 0x401000\n"), &call));
    assert_true(call.number == -1 && call.sp == 0x7ffc10);
    assert_true(swi_proc_parse_syscall(over("-1 0x7ffc10 0x401000\n"), &call));
    assert_true(call.number == -1 && call.sp == 0x7ffc10 && call.pc == 0x401000);
    assert_true(swi_proc_parse_syscall(over("202 0x1 0x2 0x3 0x4 0x5 0x6 0xa0 0xb0\n"), &call));
    assert_true(call.number == 202 && call.args[5] == 6 && call.sp == 0xa0 && call.pc == 0xb0);
    assert_false(swi_proc_parse_syscall(over("202 0x1 0x2\n"), &call));
}

TEST(status_and_schedstat_give_their_fields)
{
    struct swi_cursor text = over("State:\tt (tracing stop)\nTracerPid:\t9\nNSpid:\t4000\t30\t2\n"
                                  "SigBlk:\t8000000000400000\nSeccomp:\t2\nSeccomp_filters:\t3\n"
                                  "voluntary_ctxt_switches:\t5\nnonvoluntary_ctxt_switches:\t6\n");
    struct swi_proc_status status = {0};
    while (swi_cursor_left(&text))
        swi_proc_parse_status_line(swi_take_until(&text, '\n'), &status);
    assert_true(status.state == 't' && status.inner_tid == 2);
    assert_int_equal(status.blocked_signals, UINT64_C(0x8000000000400000));
    assert_true(status.seccomp == 2 && status.seccomp_filters == 3 && status.times_blocked == 5);
    struct swi_proc_schedstat stat;
    assert_true(swi_proc_parse_schedstat(over("100 200 3\n"), &stat));
    assert_true(stat.wait_ns == 200 && stat.slices == 3);
    assert_false(swi_proc_parse_schedstat(over("100\n"), &stat));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lines_cross_a_pipe_through_small_buffers),
        cmocka_unit_test(stat_takes_any_thread_name),
        cmocka_unit_test(syscall_has_three_forms),
        cmocka_unit_test(status_and_schedstat_give_their_fields),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
