/* Reading rings: one that the test fills, and a real event's. */
#include "base/arch/arch.h"
#include "base/map.h"
#include "perf/ring.h"
#include "tests/perf/records.h"
#include "tests/unit.h"

#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { RING_WORDS = 32 };

static struct perf_event_mmap_page control;
static uint64_t ring_words[RING_WORDS];
static uint8_t wrap[SWI_PERF_WRAP_BYTES];

static struct swi_perf_ring empty_ring(void)
{
    control.data_head = control.data_tail = 0;
    return (struct swi_perf_ring){
        .control = &control, .data = (const uint8_t *)ring_words, .size = sizeof ring_words};
}

static void put(uint64_t word)
{
    ring_words[control.data_head / 8 % RING_WORDS] = word;
    control.data_head += 8;
}

static void put_header(uint32_t type, uint64_t size)
{
    put(size << 48 | type);
}

TEST(records_come_whole_wherever_they_wrap)
{
    static const uint32_t types[] = {PERF_RECORD_SAMPLE, PERF_RECORD_LOST, PERF_RECORD_THROTTLE};
    struct swi_perf_ring ring = empty_ring();
    struct swi_perf_record record;
    uint64_t seed = 1;
    for (uint64_t round = 0; round < 600; round++) {
        assert_false(swi_perf_ring_begin(&ring));
        size_t count = 2 + test_random(&seed) % (RING_WORDS - 2);
        put_header(types[round % 3], 8 + 8 * count);
        for (size_t i = 0; i < count; i++)
            put(round + i);
        assert_true(swi_perf_ring_begin(&ring) && swi_perf_ring_next(&ring, wrap, &record));
        assert_int_equal(record.type, types[round % 3]);
        assert_int_equal(record.body.size, 8 * count);
        for (size_t i = 0; i < count; i++)
            assert_int_equal(word_at(record.body.start, i), round + i);
        assert_int_equal(swi_perf_decode_lost(&record), round % 3 == 1 ? round + 1 : 0);
        assert_false(swi_perf_ring_next(&ring, wrap, &record));
        assert_int_not_equal(control.data_tail, control.data_head);
        swi_perf_ring_release(&ring);
        assert_int_equal(control.data_tail, control.data_head);
    }
}

TEST(a_bad_header_ends_the_batch_and_the_next_is_read)
{
    static const uint64_t sizes[] = {0, 4, 12, 24, 4096};
    struct swi_perf_ring ring = empty_ring();
    struct swi_perf_record record;
    for (size_t i = 0; i < SWI_COUNT_OF(sizes); i++) {
        put_header(PERF_RECORD_THROTTLE, 8);
        put_header(PERF_RECORD_SAMPLE, sizes[i]);
        put_header(PERF_RECORD_SAMPLE, 8);
        assert_true(swi_perf_ring_begin(&ring) && swi_perf_ring_next(&ring, wrap, &record));
        assert_int_equal(record.type, PERF_RECORD_THROTTLE);
        assert_true(swi_perf_ring_next(&ring, wrap, &record));
        assert_int_equal(record.type, 0);
        assert_false(swi_perf_ring_next(&ring, wrap, &record));
    }
}

static void use_cpu(clock_t milliseconds)
{
    for (clock_t end = clock() + milliseconds * (CLOCKS_PER_SEC / 1000); clock() < end;)
        for (volatile int i = 0; i < 100000; i++)
            continue;
}

static void check_own_sample(const struct perf_event_attr *attr,
                             const struct swi_perf_record *record)
{
    struct swi_perf_sample sample;
    struct swi_regs regs;
    assert_true(swi_perf_decode_sample(attr, record, &sample));
    assert_int_equal(sample.tid, syscall(SYS_gettid));
    assert_int_equal(sample.rest.size, 0);
    assert_in_range(sample.stack_size, 0, attr->sample_stack_user);
    swi_regs_from_perf(&regs, attr->sample_regs_user, sample.regs);
    assert_int_equal(regs.value[SWI_REG_PC], sample.ip);
}

TEST(a_real_event_wraps_and_overflows)
{
    struct perf_event_attr attr = {.type = PERF_TYPE_SOFTWARE,
                                   .size = sizeof attr,
                                   .config = PERF_COUNT_SW_TASK_CLOCK,
                                   .sample_period = SWI_MS,
                                   .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID |
                                                  PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
                                   .exclude_kernel = 1,
                                   .sample_regs_user = SWI_PERF_REGS_MASK,
                                   .sample_stack_user = (uint32_t)swi_page_size() / 4};
    int fd = swi_perf_open(&attr, 0, -1);
    if (fd < 0) {
        print_message("perf events are denied: %s\n", swi_strerror(fd));
        skip();
    }
    struct swi_perf_ring ring;
    assert_int_equal(swi_perf_ring_map(&ring, fd, swi_page_size()), 0);
    close(fd);
    uint64_t samples = 0, lost = 0, wrapped = 0;
    for (int round = 0; round < 500 && !(samples >= 20 && lost && wrapped); round++) {
        use_cpu(10);
        swi_perf_ring_begin(&ring);
        for (struct swi_perf_record record; swi_perf_ring_next(&ring, wrap, &record);) {
            if (record.type == PERF_RECORD_SAMPLE)
                check_own_sample(&attr, &record);
            samples += record.type == PERF_RECORD_SAMPLE;
            wrapped += record.body.start == wrap + sizeof(struct perf_event_header);
            lost += swi_perf_decode_lost(&record);
        }
        swi_perf_ring_release(&ring);
    }
    swi_perf_ring_unmap(&ring);
    assert_true(samples >= 20 && lost && wrapped);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(records_come_whole_wherever_they_wrap),
        cmocka_unit_test(a_bad_header_ends_the_batch_and_the_next_is_read),
        cmocka_unit_test(a_real_event_wraps_and_overflows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
