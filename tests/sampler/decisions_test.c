/* The sampler's pure parts: the account, the policy, and the perf source's shapes and records. */
#include "sampler/budget.h"
#include "sampler/perf_source.h"
#include "sampler/policy.h"
#include "sampler/time_account.h"
#include "sampler/wait_object.h"
#include "tests/unit.h"

#include <poll.h>
#include <sys/syscall.h>

#define PERIOD (10 * SWI_MS)

static void take_all(struct swi_time_account *account, uint64_t given[3])
{
    for (enum swi_due kind = SWI_DUE_CPU; kind <= SWI_DUE_BLOCKED; kind++) {
        uint64_t start = account->next_ns;
        uint32_t count = swi_time_account_due(account, kind, 0);
        assert_int_equal(swi_time_account_take(account, kind, count), start);
        given[kind] += count * PERIOD;
    }
}

TEST(each_state_gets_its_own_time_to_within_a_period)
{
    struct swi_time_account account = {.period_ns = PERIOD};
    uint64_t spent[3] = {0};
    uint64_t given[3] = {0};
    for (uint64_t seed = 1, look = 0; look < 20000; look++) {
        uint64_t waited = spent[SWI_DUE_WAIT];
        for (size_t kind = 0; kind < 3; kind++)
            spent[kind] += test_random(&seed) % 2 ? test_random(&seed) % (3 * PERIOD) : 0;
        swi_time_account_see(&account, spent[0] + spent[1] + spent[2], spent[SWI_DUE_CPU]);
        swi_time_account_waited(&account, spent[SWI_DUE_WAIT] - waited);
        take_all(&account, given);
        for (size_t kind = 0; kind < 3; kind++)
            assert_in_range(spent[kind] - given[kind], 0, PERIOD - 1);
    }
}

TEST(a_wait_for_a_cpu_counts_once_though_the_kernel_reports_it_late)
{
    struct swi_time_account account = {.period_ns = PERIOD};
    uint64_t given[3] = {0};
    swi_time_account_see(&account, 5 * PERIOD, 0);
    swi_time_account_not_blocked(&account, 5 * PERIOD);
    take_all(&account, given);
    swi_time_account_see(&account, 12 * PERIOD, PERIOD);
    swi_time_account_waited(&account, 7 * PERIOD);
    take_all(&account, given);
    assert_int_equal(given[SWI_DUE_CPU], PERIOD);
    assert_int_equal(given[SWI_DUE_WAIT], 7 * PERIOD);
    assert_int_equal(given[SWI_DUE_BLOCKED], 4 * PERIOD);
}

TEST(samples_of_stolen_time_do_not_run_past_the_wall_clock)
{
    struct swi_time_account account = {.period_ns = PERIOD};
    uint64_t given[3] = {0};
    for (uint64_t look = 1; look <= 1000; look++) {
        swi_time_account_take(&account, SWI_DUE_CPU, 1);
        swi_time_account_see(&account, look * PERIOD, look * PERIOD / 2);
        take_all(&account, given);
    }
    assert_in_range(account.next_ns, 1000 * PERIOD, 1001 * PERIOD);
}

TEST(time_off_the_cpu_goes_before_a_late_sample)
{
    const struct swi_time_account account = {.period_ns = PERIOD, .next_ns = 100 * PERIOD};
    assert_int_equal(swi_time_account_gap(&account, 110 * PERIOD + 1, 3), 7);
    assert_int_equal(swi_time_account_gap(&account, 101 * PERIOD, 3), 0);
}

TEST(the_kernels_share_moves_a_thread_without_flapping)
{
    assert_false(swi_is_much_in_kernel(PERIOD, PERIOD, PERIOD)); /* one stray sample */
    assert_true(swi_is_much_in_kernel(2 * PERIOD, 2 * SWI_SECOND, PERIOD));
    assert_false(swi_is_much_in_kernel(100 * SWI_MS, SWI_SECOND, 100 * SWI_US));
    assert_true(swi_is_much_in_kernel(300 * SWI_MS, SWI_SECOND, 100 * SWI_US));
    assert_false(swi_has_left_kernel(0, SWI_SECOND / 2, PERIOD));
    assert_true(swi_has_left_kernel(0, 10 * SWI_SECOND, PERIOD));
    for (uint64_t period = 100 * SWI_US; period <= SWI_SECOND; period *= 10)
        for (uint64_t kernel = 0; kernel < 10 * SWI_SECOND; kernel += 5 * SWI_MS)
            assert_false(swi_has_left_kernel(kernel, 10 * SWI_SECOND, period) &&
                         swi_is_much_in_kernel(2 * kernel, 10 * SWI_SECOND, period));
}

