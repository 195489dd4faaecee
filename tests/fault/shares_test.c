/* Builds stalls out of known waits and work, and holds the verdict to them. */
#include "tests/fault/records.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SAMPLES = 100, LOCK = 0x7f001000, OTHER_LOCK = 0x7f002000 };

static uint32_t used;

static void begin(void)
{
    used = 0;
    profile->samples.count = 0;
    stall(SWI_FAULT_HANG, PID, 1000);
    if (!record->threads.count)
        thread(PID, "main", NULL, NULL, 0);
}

/* The stall's next `percent` go to this. */
static struct swi_sample *spend(uint32_t percent, const char *stack, const char *call,
                                uint64_t object)
{
    earlier(PID, stack, call, 10 * (SAMPLES - used), 10 * (SAMPLES - used - percent));
    used += percent;
    struct swi_sample *sample = &profile->samples.at[profile->samples.count - 1];
    sample->wait_object = object;
    return sample;
}

static void end_in(const struct swi_sample *sample)
{
    struct swi_thread_state *state = profile->faults.threads.at;
    state->state = sample->state;
    state->stack = sample->stack;
    state->wait = (struct swi_wait){.syscall = sample->syscall};
    if (sample->syscall == string("futex"))
        waits(state, (struct swi_lock_wait){SWI_WAIT_MUTEX, .address = sample->wait_object}, NULL);
    else if (sample->wait_object)
        uses(state, (int)sample->wait_object - 1, NULL);
}

static void expect(const char *verdict, const char *signature)
{
    const struct swi_analysis *analysis = analysed();
    assert_string_equal(analysis->verdict + strlen("main loop stalled 1.00 s: "), verdict);
    assert_string_equal(analysis->signature, signature);
}

static void the_last_wait_is_not_blamed(void **state)
{
    (void)state;
    begin();
    spend(90, "main;query", "read", 4);
    end_in(spend(10, "main;cache", "read", 6));
    expect("90% blocked in read() on fd 3, called from query", "hang: read in query < main");
}

static void a_sample_counts_if_its_middle_lies_in_the_stall(void **state)
{
    (void)state;
    for (uint64_t early_ms = 4; early_ms <= 6; early_ms += 2) {
        begin();
        spend(30, "main;fetch;read", "read", 0)->time_ns -= early_ms * SWI_MS;
        analysed();
        assert_int_equal(profile->faults.shares.at[record->shares.first].count,
                         early_ms < 5 ? 30 : 29);
    }
}

static void one_place_may_wait_for_two_things(void **state)
{
    (void)state;
    begin();
    spend(80, "main;take", "futex", LOCK);
    end_in(spend(20, "main;take", "futex", OTHER_LOCK));
    expect("80% blocked in futex() on 0x7f001000, called from take", "hang: futex in take < main");
}

static void one_thing_may_be_waited_for_in_many_places(void **state)
{
    (void)state;
    begin();
    spend(40, "main;a", "futex", LOCK);
    spend(35, "main;b", "futex", LOCK);
    end_in(spend(25, "main;c", NULL, 0));
    expect("75% blocked in futex() on 0x7f001000, called from several functions, such as a",
           "hang: futex in a < main");
}

static void a_wrapper_does_not_merge_its_callers(void **state)
{
    (void)state;
    begin();
    spend(70, "main;retry;sleep_ms", "nanosleep", 0);
    end_in(spend(30, "main;pace;sleep_ms", "nanosleep", 0));
    expect("70% blocked in nanosleep(), in sleep_ms < retry < main",
           "hang: nanosleep in sleep_ms < retry < main");
}

static void many_short_waits_in_one_place_add_up(void **state)
{
    (void)state;
    begin();
    for (uint64_t fd = 3; fd < 13; fd++)
        end_in(spend(10, "main;save_all", "fsync", fd + 1));
    expect("100% blocked in fsync() (several in turn), called from save_all",
           "hang: fsync in save_all < main");
}

static void a_split_stall_gives_the_two_largest(void **state)
{
    (void)state;
    begin();
    spend(45, "main;query", "read", 4);
    spend(40, "main;parse", NULL, 0);
    end_in(spend(15, "main;save", "fsync", 5));
    expect("no one thing took most of it: 45% blocked in read() on fd 3, called from query; "
           "40% on a CPU, in parse",
           "hang: cpu in parse < main; read in query < main");
}

