/* Fixed faults in, the text of golden/ out, byte for byte. After a change of wording that is meant,
 * run it with UPDATE_GOLDEN=1 and read the difference. */
#include "base/clock.h"
#include "base/sys.h"
#include "fault/analysis/signature.h"
#include "fault/analysis/verdict.h"
#include "fault/text/log_text.h"
#include "report/capture/embedded.h"
#include "report/text/words.h"
#include "tests/report/profiles.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define NOW (100 * SWI_SECOND)
#define REALTIME_OFFSET (1709211809 * SWI_SECOND + 250 * SWI_MS)

enum { PID = 100, NO_SUCH_TID = 4194000 };

static struct swi_fault_event fault;
static struct swi_evidence evidence;
static struct swi_profile *const profile = &evidence.profile;

static int set_up(void **state)
{
    (void)state;
    fault = (struct swi_fault_event){.at_ns = NOW};
    evidence = (struct swi_evidence){.fault = &fault};
    new_profile(profile);
    swi_profile_add_note(profile, "command", "/opt/app/server");
    return 0;
}

static int tear_down(void **state)
{
    swi_evidence_deinit(&evidence);
    return free_texts(state);
}

static void stall(enum swi_fault_kind kind, int tid, uint64_t ms)
{
    fault.kind = kind;
    fault.tid = tid;
    fault.length_ns = ms * SWI_MS;
    fault.since_ns = NOW - fault.length_ns;
    if (kind != SWI_FAULT_HANG)
        return;
    fault.deadline_ns = 500 * SWI_MS;
    swi_format(fault.label, sizeof fault.label, "main loop");
}

/* Its last `ms` were spent there. Threads are added by rising tid. */
static struct swi_actor *thread(int tid, const char *name, const char *stack, const char *call,
                                uint32_t ms)
{
    struct swi_actor *actor = swi_vec_push(&evidence.scene.actors);
    *actor = (struct swi_actor){tid, .blocked = call != NULL, .stack_is_sample = !call};
    swi_format(actor->name, sizeof actor->name, "%s", name);
    actor->thread = add_thread(profile, tid, name);
    actor->call.number = call ? swi_syscall_number(call) : -1;
    if (stack)
        actor->stack = add_samples(profile, actor->thread, stack, NOW - ms * SWI_MS, ms / 10, call);
    actor->stack_is_sample &= stack != NULL;
    return actor;
}

static void earlier(int tid, const char *stack, const char *call, uint32_t from_ms, uint32_t to_ms)
{
    add_samples(profile, swi_scene_find(&evidence.scene, tid)->thread, stack,
                NOW - from_ms * SWI_MS, (from_ms - to_ms) / 10, call);
}

static void waits(struct swi_actor *actor, struct swi_lock_wait lock, const char *name)
{
    actor->lock = lock;
    actor->lock_name = swi_profile_add_string(profile, name);
}

static void does(struct swi_actor *actor, const char *text)
{
    actor->doing = swi_profile_add_string(profile, text);
}

static void crash(int number, int code, uint64_t address, int sender)
{
    fault.kind = SWI_FAULT_CRASH;
    fault.tid = PID;
    fault.signal.number = number;
    fault.signal.code = code;
    fault.signal.address = address;
    fault.signal.sender = sender == PID ? swi_getpid() : sender;
    for (unsigned reg = 0; reg < SWI_REG_COUNT; reg++)
        swi_regs_set(&fault.regs, reg, 0x1111 * (uint64_t)reg);
    swi_regs_set(&fault.regs, SWI_REG_SP, 0x7ffc0000);
}

static void conclude(void)
{
    evidence.subject = swi_scene_find(&evidence.scene, fault.tid);
    evidence.cycle = swi_scene_cycle(&evidence.scene, fault.tid);
    evidence.window =
        (struct swi_filter){.thread = evidence.subject ? evidence.subject->thread : 0,
                            .tid = fault.tid,
                            .from_ns = fault.since_ns ? fault.since_ns : NOW - 5 * SWI_SECOND,
                            .to_ns = NOW};
    struct swi_writer out = swi_writer_to_buffer(evidence.verdict, sizeof evidence.verdict);
    swi_put_verdict(&out, &evidence);
    out = swi_writer_to_buffer(evidence.signature, sizeof evidence.signature);
    swi_put_signature(&out, &evidence);
}

