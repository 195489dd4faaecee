/* Holds the flight recorder, its windows and its stream to a list of every period appended. */
#include "table/export.h"
#include "tests/table/model.h"

#include <stdlib.h>
#include <string.h>

enum { LIVE = 4, STEPS = 3000, RUN_MAX = 3, PERIODS = STEPS * RUN_MAX, PERIOD_NS = 10 };

/* Threads take turns in LIVE lanes. All in a lane have its tid, and differ by birth. */
struct lane {
    uint32_t record;
    uint64_t birth;
    size_t count;
    struct period {
        struct model_stack stack;
        uint64_t birth;
        uint8_t state;
        bool streamed;
    } periods[PERIODS];
};

struct world {
    struct swi_history history;
    struct swi_stream_position position;
    struct lane lanes[LIVE];
    uint64_t seed;
    uint64_t appended;
    struct tally {
        uint64_t periods, stackless, lost[SWI_LOSS_COUNT];
    } stream;
};

static void begin_thread(struct world *world, struct lane *lane)
{
    lane->record =
        swi_history_add_thread(&world->history, (int)(lane - world->lanes) + 1, ++lane->birth);
    assert_true(lane->record);
}

static void append(struct world *world, struct lane *lane)
{
    struct period period = {random_stack(&world->seed), lane->birth,
                            (uint8_t)(test_random(&world->seed) % 2), false};
    if (lane->count && test_random(&world->seed) % 3 == 0)
        period.stack = lane->periods[lane->count - 1].stack;
    const struct swi_run run = {
        .time_ns = lane->count * PERIOD_NS,
        .count = (uint32_t)(1 + test_random(&world->seed) % RUN_MAX),
        .stack = swi_history_add_stack(&world->history, period.stack.frames, period.stack.count),
        .thread = lane->record,
        .syscall = -1,
        .state = period.state};
    assert_true(run.stack >= SWI_MARK_END); /* the newest stack always gets room */
    swi_history_append(&world->history, &run);
    swi_stack_table_release(&world->history.stacks, run.stack);
    for (uint32_t i = 0; i < run.count; i++)
        lane->periods[lane->count++] = period;
    world->appended += run.count;
}

static bool is_stackless(const struct swi_profile *profile, uint32_t stack)
{
    return profile->frames.at[profile->stacks.at[stack].frame].pc == SWI_MARK_TABLE_FULL;
}

static void check_period(const struct swi_profile *profile, const struct swi_sample *sample,
                         const struct period *period)
{
    assert_int_equal(profile->threads.at[sample->thread].birth, period->birth);
    assert_int_equal(sample->state, period->state);
    uint32_t id = sample->stack;
    if (is_stackless(profile, id))
        return;
    assert_int_equal(profile->stacks.at[id].depth, period->stack.count);
    for (const struct swi_raw_frame *raw = period->stack.frames; id; raw++) {
        const struct swi_frame *frame = &profile->frames.at[profile->stacks.at[id].frame];
        assert_true(frame->pc == raw->pc && frame->flags == raw->flags);
        id = profile->stacks.at[id].caller;
    }
}

/* Checks and releases the profile. Returns how many periods it has in [from_ns, to_ns). */
static uint64_t check_profile(struct world *world, struct swi_profile *profile, struct tally *tally,
                              uint64_t from_ns, uint64_t to_ns)
{
    uint64_t inside = 0;
    for (size_t i = 0; i < profile->samples.count; i++) {
        const struct swi_sample *sample = &profile->samples.at[i];
        struct lane *lane = &world->lanes[profile->threads.at[sample->thread].tid - 1];
        for (size_t n = 0, at = sample->time_ns / PERIOD_NS; n < sample->count; n++, at++) {
            assert_true(at < lane->count);
            check_period(profile, sample, &lane->periods[at]);
            inside += at * PERIOD_NS >= from_ns && at * PERIOD_NS < to_ns;
            assert_false(tally == &world->stream && lane->periods[at].streamed);
            lane->periods[at].streamed |= tally == &world->stream;
        }
        tally->periods += sample->count;
        tally->stackless += is_stackless(profile, sample->stack) ? sample->count : 0;
    }
    for (size_t loss = 0; loss < SWI_LOSS_COUNT; loss++)
        tally->lost[loss] += profile->lost[loss];
    swi_profile_deinit(profile);
    return inside;
}

/* Every period is in the stream once, or is counted as lost to it. */
static void check_stream(struct world *world)
{
    struct swi_profile profile;
    assert_int_equal(swi_profile_init(&profile), 0);
    swi_export_news(&profile, &world->history, NULL, &world->position);
    check_profile(world, &profile, &world->stream, 0, 0);
    assert_int_equal(world->stream.periods + world->stream.lost[SWI_LOSS_LOG_FULL],
                     world->appended);
    assert_int_equal(world->stream.stackless, world->stream.lost[SWI_LOSS_TABLE_FULL]);
}