static bool takes_signals(long number, size_t argument, uint64_t value)
{
    struct swi_proc_syscall call = {.number = number};
    call.args[argument] = value;
    return swi_call_takes_signals(&call, &swi_own_memory);
}

TEST(only_calls_with_a_signal_mask_take_signals)
{
    const uint64_t with_mask[] = {0x1000, 8};
    const uint64_t without[] = {0, 8};
    assert_true(takes_signals(SYS_rt_sigtimedwait, 0, 0));
    assert_true(takes_signals(SYS_ppoll, 3, 0x1000));
    assert_true(takes_signals(SYS_epoll_pwait, 4, 0x1000));
    assert_true(takes_signals(SYS_pselect6, 5, (uintptr_t)with_mask));
    assert_false(takes_signals(SYS_ppoll, 2, 0x1000));
    assert_false(takes_signals(SYS_epoll_pwait, 5, 8));
    assert_false(takes_signals(SYS_pselect6, 5, (uintptr_t)without));
    assert_false(takes_signals(SYS_read, 3, 0x1000));
}

static uint64_t object_of(long number, uint64_t first, uint64_t second)
{
    return swi_wait_object(&(struct swi_proc_syscall){.number = number, .args = {first, second}},
                           &swi_own_memory);
}

TEST(a_wait_is_known_by_its_futex_or_its_only_descriptor)
{
    const struct pollfd fds[] = {{7, POLLIN, 0}, {8, POLLIN, 0}};
    assert_int_equal(object_of(SYS_futex, 0x7000, 0), 0x7000);
    assert_int_equal(object_of(SYS_read, 0, 0x7000), 1);
    assert_int_equal(object_of(SYS_ppoll, (uintptr_t)fds, 1), 8);
    assert_int_equal(object_of(SYS_ppoll, (uintptr_t)fds, 2), 0);
    assert_int_equal(object_of(SYS_ppoll, 8, 1), 0);
    assert_int_equal(object_of(SYS_nanosleep, 0x7000, 0), 0);
}

TEST(rounds_come_each_period_within_limits)
{
    assert_int_equal(swi_look_interval(PERIOD, true), PERIOD);
    assert_int_equal(swi_look_interval(100 * SWI_US, true), 10 * SWI_MS);
    assert_int_equal(swi_look_interval(SWI_SECOND, true), 100 * SWI_MS);
    assert_true(swi_recheck_interval(0, 1) < swi_recheck_interval(SWI_SECOND, 1));
}

TEST(only_a_notable_share_of_waits_hurries_the_looks)
{
    assert_true(swi_waits_are_elusive(30 * SWI_MS, 120 * SWI_MS));
    assert_false(swi_waits_are_elusive(30 * SWI_MS, 3 * SWI_SECOND));
    assert_false(swi_waits_are_elusive(PERIOD, PERIOD));
    assert_int_equal(swi_alert_time(SWI_MS), 0);
    assert_true(swi_alert_time(5 * SWI_MS) > swi_calm_interval(0, 0));
    assert_int_equal(swi_alert_time(100 * SWI_SECOND), SWI_ALERT_TIME);
}

TEST(a_process_asleep_is_looked_at_less_but_before_a_ring_fills)
{
    uint64_t asleep = swi_calm_interval(100 * SWI_SECOND, 0);
    assert_true(swi_calm_interval(SWI_SECOND, SWI_SECOND) < asleep);
    assert_true(asleep < swi_calm_interval(100 * SWI_SECOND, SWI_SECOND));
    assert_true(asleep < swi_perf_fill_time(swi_perf_shape_for(100, PERIOD), PERIOD));
}

