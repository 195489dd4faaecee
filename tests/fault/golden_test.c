/* Fixed faults in, the text of golden/ out, byte for byte. After a change of wording that is meant,
 * run it with UPDATE_GOLDEN=1 and read the difference. */
#include "base/sys.h"
#include "fault/text/log_text.h"
#include "process/proc.h"
#include "report/capture/capture.h"
#include "report/capture/embedded.h"
#include "tests/fault/records.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { NO_SUCH_TID = 4194000 };

static void put_without_captures(struct swi_writer *out, const char *text)
{
    for (const char *begin; (begin = strstr(text, SWI_EMBEDDED_BEGIN));) {
        swi_put(out, text, (size_t)(begin - text));
        text = strchr(strstr(begin, SWI_EMBEDDED_END), '\n') + 1;
    }
    swi_put_string(out, text);
}

static void assert_golden(const char *name, struct swi_bytes written_text)
{
    static char text[1 << 16];
    static char golden[sizeof text];
    char path[512];
    struct swi_writer out = swi_writer_to_buffer(text, sizeof text);
    put_without_captures(&out, kept(written_text).at);
    swi_format(path, sizeof path, SOURCE_DIR "/tests/fault/golden/%s.txt", name);
    FILE *file = getenv("UPDATE_GOLDEN") ? fopen(path, "w") : NULL;
    if (file)
        assert_true(fputs(text, file) >= 0 && fclose(file) == 0);
    assert_true(swi_read_file(AT_FDCWD, path, golden, sizeof golden) > 0);
    assert_string_equal(text, golden);
}

static struct swi_bytes log_of(const struct swi_analysis *analysis)
{
    struct swi_bytes text = {0};
    if (analysis->record->stage == SWI_STAGE_FIRST)
        assert_int_equal(swi_write_log(&text, analysis, 1 << 20), 0);
    else
        swi_write_follow_up(&text, analysis, 1 << 20);
    return text;
}

/* Also holds the record that is read back from the log to the same text. */
static void assert_log(const char *name)
{
    struct swi_profile read;
    struct swi_analysis again;
    struct swi_bytes text = log_of(analysed());
    new_profile(&read);
    assert_int_equal(swi_read_capture(&read, text.at, text.count, NULL), 0);
    assert_golden(name, text);
    assert_int_equal(read.faults.records.count, 1);
    swi_analyse(&again, &read, read.faults.records.at);
    assert_golden(name, log_of(&again));
    swi_analysis_deinit(&again);
    swi_profile_deinit(&read);
}

static void add_mutex_hang(void)
{
    stall(SWI_FAULT_HANG, PID, 500);
    waits(thread(PID, "server", "_start;main;serve;~query;__lll_lock_wait", "futex", 480),
          (struct swi_lock_wait){SWI_WAIT_MUTEX, 102, .address = 0x504040}, "db_lock+8");
    struct swi_descriptor *socket =
        uses(thread(102, "worker\033-2", "__clone;work;sync_replica;__read", "read", 900), 3,
             "socket:[4711]");
    socket->protocol = string("tcp");
    socket->local = string("127.0.0.1:40000");
    socket->remote = string("127.0.0.1:5432");
    earlier(PID, "_start;main;idle", "poll", 2400, 500);
    earlier(PID, "_start;main;serve;parse", NULL, 500, 480);
}

static void called(const char *name, int64_t ago_ms, uint64_t ns, int64_t result, bool in_flight)
{
    *swi_rows_push(&profile->faults.calls, &record->calls) =
        (struct swi_fault_call){string(name), -ago_ms * (int64_t)SWI_MS, ns, result, in_flight};
}

static void note(const char *key, const char *value)
{
    *swi_rows_push(&profile->faults.notes, &record->notes) =
        (struct swi_fault_note){string(key), string(value)};
}

