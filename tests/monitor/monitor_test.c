/* The monitor through its public calls, with real threads. Each stall lasts until it is told. */
#include "base/sys.h"
#include "tests/unit.h"

#include <ftw.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stackwatch/stackwatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct news {
    struct sw_fault fault;
    char verdict[256];
    char path[1024];
};

static char dir[1024];
static int channel[2];
static bool muted;

static void pass_on(const struct sw_fault *fault, void *fd)
{
    struct news news = {.fault = *fault};
    (void)snprintf(news.verdict, sizeof news.verdict, "%s", fault->verdict);
    (void)snprintf(news.path, sizeof news.path, "%s", fault->log_path);
    if (!__atomic_load_n(&muted, __ATOMIC_RELAXED) &&
        write(*(int *)fd, &news, sizeof news) != sizeof news)
        abort();
}

/* Passes over news that a stall goes on, unless that is the kind. */
static struct news await(enum sw_fault_kind kind)
{
    struct news news;
    do
        assert_int_equal(read(channel[0], &news, sizeof news), sizeof news);
    while (news.fault.kind != kind && news.fault.kind == SW_FAULT_HANG_GOES_ON);
    assert_int_equal(news.fault.kind, kind);
    return news;
}

static const char *read_all(FILE *file)
{
    static char text[1 << 18];
    assert_non_null(file);
    assert_int_equal(fseek(file, 0, SEEK_SET), 0);
    text[fread(text, 1, sizeof text - 1, file)] = '\0';
    assert_int_equal(fclose(file), 0);
    return text;
}

static void assert_has(const char *text, const char *part)
{
    if (!strstr(text, part))
        fail_msg("no \"%s\" in %.900s", part, text);
}

static void start(uint32_t log_interval_ms)
{
    const struct sw_monitor_opts opts = {sizeof opts,
                                         dir,
                                         .callback = pass_on,
                                         .context = &channel[1],
                                         .log_interval_ms = log_interval_ms,
                                         .flags = SW_MONITOR_NO_CRASHES};
    assert_int_equal(sw_monitor_start(&opts), 0);
}

static int set_up(void **state)
{
    (void)state;
    (void)snprintf(dir, sizeof dir, "%s/logs-XXXXXX", BINARY_DIR);
    return !mkdtemp(dir) || pipe(channel) != 0;
}

static int remove_entry(const char *path, const struct stat *info, int type, struct FTW *place)
{
    (void)info, (void)type, (void)place;
    return remove(path);
}

static int tear_down(void **state)
{
    (void)state;

    sw_monitor_stop();
    close(channel[0]);
    close(channel[1]);
    return nftw(dir, remove_entry, 4, FTW_DEPTH);
}

TEST(a_stall_has_one_log_which_is_followed_up)
{
    struct sw_watch *watch;
    start(0);
    assert_int_equal(sw_watch_create("loop", 30, &watch), 0);
    sw_watch_begin(watch);
    struct news hang = await(SW_FAULT_HANG);
    assert_int_equal(hang.fault.tid, swi_gettid());
    assert_true(hang.fault.duration_ns >= 30 * SWI_MS);
    assert_has(hang.verdict, "loop stalled");
    assert_string_equal(await(SW_FAULT_HANG_GOES_ON).path, hang.path);
    sw_watch_end(watch);
    struct news end = await(SW_FAULT_RECOVERED);
    assert_string_equal(end.path, hang.path);
    assert_true(end.fault.duration_ns >= 120 * SWI_MS);
    const char *log = read_all(fopen(hang.path, "r"));
    assert_has(log, "it goes on: loop stalled");
    assert_has(log, "loop recovered after");
    sw_watch_destroy(watch);
}

static struct news stall_once(void)
{
    struct sw_watch *watch;
    assert_int_equal(sw_watch_create("loop", 5, &watch), 0);
    sw_watch_beat(watch);
    struct news hang = await(SW_FAULT_HANG);
    sw_watch_destroy(watch);
    await(SW_FAULT_RECOVERED);
    return hang;
}

TEST(past_the_rate_limit_the_program_is_told_but_no_log_is_written)
{
    start(3600000);
    for (int i = 0; i < 10; i++)
        assert_int_equal(stall_once().path[0] != '\0', i < 8);
}

TEST(every_one_of_many_stalls_at_once_is_told)
{
    struct sw_watch *watches[256];
    for (size_t count = 64; count <= 256; count *= 4) {
        start(0);
        for (size_t i = 0; i < count; i++)
            assert_int_equal(sw_watch_create("pool", 200, &watches[i]), 0);
        for (size_t i = 0; i < count; i++)
            sw_watch_begin(watches[i]);
        for (size_t i = 0; i < count; i++)
            await(SW_FAULT_HANG);
        for (size_t i = 0; i < count; i++)
            sw_watch_destroy(watches[i]);
        for (size_t i = 0; i < count; i++)
            assert_int_equal(await(SW_FAULT_RECOVERED).fault.dropped, 0);
        sw_monitor_stop();
    }
}

