/* The decoders of samples and side-band records. */
#include "perf/sideband.h"
#include "tests/perf/records.h"
#include "tests/unit.h"

#include <sys/mman.h>

/* Each field of a sample as the kernel writes it, for the attr below. */
static const struct {
    unsigned bit;
    size_t count;
    uint64_t words[9];
} FIELDS[] = {
    {16, 1, {7}},                            /* identifier */
    {0, 1, {0x1000}},                        /* ip */
    {1, 1, {PAIR(10, 11)}},                  /* pid, tid */
    {2, 1, {500}},                           /* time */
    {3, 1, {99}},                            /* address */
    {6, 1, {7}},                             /* id */
    {9, 1, {99}},                            /* stream id */
    {7, 1, {3}},                             /* cpu */
    {8, 1, {250}},                           /* period */
    {4, 8, {2, 99, 99, 99, 99, 99, 99, 99}}, /* a group of two counters */
    {5, 3, {2, 0x1000, 0x2000}},             /* callchain */
    {10, 1, {PAIR(4, 0xabcd)}},              /* raw */
    {11, 6, {1, 99, 0x3000, 99, 99, 99}},    /* a branch, with index and counters */
    {12, 3, {2, 21, 22}},                    /* user registers */
    {13, 4, {16, 31, 99, 8}},                /* user stack */
    {24, 1, {99}},                           /* weight */
    {15, 1, {99}},                           /* data source */
    {17, 1, {99}},                           /* transaction */
    {18, 2, {2, 99}},                        /* registers at the interrupt */
    {19, 1, {99}},                           /* physical address */
    {21, 1, {99}},                           /* cgroup */
    {22, 1, {99}},                           /* data page size */
    {23, 1, {99}},                           /* code page size */
    {20, 2, {8, 99}},                        /* aux */
};

static void check_sample(uint64_t type, const struct swi_perf_sample *sample)
{
    assert_int_equal(sample->ip, type & PERF_SAMPLE_IP ? 0x1000 : 0);
    assert_int_equal(PAIR(sample->pid, sample->tid), type & PERF_SAMPLE_TID ? PAIR(10, 11) : 0);
    assert_int_equal(sample->time, type & PERF_SAMPLE_TIME ? 500 : 0);
    assert_int_equal(sample->cpu, type & PERF_SAMPLE_CPU ? 3 : -1);
    assert_int_equal(sample->period, type & PERF_SAMPLE_PERIOD ? 250 : 0);
    assert_int_equal(sample->callchain_count, type & PERF_SAMPLE_CALLCHAIN ? 2 : 0);
    assert_int_equal(sample->raw_size, type & PERF_SAMPLE_RAW ? 4 : 0);
    assert_int_equal(sample->stack_size, type & PERF_SAMPLE_STACK_USER ? 8 : 0);
    if (type & PERF_SAMPLE_CALLCHAIN)
        assert_int_equal(word_at(sample->callchain, 1), 0x2000);
    if (type & PERF_SAMPLE_BRANCH_STACK)
        assert_int_equal(word_at(sample->branches, 0), 0x3000);
    if (type & PERF_SAMPLE_REGS_USER)
        assert_int_equal(word_at(sample->regs, 1), 22);
    if (type & PERF_SAMPLE_STACK_USER)
        assert_int_equal(word_at(sample->stack, 0), 31);
}

TEST(any_choice_of_fields_decodes_and_any_cut_fails)
{
    uint64_t seed = 1;
    for (int round = 0; round < 2000; round++) {
        struct perf_event_attr attr = {.sample_type = test_random(&seed),
                                       .read_format = PERF_FORMAT_GROUP | PERF_FORMAT_ID |
                                                      PERF_FORMAT_TOTAL_TIME_ENABLED | 16,
                                       .branch_sample_type = 1 << 17 | 1 << 19,
                                       .sample_regs_user = 0x101,
                                       .sample_regs_intr = 1};
        attr.sample_type &= ((1 << 25) - 1) & ~(uint64_t)PERF_SAMPLE_WEIGHT;
        uint8_t bytes[512] = {0};
        size_t size = 0;
        for (size_t i = 0; i < SWI_COUNT_OF(FIELDS); i++) {
            size_t field = attr.sample_type >> FIELDS[i].bit & 1 ? FIELDS[i].count * 8 : 0;
            memcpy(bytes + 1 + size, FIELDS[i].words, field);
            size += field;
        }
        struct swi_perf_record record = {PERF_RECORD_SAMPLE, 0, swi_cursor(bytes + 1, size + 5)};
        struct swi_perf_sample sample;
        assert_true(swi_perf_decode_sample(&attr, &record, &sample));
        check_sample(attr.sample_type, &sample);
        assert_int_equal(sample.rest.size, 5);
        for (record.body.size = 0; record.body.size < size; record.body.size++)
            assert_false(swi_perf_decode_sample(&attr, &record, &sample));
    }
}