TEST(a_hang_on_a_mutex)
{
    add_mutex_hang();
    for (int tid = 110; tid < 120; tid++)
        thread(tid, "pool", "__clone;pool_main;take", "futex", 3000);
    struct swi_thread_state *net = thread(120, "net", "__clone;net_main", "poll", 100);
    uses(net, 4, "pipe:[1]");
    uses(net, 5, NULL);
    uses(net, 6, "/dev/tty");
    net->wait.descriptors_left_out = 2;
    uses(thread(121, "net", "__clone;net_main", "poll", 100), 7, "pipe:[2]");
    thread(122, "pager", "__clone;touch", "", 100)->wait.channel = string("folio_wait_bit");
    thread(123, "hidden", NULL, "", 0);
    thread(124, "cruncher", "__clone;crunch", NULL, 1000);
    record->logs_held_back = 3;
    record->has_calls = record->calls_incomplete = true;
    called("poll", 2400, 1900 * SWI_MS, 1, false);
    called("read", 499, 12 * SWI_US, -11, false);
    called("futex", 480, 480 * SWI_MS, 0, true);
    note("version", "1.4.2");
    note("request", "GET /a\nb");
    profile->lost[SWI_LOSS_RING_FULL] = 2;
    assert_log("hang_on_mutex");
}

TEST(the_follow_ups_of_a_hang)
{
    add_mutex_hang();
    record->stage = SWI_STAGE_GOES_ON;
    assert_log("hang_goes_on");
    record->stage = SWI_STAGE_ENDED;
    assert_log("hang_ended");
}

TEST(a_busy_hang_that_now_waits)
{
    stall(SWI_FAULT_HANG, PID, 1000);
    waits(thread(PID, "server", "_start;main;publish;pthread_rwlock_wrlock", "futex", 100),
          (struct swi_lock_wait){SWI_WAIT_RWLOCK, 0, 2, .address = 0x7f001000}, NULL);
    earlier(PID, "_start;main;sort;compare", NULL, 1000, 500);
    earlier(PID, "_start;main;sort;swap", NULL, 500, 100);
    assert_log("hang_busy");
}

TEST(a_hang_in_a_call_that_has_returned)
{
    stall(SWI_FAULT_HANG, PID, 600);
    thread(PID, "server", "_start;main;render", NULL, 50);
    earlier(PID, "_start;main;save;__fsync", "fsync", 600, 50);
    assert_log("hang_returned");
}

TEST(a_hang_of_a_thread_that_is_gone)
{
    stall(SWI_FAULT_HANG, 105, 600);
    thread(PID, "server", "_start;main;render", NULL, 50);
    assert_log("hang_unseen");
}

static void add_cycle(void)
{
    waits(thread(PID, "server", "_start;main;stop;pthread_join", "futex", 1500),
          (struct swi_lock_wait){SWI_WAIT_JOIN, 102, .address = 0x7f002000}, NULL);
    waits(thread(101, "payer", "__clone;pay;pthread_mutex_lock", "futex", 1200),
          (struct swi_lock_wait){SWI_WAIT_MUTEX, 102, .address = 0x504000}, "accounts");
    waits(thread(102, "auditor", "__clone;audit;pthread_rwlock_rdlock", "futex", 1000),
          (struct swi_lock_wait){SWI_WAIT_RWLOCK, 101, .address = 0x504100}, "books");
    waits(thread(103, "patient", "__clone;peek;pthread_mutex_timedlock", "futex", 300),
          (struct swi_lock_wait){SWI_WAIT_MUTEX, 102, .address = 0x504000, .timed = true},
          "accounts");
    waits(thread(104, "selfish", "__clone;twice;pthread_mutex_lock", "futex", 300),
          (struct swi_lock_wait){SWI_WAIT_MUTEX, 104, .address = 0x504200}, NULL);
}

TEST(a_deadlock)
{
    stall(SWI_FAULT_DEADLOCK, 101, 1000);
    add_cycle();
    assert_log("deadlock");
}

TEST(a_hang_behind_a_deadlock)
{
    stall(SWI_FAULT_HANG, PID, 1500);
    add_cycle();
    assert_log("hang_behind_deadlock");
}