/* The writers read this process's pid and clock, so fixed ones are put in their place. */
static void put_fixed(struct swi_writer *out, const char *text)
{
    char process[40];
    struct swi_words now;
    struct swi_words fixed;
    swi_format(process, sizeof process, "process:   %d ", swi_getpid());
    swi_date_words(&now, NOW + (uint64_t)swi_realtime_offset());
    while (*text && strncmp(text, SWI_EMBEDDED_BEGIN, strlen(SWI_EMBEDDED_BEGIN)) != 0) {
        if (strncmp(text, process, strlen(process)) == 0) {
            swi_print(out, "process:   %d ", PID);
            text += strlen(process);
        } else if (strncmp(text, now.text, strlen("2024-02-29 ")) == 0) {
            swi_put_string(out, swi_date_words(&fixed, NOW + REALTIME_OFFSET));
            text += strlen(now.text);
        } else {
            swi_put_char(out, *text++);
        }
    }
}

static void assert_golden(const char *name, struct swi_bytes written_text)
{
    static char text[1 << 16];
    static char golden[sizeof text];
    char path[512];
    struct swi_writer out = swi_writer_to_buffer(text, sizeof text);
    put_fixed(&out, kept(written_text).at);
    swi_format(path, sizeof path, SOURCE_DIR "/tests/watch/golden/%s.txt", name);
    FILE *file = getenv("UPDATE_GOLDEN") ? fopen(path, "w") : NULL;
    if (file)
        assert_true(fputs(text, file) >= 0 && fclose(file) == 0);
    assert_true(swi_read_file(AT_FDCWD, path, golden, sizeof golden) > 0);
    assert_string_equal(text, golden);
}

static void assert_log(const char *name)
{
    struct swi_bytes text = {0};
    conclude();
    assert_int_equal(swi_write_log(&text, &evidence, 1 << 20), 0);
    assert_golden(name, text);
}

static void assert_follow_up(const char *name, bool ended)
{
    struct swi_bytes text = {0};
    struct swi_writer out = swi_writer_to_bytes(&text);
    conclude();
    swi_write_follow_up(&out, &evidence, ended);
    assert_golden(name, text);
}

static void add_mutex_hang(void)
{
    stall(SWI_FAULT_HANG, PID, 500);
    waits(thread(PID, "server", "_start;main;serve;~query;__lll_lock_wait", "futex", 480),
          (struct swi_lock_wait){SWI_LOCK_MUTEX, 102, .address = 0x504040}, "db_lock+8");
    does(thread(102, "worker\033-2", "__clone;work;sync_replica;__read", "read", 900),
         "in read() on socket:[4711] tcp 127.0.0.1:40000 to 127.0.0.1:5432 (fd 3)");
    earlier(PID, "_start;main;idle", "poll", 2400, 500);
    earlier(PID, "_start;main;serve;parse", NULL, 500, 480);
}

TEST(a_hang_on_a_mutex)
{
    add_mutex_hang();
    for (int tid = 110; tid < 120; tid++)
        does(thread(tid, "pool", "__clone;pool_main;take", "futex", 3000), "in futex()");
    does(thread(120, "net", "__clone;net_main", "poll", 100),
         "in poll() on pipe:[1] (fd 4), fd 5, /dev/tty (fd 6) and 2 more");
    does(thread(121, "net", "__clone;net_main", "poll", 100), "in poll() on pipe:[2] (fd 7)");
    does(thread(122, "pager", "__clone;touch", "", 100), "in the kernel's folio_wait_bit");
    does(thread(123, "hidden", NULL, "", 0), "in the kernel");
    thread(124, "cruncher", "__clone;crunch", NULL, 1000);
    fault.logs_held_back = 3;
    fault.has_calls = true;
    fault.calls =
        (struct swi_recent_calls){.finished = {{"poll", NOW - 2400 * SWI_MS, 1900 * SWI_MS, 1},
                                               {"read", NOW - 499 * SWI_MS, 12 * SWI_US, -11}},
                                  .count = 2,
                                  .has_in_flight = true,
                                  .in_flight = {"futex", NOW - 480 * SWI_MS, 480 * SWI_MS, 0},
                                  .incomplete = true};
    swi_profile_add_note(profile, "app.version", "1.4.2");
    swi_profile_add_note(profile, "app.request", "GET /a\nb");
    profile->lost[SWI_LOSS_RING_FULL] = 2;
    assert_log("hang_on_mutex");
}