TEST(a_kernel_thread_has_no_user_state)
{
    struct perf_event_attr attr = {.sample_type = PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
                                   .sample_regs_user = 0xff};
    struct swi_perf_sample sample;
    assert_true(swi_perf_decode_sample(&attr, &RECORD(PERF_RECORD_SAMPLE, 0, 0, 0), &sample));
    assert_null(sample.regs);
    assert_null(sample.stack);
}

TEST(impossible_sizes_fail)
{
    struct perf_event_attr attr = {.sample_type = PERF_SAMPLE_STACK_USER};
    struct swi_perf_sample sample;
    assert_false(swi_perf_decode_sample(&attr, &RECORD(PERF_RECORD_SAMPLE, 0, 8, 0, 9), &sample));
    attr.sample_type = PERF_SAMPLE_CALLCHAIN;
    assert_false(
        swi_perf_decode_sample(&attr, &RECORD(PERF_RECORD_SAMPLE, 0, 1ULL << 61), &sample));
}

TEST(losses)
{
    assert_int_equal(swi_perf_decode_lost(&RECORD(PERF_RECORD_LOST, 0, 7, 40)), 40);
    assert_int_equal(swi_perf_decode_lost(&RECORD(PERF_RECORD_LOST_SAMPLES, 0, 41)), 41);
    assert_int_equal(swi_perf_decode_lost(&RECORD(PERF_RECORD_THROTTLE, 0, 1, 2, 3)), 0);
}

TEST(mappings_by_inode_and_by_build_id)
{
    struct swi_perf_mmap map;
    struct swi_perf_record record =
        RECORD(PERF_RECORD_MMAP2, 0, PAIR(1, 2), 3, 4, 5, PAIR(20, 7), 8, 9, PROT_READ, 'a');
    assert_true(swi_perf_decode_mmap(&record, &map));
    assert_true(map.pid == 1 && map.start == 3 && map.size == 4 && map.file_offset == 5);
    assert_true(map.major == 20 && map.minor == 7 && map.inode == 8 && map.generation == 9);
    assert_true(map.protection == PROT_READ && !map.build_id);
    assert_string_equal(map.path, "a");
    record.misc = 1 << 14;
    assert_true(swi_perf_decode_mmap(&record, &map));
    assert_true(map.build_id_size == 20 && map.build_id[0] == 7 && !map.inode);

    assert_true(swi_perf_decode_mmap(&RECORD(PERF_RECORD_MMAP, 0, 1, 3, 4, 5, 'b'), &map));
    assert_true(map.protection == PROT_EXEC && map.path[0] == 'b');
    assert_false(swi_perf_decode_mmap(&RECORD(PERF_RECORD_MMAP, 0, 1, 3, 4, 5, UINT64_MAX), &map));
}

TEST(names_and_births)
{
    struct swi_perf_comm comm;
    assert_true(swi_perf_decode_comm(
        &RECORD(PERF_RECORD_COMM, PERF_RECORD_MISC_COMM_EXEC, PAIR(1, 2), 'c'), &comm));
    assert_true(comm.pid == 1 && comm.tid == 2 && comm.exec && comm.name[0] == 'c');

    struct swi_perf_task task;
    assert_true(
        swi_perf_decode_task(&RECORD(PERF_RECORD_FORK, 0, PAIR(1, 2), PAIR(3, 4), 5), &task));
    assert_true(task.pid == 1 && task.parent_pid == 2 && task.tid == 3 && task.parent_tid == 4);
    assert_false(swi_perf_decode_task(&RECORD(PERF_RECORD_EXIT, 0, 1, 2), &task));
}

TEST(trailers_are_read_from_the_end)
{
    struct perf_event_attr attr = {.sample_id_all = 1,
                                   .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID |
                                                  PERF_SAMPLE_TIME | PERF_SAMPLE_ID |
                                                  PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU};
    struct swi_perf_record record = RECORD(PERF_RECORD_COMM, 0, 99, PAIR(1, 2), 3, 4, 99, 5);
    assert_int_equal(swi_perf_decode_time(&attr, &record), 3);
    assert_int_equal(swi_perf_decode_time(&attr, &RECORD(PERF_RECORD_COMM, 0, 1, 2, 3, 4)), 0);
    attr.sample_type ^= PERF_SAMPLE_TID | PERF_SAMPLE_IDENTIFIER;
    assert_int_equal(swi_perf_decode_time(&attr, &record), PAIR(1, 2));
    attr.sample_id_all = 0;
    assert_int_equal(swi_perf_decode_time(&attr, &record), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_choice_of_fields_decodes_and_any_cut_fails),
        cmocka_unit_test(a_kernel_thread_has_no_user_state),
        cmocka_unit_test(impossible_sizes_fail),
        cmocka_unit_test(losses),
        cmocka_unit_test(mappings_by_inode_and_by_build_id),
        cmocka_unit_test(names_and_births),
        cmocka_unit_test(trailers_are_read_from_the_end),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
