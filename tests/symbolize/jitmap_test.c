/* Names from perf-PID.map. */
#include "tests/symbolize/support.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static const struct swi_symbols_module jit = {.path = "[jit]", .build_id = "", .pid = 7};

static void write_map(const char *path, const char *text)
{
    write_whole(path, text, strlen(text));
}

TEST(later_lines_win_and_gaps_stay_unnamed)
{
    write_map("perf-7.map", "\xef\xbb\xbf"
                            "1000 10 first\r\n"
                            "not a line\n\n"
                            "0x2000 0x100 JS:*old app.js:1\n"
                            "2040  10\tJS:*new app.js:9  \n"
                            "3000 10\n"
                            "ffffffffffffff00 fff wraps\n"
                            "4000 10 last");
    assert_name(&jit, ".", 0x100f, "first");
    assert_name(&jit, ".", 0x1010, "");
    assert_name(&jit, ".", 0x2000, "JS:*old app.js:1");
    assert_name(&jit, ".", 0x2044, "JS:*new app.js:9");
    assert_int_equal(ask(&jit, ".", 0x2044).function, 0x2040);
    assert_name(&jit, ".", 0x3000, "");
    assert_name(&jit, ".", 0x10, "");
    assert_name(&jit, ".", 0x4000, "last");
}

TEST(the_usual_place_is_tmp)
{
    struct swi_symbols_module own = {.path = "[jit]", .build_id = ""};
    char path[64];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    write_map(path, "1000 10 compiled\n");
    struct answer answer = ask(&own, ".", 0x1000);
    unlink(path);
    assert_string_equal(answer.name, "compiled");
    assert_refused(&own, 0x1000, -ENOENT, path);
}

TEST(links_and_fifos_are_refused)
{
    write_map("target", "1000 10 planted\n");
    assert_int_equal(symlink("target", "perf-7.map"), 0);
    assert_int_equal(ask(&jit, ".", 0x1000).result, -ELOOP);
    unlink("perf-7.map");
    assert_int_equal(mkfifo("perf-7.map", 0600), 0);
    assert_int_equal(ask(&jit, ".", 0x1000).result, -ENODEV);
}

TEST(another_users_map_is_refused)
{
    write_map("perf-7.map", "1000 10 planted\n");
    if (chown("perf-7.map", 12345, 12345) != 0)
        skip();
    struct answer answer = ask(&jit, ".", 0x1000);
    assert_int_equal(answer.result, -EPERM);
    assert_string_equal(answer.name, "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(later_lines_win_and_gaps_stay_unnamed),
        SCRATCH_TEST(the_usual_place_is_tmp),
        SCRATCH_TEST(links_and_fifos_are_refused),
        SCRATCH_TEST(another_users_map_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
