/* Fault logs on disk: their names, their number and their size. */
#include "base/clock.h"
#include "base/sys.h"
#include "base/writer.h"
#include "monitor/log_file.h"
#include "process/proc.h"
#include "tests/unit.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <unistd.h>

static struct swi_log_dir dir;
static int dir_fd;

static int set_up(void **state)
{
    (void)state;
    dir = (struct swi_log_dir){BINARY_DIR "/logs-XXXXXX", 3};
    dir_fd = swi_open(AT_FDCWD, mkdtemp(dir.path), O_RDONLY | O_DIRECTORY);
    return dir_fd < 0;
}

static void remove_entry(void *count, const char *name)
{
    *(size_t *)count += unlinkat(dir_fd, name, 0) == 0;
}

static size_t remove_all(void)
{
    size_t count = 0;
    swi_each_entry(dir_fd, remove_entry, &count);
    return count;
}

static int tear_down(void **state)
{
    (void)state;
    remove_all();
    close(dir_fd);
    return rmdir(dir.path);
}

/* The time is in seconds from noon of 29 February 2024, and a half. */
static struct swi_log_name save(enum swi_fault_kind kind, uint64_t seconds, const char *text)
{
    uint64_t time = (1709208000 + seconds) * SWI_SECOND + 500500 * SWI_US;
    struct swi_fault_event fault = {kind, .at_ns = time - (uint64_t)swi_realtime_offset()};
    struct swi_log_name name = {0};
    assert_int_equal(swi_log_save(&dir, &fault, text, strlen(text), &name), 0);
    return name;
}

static const char *content(const char *name)
{
    static char text[64];
    return swi_read_file(dir_fd, name, text, sizeof text) < 0 ? "(gone)" : text;
}

TEST(a_name_has_the_kind_the_time_and_the_pid)
{
    char pattern[64];
    swi_format(pattern, sizeof pattern, "hang-20240229-120101.[0-9][0-9][0-9]-%d.log", getpid());
    assert_int_equal(fnmatch(pattern, save(SWI_FAULT_DEADLOCK, 61, "").text, 0), 0);
}

TEST(no_log_replaces_another)
{
    struct swi_log_name first = save(SWI_FAULT_CRASH, 0, "first");
    struct swi_log_name second = save(SWI_FAULT_CRASH, 0, "second");
    assert_string_equal(content(first.text), "first");
    assert_string_equal(content(second.text), "second");
    assert_int_equal(remove_all(), 2);
}

TEST(the_oldest_of_a_kind_go_and_nothing_else)
{
    const char *foreign = "hang-20000101-000000.000-notes.log";
    close(openat(dir_fd, foreign, O_CREAT | O_WRONLY, 0600));
    struct swi_log_name crash = save(SWI_FAULT_CRASH, 0, "crash");
    struct swi_log_name hangs[6];
    for (size_t i = 0; i < 6; i++)
        hangs[i] = save(SWI_FAULT_HANG, 10 + i, "hang");
    for (size_t i = 0; i < 6; i++)
        assert_string_equal(content(hangs[i].text), i < 3 ? "(gone)" : "hang");
    assert_string_equal(content(save(SWI_FAULT_HANG, 1, "clock set back").text), "clock set back");
    assert_string_equal(content(crash.text), "crash");
    assert_string_equal(content(foreign), "");
    assert_int_equal(remove_all(), 5);
}

TEST(the_whole_log_takes_the_place_of_the_first_facts)
{
    struct swi_log_name name = save(SWI_FAULT_CRASH, 0, "first facts");
    assert_int_equal(swi_log_save(&dir, &(struct swi_fault_event){0}, "whole", 5, &name), 0);
    assert_string_equal(content(name.text), "whole");
    assert_int_equal(remove_all(), 1);
}

TEST(a_follow_up_is_added_whole_or_not_at_all)
{
    struct swi_log_name name = save(SWI_FAULT_HANG, 0, "log");
    const struct swi_bytes more = {(char[]){"+more"}, 5, 0};
    assert_int_equal(swi_log_append(&dir, &name, &more, 8), 0);
    assert_int_equal(swi_log_append(&dir, &name, &more, 12), -EFBIG);
    assert_string_equal(content(name.text), "log+more");
    remove_all();
    assert_int_equal(swi_log_append(&dir, &name, &more, 100), -ENOENT);
}

#define CASE(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(a_name_has_the_kind_the_time_and_the_pid),
        CASE(no_log_replaces_another),
        CASE(the_oldest_of_a_kind_go_and_nothing_else),
        CASE(the_whole_log_takes_the_place_of_the_first_facts),
        CASE(a_follow_up_is_added_whole_or_not_at_all),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