TEST(turns_are_even_over_threads_and_over_passes)
{
    enum { THREADS = 64, PASSES = 100 };
    for (uint64_t looks = 1; looks <= THREADS; looks++) {
        uint64_t in_pass[PASSES] = {0};
        for (uint32_t thread = 1; thread <= THREADS; thread++) {
            uint16_t turn = swi_first_turn(thread);
            for (uint64_t pass = 0, had = 0; pass < PASSES; pass++) {
                bool is_its_turn = swi_take_turn(&turn, looks, THREADS);
                had += is_its_turn;
                in_pass[pass] += is_its_turn;
                assert_in_range(had - (pass + 1) * looks / THREADS, 0, 1);
            }
        }
        for (size_t pass = 0; pass < PASSES; pass++)
            assert_in_range(in_pass[pass] + 2, looks, looks + 4);
    }
}

TEST(only_waits_under_a_millisecond_are_flicker)
{
    assert_true(swi_is_flickering(200, 40 * SWI_MS));
    assert_false(swi_is_flickering(10, 40 * SWI_MS)); /* preempted at each tick */
    assert_false(swi_is_flickering(1, 100 * SWI_US));
}

TEST(every_shape_is_one_that_the_kernel_takes)
{
    for (uint64_t period = 100 * SWI_US; period <= SWI_SECOND; period *= 10) {
        assert_int_equal(swi_perf_shape_for(0, period).copy_bytes, SWI_PERF_COPY_MAX);
        assert_true(swi_perf_shape_for(500, period).copy_bytes < 16 << 10);
        assert_true(swi_perf_shape_for(SWI_PERF_COPY_MAX, period).callchain);
        for (size_t deepest = 1; deepest < 1 << 20; deepest += deepest / 4 + 1) {
            struct swi_perf_shape shape = swi_perf_shape_for(deepest, period);
            assert_in_range(shape.copy_bytes, SWI_MIN(deepest, SWI_PERF_COPY_MAX),
                            SWI_PERF_COPY_MAX);
            assert_int_equal(shape.copy_bytes % 8, 0);
            assert_int_equal(shape.ring_bytes & (shape.ring_bytes - 1), 0);
            assert_true(swi_perf_fill_time(shape, period) >= 4 * period);
        }
    }
}

enum { TID = 77, CPU = 3, ABI_AT = 6, REGISTERS_AT = 7 };

/* Returns the number of words. Each register holds 1000 plus its place in the dump. */
static size_t make_sample(uint64_t *words)
{
    const uint64_t head[] = {(uint64_t)TID << 32 | 1, 123456, CPU, 2, PERF_CONTEXT_USER, 0x401000,
                             PERF_SAMPLE_REGS_ABI_64};
    const uint64_t stack[] = {24, 0xaa, 0xbb, 0, 16};
    size_t count = REGISTERS_AT;
    memcpy(words, head, sizeof head);
    for (int i = 0; i < __builtin_popcountll(SWI_PERF_REGS_MASK); i++)
        words[count++] = 1000 + (uint64_t)i;
    memcpy(words + count, stack, sizeof stack);
    return count + SWI_COUNT_OF(stack);
}

static enum swi_perf_news decode(uint32_t type, const uint64_t *words, size_t count, int tid,
                                 struct swi_perf_item *item)
{
    const struct swi_perf_record record = {type, 0, swi_cursor(words, count * sizeof *words)};
    return swi_perf_source_decode(&record, swi_perf_shape_for(0, PERIOD), tid, item);
}

TEST(a_sample_becomes_a_snapshot_of_the_bytes_filled_in)
{
    uint64_t words[64];
    struct swi_perf_item item;
    assert_int_equal(decode(PERF_RECORD_SAMPLE, words, make_sample(words), TID, &item),
                     SWI_PERF_SAMPLE);
    assert_int_equal(item.time_ns, 123456);
    assert_int_equal(item.cpu, CPU);
    assert_int_equal(item.snapshot.stack_start, 1000 + swi_perf_reg_numbers[SWI_REG_SP]);
    assert_int_equal(item.snapshot.regs.value[SWI_REG_PC], 1000 + swi_perf_reg_numbers[SWI_REG_PC]);
    assert_int_equal(item.snapshot.stack_size, 16);
    assert_memory_equal(item.snapshot.stack, ((uint64_t[]){0xaa, 0xbb}), 16);
    assert_int_equal(item.snapshot.callchain_count, 2);
}