static void work_is_counted_in_the_function_that_is_named(void **state)
{
    (void)state;
    begin();
    spend(80, "main;sort", NULL, 0);
    end_in(spend(20, "main;print", NULL, 0));
    expect("80% on a CPU, in sort", "hang: cpu in sort < main");

    begin();
    spend(60, "main;job;sort", NULL, 0);
    end_in(spend(40, "main;job;print", NULL, 0));
    expect("100% on a CPU, in job (60% in sort, 40% in print)", "hang: cpu in job < main");
}

static void work_includes_its_wait_for_a_cpu(void **state)
{
    (void)state;
    begin();
    spend(48, "main;sort", NULL, 0)->state = SWI_STATE_RUNNABLE;
    spend(12, "main;load", "read", 4);
    end_in(spend(40, "main;sort", NULL, 0));
    expect("48% waiting for a CPU and 40% on a CPU, in sort", "hang: cpu in sort < main");
}

struct part {
    const char *function;
    const char *call;
    uint64_t object;
    uint32_t percent;
};

/* Cuts the stall into pieces of a few parts, in any order. Only one part is work. */
static void spend_at_random(struct part *parts, size_t count, uint64_t *seed)
{
    size_t favourite = test_random(seed) % count;
    uint64_t bias = test_random(seed) % 70;
    while (used < SAMPLES) {
        struct part *part =
            &parts[test_random(seed) % 100 < bias ? favourite : test_random(seed) % count];
        uint32_t percent = 1 + (uint32_t)(test_random(seed) % SWI_MIN(SAMPLES - used, 20U));
        char stack[32];
        snprintf(stack, sizeof stack, "main;%s", part->function);
        end_in(spend(percent, stack, part->call, part->object));
        part->percent += percent;
    }
}

/* Checks that the text starts with a part's true share, and returns that. */
static uint32_t true_share(const char *text, const struct part *parts, size_t count)
{
    const char *end = text + strcspn(text, ";");
    size_t named = 0;
    uint32_t percent = (uint32_t)strtoul(text, NULL, 10);
    for (size_t i = 0; i < count; i++) {
        const char *name = strstr(text, parts[i].function);
        if (name && name < end) {
            assert_int_equal(percent, parts[i].percent);
            named++;
        }
    }
    assert_int_equal(named, 1);
    return percent;
}

static void check_verdict(const char *text, const struct part *parts, size_t count)
{
    static const char split[] = "no one thing took most of it: ";
    uint32_t largest = 0;
    uint32_t next = 0;
    for (size_t i = 0; i < count; i++) {
        next = SWI_MAX(next, SWI_MIN(largest, parts[i].percent));
        largest = SWI_MAX(largest, parts[i].percent);
    }
    assert_int_equal(strncmp(text, split, strlen(split)) == 0, largest <= SAMPLES / 2);
    if (largest > SAMPLES / 2) {
        assert_int_equal(true_share(text, parts, count), largest);
        return;
    }
    assert_int_equal(true_share(text + strlen(split), parts, count), largest);
    assert_int_equal(true_share(strstr(text, "; ") + 2, parts, count), next);
}

static void any_stall_gets_its_true_subject_and_share(void **state)
{
    (void)state;
    uint64_t seed = 14;
    for (int round = 0; round < 2000; round++) {
        struct part parts[] = {
            {"take_db", "futex", LOCK, 0}, {"take_cache", "futex", OTHER_LOCK, 0},
            {"compute", NULL, 0, 0},       {"ask_db", "read", 4, 0},
            {"ask_cache", "read", 5, 0},   {"back_off", "nanosleep", 0, 0}};
        size_t count = 2 + test_random(&seed) % (SWI_COUNT_OF(parts) - 1);
        begin();
        spend_at_random(parts, count, &seed);
        check_verdict(analysed()->verdict + strlen("main loop stalled 1.00 s: "), parts, count);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(the_last_wait_is_not_blamed),
        CASE(a_sample_counts_if_its_middle_lies_in_the_stall),
        CASE(one_place_may_wait_for_two_things),
        CASE(one_thing_may_be_waited_for_in_many_places),
        CASE(a_wrapper_does_not_merge_its_callers),
        CASE(many_short_waits_in_one_place_add_up),
        CASE(a_split_stall_gives_the_two_largest),
        CASE(work_is_counted_in_the_function_that_is_named),
        CASE(work_includes_its_wait_for_a_cpu),
        CASE(any_stall_gets_its_true_subject_and_share),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