static void check_windows(struct world *world)
{
    uint64_t end = world->lanes[0].count * PERIOD_NS;
    uint64_t from_ns = swi_sub_saturating(end, test_random(&world->seed) % 2000);
    uint64_t to_ns = from_ns + test_random(&world->seed) % 1000;
    struct swi_profile profile;
    struct tally all = {0};
    struct tally window = {0};
    assert_int_equal(swi_profile_init(&profile), 0);
    swi_export_window(&profile, &world->history, NULL, 0, SWI_NEVER);
    uint64_t inside = check_profile(world, &profile, &all, from_ns, to_ns);
    assert_int_equal(all.periods + all.lost[SWI_LOSS_LOG_FULL], world->appended);
    assert_true(all.stackless <= all.lost[SWI_LOSS_TABLE_FULL]);
    assert_int_equal(swi_profile_init(&profile), 0);
    swi_export_window(&profile, &world->history, NULL, from_ns, to_ns);
    assert_int_equal(check_profile(world, &profile, &window, from_ns, to_ns), inside);
    assert_int_equal(window.periods, inside);
}

static void check_nothing_is_left(struct world *world)
{
    struct swi_history *history = &world->history;
    for (size_t i = 0; i < LIVE; i++)
        swi_history_end_thread(history, world->lanes[i].record);
    swi_history_expire(history, SWI_NEVER);
    assert_int_equal(history->stacks.used, SWI_MARK_END);
    for (size_t i = 1; i < history->threads.count; i++)
        assert_int_equal(history->threads.at[i].refs, 0);
    swi_history_deinit(history);
}

/* Returns what the stream got. */
static struct tally play(size_t table_bytes, size_t log_bytes, uint64_t steps_a_chunk)
{
    struct world *world = calloc(1, sizeof *world);
    world->seed = table_bytes + steps_a_chunk;
    assert_int_equal(swi_history_init(&world->history, table_bytes, log_bytes, PERIOD_NS), 0);
    for (size_t i = 0; i < LIVE; i++)
        begin_thread(world, &world->lanes[i]);
    for (int step = 1; step <= STEPS; step++) {
        struct lane *lane = &world->lanes[test_random(&world->seed) % LIVE];
        append(world, lane);
        if (test_random(&world->seed) % 20 == 0) {
            swi_history_end_thread(&world->history, lane->record);
            begin_thread(world, lane);
        }
        if ((uint64_t)step % steps_a_chunk == 0)
            check_stream(world);
        if (step % 50 == 0)
            check_windows(world);
    }
    assert_true(world->history.lost[SWI_LOSS_LOG_FULL] > 0);
    struct tally stream = world->stream;
    check_nothing_is_left(world);
    free(world);
    return stream;
}

TEST(a_stream_that_keeps_up_loses_nothing)
{
    struct tally stream = play(4096, 4096, 5);
    assert_int_equal(stream.lost[SWI_LOSS_LOG_FULL], 0);
    assert_int_equal(stream.stackless, 0);
}

TEST(a_stream_behind_the_table_keeps_the_time)
{
    struct tally stream = play(4096, 4096, 100);
    assert_int_equal(stream.lost[SWI_LOSS_LOG_FULL], 0);
    assert_true(stream.stackless > 0);
}

TEST(a_stream_behind_the_log_counts_just_what_it_missed)
{
    struct tally stream = play(1 << 20, 4096, 300);
    assert_true(stream.lost[SWI_LOSS_LOG_FULL] > 0);
    assert_int_equal(stream.stackless, 0);
}

TEST(a_stack_that_can_never_fit_evicts_no_other)
{
    static struct swi_raw_frame frames[1000] = {{.pc = 0x1000}};
    struct swi_history history;
    assert_int_equal(swi_history_init(&history, 4096, 4096, PERIOD_NS), 0);
    struct swi_run run = {.count = 2,
                          .stack = swi_history_add_stack(&history, frames, 1),
                          .thread = swi_history_add_thread(&history, 1, 1)};
    swi_history_append(&history, &run);
    swi_stack_table_release(&history.stacks, run.stack);
    swi_history_end_thread(&history, run.thread);
    assert_int_equal(swi_history_add_stack(&history, frames, 1000), SWI_MARK_TABLE_FULL);
    swi_history_expire(&history, 2 * PERIOD_NS - 1);
    assert_int_equal(history.stacks.used, SWI_MARK_END + 1);
    swi_history_expire(&history, (uint64_t)2 * PERIOD_NS);
    assert_int_equal(history.stacks.used, SWI_MARK_END);
    swi_history_deinit(&history);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_stream_that_keeps_up_loses_nothing),
        cmocka_unit_test(a_stream_behind_the_table_keeps_the_time),
        cmocka_unit_test(a_stream_behind_the_log_counts_just_what_it_missed),
        cmocka_unit_test(a_stack_that_can_never_fit_evicts_no_other),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