TEST(the_follow_ups_of_a_hang)
{
    add_mutex_hang();
    assert_follow_up("hang_goes_on", false);
    assert_follow_up("hang_ended", true);
}

TEST(a_busy_hang_that_now_waits)
{
    stall(SWI_FAULT_HANG, PID, 1000);
    waits(thread(PID, "server", "_start;main;publish;pthread_rwlock_wrlock", "futex", 100),
          (struct swi_lock_wait){SWI_LOCK_RWLOCK, 0, 2, .address = 0x7f001000}, NULL);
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
          (struct swi_lock_wait){SWI_LOCK_JOIN, 102, .address = 0x7f002000}, NULL);
    waits(thread(101, "payer", "__clone;pay;pthread_mutex_lock", "futex", 1200),
          (struct swi_lock_wait){SWI_LOCK_MUTEX, 102, .address = 0x504000}, "accounts");
    waits(thread(102, "auditor", "__clone;audit;pthread_rwlock_rdlock", "futex", 1000),
          (struct swi_lock_wait){SWI_LOCK_RWLOCK, 101, .address = 0x504100}, "books");
    waits(thread(103, "patient", "__clone;peek;pthread_mutex_timedlock", "futex", 300),
          (struct swi_lock_wait){SWI_LOCK_MUTEX, 102, .address = 0x504000, .timed = true},
          "accounts");
    waits(thread(104, "selfish", "__clone;twice;pthread_mutex_lock", "futex", 300),
          (struct swi_lock_wait){SWI_LOCK_MUTEX, 104, .address = 0x504200}, NULL);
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
    fault.kind = SWI_FAULT_DUMP;
    fault.tid = PID;
    swi_format(fault.label, sizeof fault.label, "dump on request");
    waits(thread(PID, "server", "_start;main;flush;pthread_mutex_lock", "futex", 700),
          (struct swi_lock_wait){SWI_LOCK_MUTEX, NO_SUCH_TID, .address = 0x504000}, "log_lock");
    waits(
        thread(101, "sharer", "__clone;share;pthread_mutex_lock", "futex", 700),
        (struct swi_lock_wait){SWI_LOCK_MUTEX, NO_SUCH_TID, .address = 0x7f003000, .shared = true},
        NULL);
    assert_log("dump");
}

TEST(a_crash_by_a_null_pointer)
{
    crash(SIGSEGV, SEGV_MAPERR, 8, 0);
    thread(PID, "server", "_start;main;load.cold;parse(int) [clone .part.0];__strlen", NULL, 200)
        ->stack_is_sample = false;
    does(thread(101, "timer", "__clone;tick", "clock_nanosleep", 4000), "in clock_nanosleep()");
    assert_log("crash_null");
}

TEST(a_stack_overflow)
{
    crash(SIGSEGV, SEGV_MAPERR, 0x7ffc0000 - 8, 0);
    struct swi_actor *actor = thread(PID, "server", "b;a;b;a;b;a;b;a;b;a;b;a;b", NULL, 10);
    actor->stack_is_sample = false;
    actor->origin =
        add_samples(profile, actor->thread, "_start;main;a;b", NOW - PERIOD * 2, 1, NULL);
    actor->depth = 40000;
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
    fault.signal.syscall = swi_syscall_number("mincore");
    for (size_t i = 0; i < SWI_COUNT_OF(signals); i++) {
        crash(signals[i][0], signals[i][1], (uint64_t)signals[i][2], signals[i][3]);
        swi_write_first_facts(&out, &fault);
    }
    assert_golden("first_facts", text);
}

#define CASE(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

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
