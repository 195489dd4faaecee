/* The kernel's lists of file locks and sockets. */
#include "fault/waits/file_locks.h"
#include "process/sockets.h"
#include "tests/unit.h"

static struct swi_cursor text(const char *line)
{
    return swi_cursor(line, strlen(line));
}

static struct swi_file_lock lock_of(const char *line)
{
    struct swi_file_lock lock;
    assert_true(swi_parse_file_lock(text(line), &lock));
    return lock;
}

static void locks_are_parsed(void **state)
{
    (void)state;
    struct swi_file_lock lock = lock_of("3: -> OFDLCK ADVISORY  READ -1 fe:00:4711 10 19");
    assert_true(lock.is_awaited && lock.type == SWI_LOCK_OFD && !lock.is_exclusive && !lock.pid);
    assert_true(lock.inode == 4711 && lock.first == 10 && lock.last == 19);
    lock = lock_of("\t1: FLOCK  ADVISORY  WRITE 812 00:1a:9 0 EOF");
    assert_true(lock.is_exclusive && lock.pid == 812 && lock.last == UINT64_MAX);
    assert_false(swi_parse_file_lock(text("2: LEASE  ACTIVE    READ 8 fe:00:1 0 EOF"), &lock));
    assert_false(swi_parse_file_lock(text("2: POSIX  ADVISORY  WRITE 8 fe:"), &lock));
}

static bool conflicts_with_reader(const char *line)
{
    const struct swi_file_lock reader = lock_of("1: POSIX ADVISORY READ 8 0:1:2 10 19");
    const struct swi_file_lock other = lock_of(line);
    return swi_file_locks_conflict(&reader, &other);
}

static void locks_conflict_by_family_mode_and_range(void **state)
{
    (void)state;
    assert_true(conflicts_with_reader("1: OFDLCK ADVISORY WRITE -1 0:1:2 19 EOF"));
    assert_false(conflicts_with_reader("1: POSIX ADVISORY WRITE 9 0:1:2 20 EOF"));
    assert_false(conflicts_with_reader("1: POSIX ADVISORY READ 9 0:1:2 0 EOF"));
    assert_false(conflicts_with_reader("1: FLOCK ADVISORY WRITE 9 0:1:2 0 EOF"));
}

static void assert_remote(const char *hex, const char *wanted)
{
    char line[200];
    struct swi_socket socket = {0};
    swi_format(line, sizeof line,
               "  0: 0100007F:1F90 %s 01 00000010:00000020 00:00000000 00000000  1000   0 4711 1",
               hex);
    assert_true(swi_parse_inet_socket(text(line), &socket));
    assert_true(socket.inode == 4711 && socket.unsent == 16 && socket.unread == 32);
    struct swi_writer out = swi_writer_to_buffer(line, sizeof line);
    swi_put_endpoint(&out, &socket.remote);
    assert_string_equal(line, wanted);
}

static void addresses_are_spelled_as_usual(void **state)
{
    (void)state;
    assert_remote("070200C0:0050", "192.0.2.7:80");
    assert_remote("0000000000000000FFFF0000070200C0:0050", "192.0.2.7:80");
    assert_remote("00000000000000000000000001000000:01BB", "[::1]:443");
    assert_remote("00000000000000000000000000000000:01BB", "[::]:443");
    assert_remote("B80D0120010000000000000005000000:01BB", "[2001:db8:0:1::5]:443");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(locks_are_parsed),
        cmocka_unit_test(locks_conflict_by_family_mode_and_range),
        cmocka_unit_test(addresses_are_spelled_as_usual),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