static bool log_counts_dropped_events(void)
{
    FILE *file = tmpfile();
    assert_int_equal(sw_report_write(fileno(file), NULL), 0);
    return strstr(read_all(file), "events dropped for lack of room, with no callback: ");
}

/* Nobody reads the channel, so the callback gets stuck in its write. */
TEST(what_a_stuck_callback_misses_is_counted)
{
    struct sw_watch *watches[128];
    start(3600000);
    for (size_t i = 0; i < 128; i++)
        assert_int_equal(sw_watch_create("pool", 5, &watches[i]), 0);
    do {
        for (size_t i = 0; i < 128; i++)
            sw_watch_beat(watches[i]);
        usleep(20000);
    } while (!log_counts_dropped_events());
    for (size_t i = 0; i < 128; i++)
        sw_watch_destroy(watches[i]);
    struct news news;
    do
        assert_int_equal(read(channel[0], &news, sizeof news), sizeof news);
    while (!news.fault.dropped);
    /* With the channel emptied, the callback in progress can end, and the monitor stop. */
    __atomic_store_n(&muted, true, __ATOMIC_RELAXED);
    while (poll(&(struct pollfd){channel[0], POLLIN, 0}, 1, 0) > 0)
        assert_int_equal(read(channel[0], &news, sizeof news), sizeof news);
    sw_monitor_stop();
    muted = false;
}

static void *come_and_go(void *unused)
{
    for (int i = 0; i < 100; i++) {
        struct sw_watch *watch = NULL;
        sw_watch_create("brief", 600000, &watch);
        sw_watch_begin(watch);
        sw_note_set("turn", i % 2 ? "odd" : NULL);
        sw_watch_end(watch);
        sw_watch_destroy(watch);
        usleep(500);
    }
    return unused;
}

TEST(watches_and_notes_come_and_go_while_the_monitor_does)
{
    pthread_t threads[2];
    for (size_t i = 0; i < 2; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, come_and_go, NULL), 0);
    for (int i = 0; i < 3; i++) {
        start(0);
        assert_has(stall_once().path, "/hang-");
        sw_monitor_stop();
    }
    for (size_t i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
    sw_note_set("turn", NULL);
}

TEST(notes_stay_text_and_cannot_pass_for_the_log)
{
    FILE *file = tmpfile();
    assert_int_equal(sw_note_set("evil\n", "\033[2J\xff\nverdict:   fine"), 0);
    assert_int_equal(sw_note_set("verdict", "-----BEGIN STACKWATCH CAPTURE-----"), 0);
    assert_int_equal(sw_note_set("dropped", "1") | sw_note_set("dropped", NULL), 0);
    assert_int_equal(sw_report_write(fileno(file), NULL), 0);
    const char *log = read_all(file);
    assert_has(log, "\n  evil\\x0a: \\x1b[2J\\xff\\x0averdict:   fine\n");
    assert_null(strstr(log, "dropped"));

    struct sw_profile *profile;
    static char report[1 << 16];
    assert_int_equal(sw_profile_load(log, strlen(log), &profile), 0);
    assert_int_equal(sw_profile_print(profile, SW_FORMAT_TEXT, 0, report, sizeof report, NULL), 0);
    assert_has(report, "report on request");
    assert_null(strchr(report, '\033'));
    sw_profile_destroy(profile);
    assert_int_equal(sw_note_set("evil\n", NULL) | sw_note_set("verdict", NULL), 0);
}

TEST(limits_and_bad_arguments_are_refused)
{
    struct sw_watch *watches[257];
    assert_int_equal(sw_watch_create("", 1, watches), -EINVAL);
    assert_int_equal(sw_watch_create("loop", 0, watches), -EINVAL);
    size_t count = 0;
    while (count < 257 && sw_watch_create("loop", 1, &watches[count]) == 0)
        count++;
    assert_int_equal(count, 256);
    while (count)
        sw_watch_destroy(watches[--count]);

    for (char key[2] = "A"; *key <= 'A' + 32; ++*key)
        assert_int_equal(sw_note_set(key, ""), *key < 'A' + 32 ? 0 : -ENOSPC);
    for (char key[2] = "A"; *key <= 'A' + 32; ++*key)
        assert_int_equal(sw_note_set(key, NULL), 0);

    struct sw_monitor_opts opts = {sizeof opts, .max_log_bytes = 1000};
    assert_int_equal(sw_monitor_start(&opts), -EINVAL);
    assert_has(sw_last_error(), "64 KiB");
    assert_int_equal(sw_report_write(-1, NULL), -EBADF);
    start(0);
    assert_int_equal(sw_monitor_start(NULL), -EBUSY);
    assert_int_equal(sw_monitor_sigaction(SIGSEGV, NULL, NULL), -ENOENT);
}

#define CASE(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(limits_and_bad_arguments_are_refused),
        CASE(a_stall_has_one_log_which_is_followed_up),
        CASE(past_the_rate_limit_the_program_is_told_but_no_log_is_written),
        CASE(every_one_of_many_stalls_at_once_is_told),
        CASE(what_a_stuck_callback_misses_is_counted),
        CASE(watches_and_notes_come_and_go_while_the_monitor_does),
        CASE(notes_stay_text_and_cannot_pass_for_the_log),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