TEST(a_dump_with_owners_that_are_gone)
{
    record->tid = PID;
    record->label = string("dump on request");
    waits(thread(PID, "server", "_start;main;flush;pthread_mutex_lock", "futex", 700),
          (struct swi_lock_wait){SWI_WAIT_MUTEX, NO_SUCH_TID, .address = 0x504000}, "log_lock");
    waits(
        thread(101, "sharer", "__clone;share;pthread_mutex_lock", "futex", 700),
        (struct swi_lock_wait){SWI_WAIT_MUTEX, NO_SUCH_TID, .address = 0x7f003000, .shared = true},
        NULL);
    profile->faults.holders.at[0].absence = SWI_ABSENCE_EXITED;
    profile->faults.holders.at[1].absence = SWI_ABSENCE_ELSEWHERE;
    assert_log("dump");
}

TEST(a_crash_by_a_null_pointer)
{
    crash(SIGSEGV, SEGV_MAPERR, 8, 0);
    thread(PID, "server", "_start;main;load.cold;parse(int) [clone .part.0];__strlen", NULL, 200)
        ->stack_is_sample = false;
    thread(101, "timer", "__clone;tick", "clock_nanosleep", 4000);
    assert_log("crash_null");
}

TEST(a_stack_overflow)
{
    crash(SIGSEGV, SEGV_MAPERR, 0x7ffc0000 - 8, 0);
    struct swi_thread_state *crashed = thread(PID, "server", "b;a;b;a;b;a;b;a;b;a;b;a;b", NULL, 10);
    crashed->stack_is_sample = false;
    crashed->origin =
        add_samples(profile, crashed->thread, "_start;main;a;b", NOW - PERIOD * 2, 1, NULL);
    crashed->depth = 40000;
    assert_log("crash_overflow");
}

TEST(the_first_facts_of_each_kind_of_crash)
{
    struct swi_bytes text = {0};
    struct swi_writer out = swi_writer_to_bytes(&text);
    const int signals[][4] = {
        {SIGABRT, SI_TKILL, 0, PID},    {SIGSEGV, SI_USER, 0, 4242},
        {SIGSEGV, SI_TKILL, 0, PID},    {SIGSEGV, SEGV_ACCERR, 0x600000, 0},
        {SIGSEGV, SI_KERNEL, 0, 0},     {SIGSEGV, SEGV_MAPERR, 0x11110, 0},
        {SIGFPE, FPE_INTDIV, 0x501, 0}, {SIGBUS, BUS_ADRERR, 0x7f004000, 0},
        {SIGSYS, 1, 0x502, 0},          {SIGILL, SI_TIMER, 0, 0},
    };
    for (size_t i = 0; i < SWI_COUNT_OF(signals); i++) {
        crash(signals[i][0], signals[i][1], (uint64_t)signals[i][2], signals[i][3]);
        swi_write_short_log(&out, &(struct swi_log_heading){
                                      record, profile->realtime_offset_ns, "", "", "x86_64",
                                      "0.1.0", signals[i][0] == SIGSYS ? "mincore" : NULL,
                                      profile->faults.registers.at + record->registers.first});
    }
    assert_golden("first_facts", text);
}

int main(void)
{
    if (strcmp(SWI_ARCH_NAME, "x86_64") != 0)
        return puts("SKIPPED: the golden logs have x86-64's registers") ? 77 : 1;
    const struct CMUnitTest tests[] = {
        CASE(a_hang_on_a_mutex),
        CASE(the_follow_ups_of_a_hang),
        CASE(a_busy_hang_that_now_waits),
        CASE(a_hang_in_a_call_that_has_returned),
        CASE(a_hang_of_a_thread_that_is_gone),
        CASE(a_deadlock),
        CASE(a_hang_behind_a_deadlock),
        CASE(a_dump_with_owners_that_are_gone),
        CASE(a_crash_by_a_null_pointer),
        CASE(a_stack_overflow),
        CASE(the_first_facts_of_each_kind_of_crash),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