TEST(other_records_say_what_went_wrong)
{
    uint64_t words[64];
    struct swi_perf_item item;
    size_t count = make_sample(words);
    for (size_t cut = 0; cut < count; cut++)
        assert_int_equal(decode(PERF_RECORD_SAMPLE, words, cut, TID, &item), SWI_PERF_INVALID);
    assert_int_equal(decode(PERF_RECORD_SAMPLE, words, count, TID + 1, &item), SWI_PERF_INVALID);
    words[ABI_AT] = PERF_SAMPLE_REGS_ABI_32;
    assert_int_equal(decode(PERF_RECORD_SAMPLE, words, count, TID, &item), SWI_PERF_INVALID);
    assert_int_equal(decode(PERF_RECORD_LOST, (uint64_t[]){1, 9}, 2, TID, &item), SWI_PERF_LOST);
    assert_int_equal(decode(PERF_RECORD_THROTTLE, words, 3, TID, &item), SWI_PERF_THROTTLED);
    assert_int_equal(decode(PERF_RECORD_UNTHROTTLE, words, 3, TID, &item), SWI_PERF_OTHER);
    assert_int_equal(decode(0, words, 0, TID, &item), SWI_PERF_INVALID);
}

TEST(rings_leave_io_uring_half_of_any_limit_on_locked_memory)
{
    for (uint64_t limit = 0; limit < UINT64_C(1) << 40; limit = limit * 2 + 4096)
        for (unsigned cpus = 1; cpus <= 1024; cpus *= 4)
            assert_true(swi_ring_budget(limit, cpus, false) <= limit / 2);
    assert_int_equal(swi_ring_budget(8 << 20, 2, false), 4 << 20);
    assert_int_equal(swi_ring_budget(UINT64_MAX, 2, false), 8 << 20);
    assert_int_equal(swi_ring_budget(UINT64_MAX, 64, true), 16 << 20);
    assert_true(swi_ring_budget(64 << 10, 2, true) >
                swi_perf_least_ring(swi_perf_shape_for(0, PERIOD)));
}

TEST(timers_take_half_of_the_signal_queue_and_do_not_flap)
{
    assert_false(swi_timer_fits(0, 0));
    assert_false(swi_timer_fits(0, 1));
    assert_true(swi_timer_fits(3, 8));
    assert_false(swi_timer_fits(4, 8));
    assert_true(swi_timer_fits(5000, UINT64_MAX));
    assert_true(swi_timers_crowd_host(7, 8));
    for (uint64_t limit = 0; limit < 64; limit++)
        for (uint64_t queued = 0; swi_timer_fits(queued, limit); queued++)
            assert_false(swi_timers_crowd_host(queued + 1, limit));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_state_gets_its_own_time_to_within_a_period),
        cmocka_unit_test(a_wait_for_a_cpu_counts_once_though_the_kernel_reports_it_late),
        cmocka_unit_test(samples_of_stolen_time_do_not_run_past_the_wall_clock),
        cmocka_unit_test(time_off_the_cpu_goes_before_a_late_sample),
        cmocka_unit_test(the_kernels_share_moves_a_thread_without_flapping),
        cmocka_unit_test(only_calls_with_a_signal_mask_take_signals),
        cmocka_unit_test(a_wait_is_known_by_its_futex_or_its_only_descriptor),
        cmocka_unit_test(rounds_come_each_period_within_limits),
        cmocka_unit_test(only_a_notable_share_of_waits_hurries_the_looks),
        cmocka_unit_test(a_process_asleep_is_looked_at_less_but_before_a_ring_fills),
        cmocka_unit_test(turns_are_even_over_threads_and_over_passes),
        cmocka_unit_test(only_waits_under_a_millisecond_are_flicker),
        cmocka_unit_test(rings_leave_io_uring_half_of_any_limit_on_locked_memory),
        cmocka_unit_test(timers_take_half_of_the_signal_queue_and_do_not_flap),
        cmocka_unit_test(every_shape_is_one_that_the_kernel_takes),
        cmocka_unit_test(a_sample_becomes_a_snapshot_of_the_bytes_filled_in),
        cmocka_unit_test(other_records_say_what_went_wrong),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
