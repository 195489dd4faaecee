/* The pairer by itself, and behind the feed with a model of the kernel's rings. */
#include "base/clock.h"
#include "tests/unit.h"
#include "trace/feed.h"
#include "trace/pairer.h"

#include <stdlib.h>

static int create_pairer(void **state)
{
    *state = calloc(1, sizeof(struct swi_pairer));
    return *state ? swi_pairer_init(*state, 4) : -1;
}

static int destroy_pairer(void **state)
{
    swi_pairer_deinit(*state);
    free(*state);
    return 0;
}

static void enter(struct swi_pairer *pairer, struct swi_traced_thread *thread, uint64_t time_ns,
                  int32_t number)
{
    swi_pair_enter(pairer, thread,
                   &(struct swi_traced_call){.start_ns = time_ns, .number = number});
}

TEST(an_exit_without_an_entry_is_nothing)
{
    struct swi_pairer *pairer = *state;
    assert_null(swi_pair_exit(pairer, swi_pairer_add(pairer, 1, 1), 10, 56, 0));
    assert_int_equal(pairer->dropped + pairer->unfinished, 0);
}

TEST(doubled_records_make_one_call)
{
    struct swi_pairer *pairer = *state;
    struct swi_traced_thread *thread = swi_pairer_add(pairer, 1, 1);
    enter(pairer, thread, 10, 3);
    enter(pairer, thread, 11, 3);
    assert_int_equal(swi_pair_exit(pairer, thread, 30, 3, 0)->duration_ns, 20);
    assert_null(swi_pair_exit(pairer, thread, 31, 3, 0));
    assert_int_equal(pairer->dropped, 0);
}

TEST(only_sigreturn_and_exec_may_leave_under_another_number)
{
    struct swi_pairer *pairer = *state;
    struct swi_traced_thread *thread = swi_pairer_add(pairer, 1, 1);
    enter(pairer, thread, 10, 15);
    assert_int_equal(swi_pair_exit(pairer, thread, 20, -1, 0)->number, 15);
    enter(pairer, thread, 30, 3);
    assert_null(swi_pair_exit(pairer, thread, 40, 4, 0));
    assert_int_equal(pairer->dropped, 1);
}

TEST(a_thread_that_execs_goes_on_as_the_main_thread)
{
    struct swi_pairer *pairer = *state;
    struct swi_traced_thread *leader = swi_pairer_add(pairer, 1, 1);
    enter(pairer, leader, 5, 34);
    enter(pairer, swi_pairer_add(pairer, 1, 1 + SWI_PAIRER_BUCKETS), 10, 322);
    swi_pairer_remove(pairer, leader);
    swi_pair_exec(pairer, 1);
    const struct swi_traced_call *call =
        swi_pair_exit(pairer, swi_pairer_find(pairer, 1), 50, 59, 0);
    assert_int_equal(call->number, 322);
    assert_int_equal(call->duration_ns, 40);
    assert_null(swi_pairer_find(pairer, 1 + SWI_PAIRER_BUCKETS));
    assert_int_equal(pairer->unfinished, 1);
}

TEST(a_full_table_gives_up_idle_threads_and_then_counts_losses)
{
    struct swi_pairer *pairer = *state;
    for (int tid = 1; tid <= 3; tid++)
        enter(pairer, swi_pairer_add(pairer, 1, tid), 10, 0);
    swi_pairer_add(pairer, 1, 4);
    enter(pairer, swi_pairer_add(pairer, 1, 5), 10, 0);
    assert_null(swi_pairer_find(pairer, 4));
    enter(pairer, swi_pairer_add(pairer, 1, 6), 10, 0);
    assert_int_equal(pairer->dropped, 1);
    swi_pairer_remove_all(pairer);
    assert_int_equal(pairer->unfinished, 4);
}

enum { CPUS = 3, THREADS = 4, RING_BYTES = 16 << 10 };

/* All calls have one number, so nothing but the gaps can keep two of them apart. */
struct event {
    struct perf_event_header header;
    int32_t tid;
    int32_t is_exit;
    uint64_t time_ns;
    uint64_t start_ns; /* the truth, which an exit passes as its result */
};

struct world {
    uint64_t seed;
    struct perf_event_mmap_page control[CPUS];
    uint8_t data[CPUS][RING_BYTES];
    uint8_t wrap[CPUS][SWI_PERF_WRAP_BYTES];
    bool owes_lost_record[CPUS];
    size_t cpu[THREADS];
    uint64_t open_since[THREADS];
    uint64_t last_ns;
    unsigned steps_while_reading;
    struct swi_feed feed;
    struct swi_pairer pairer;
    uint64_t made, reported, records_lost;
};

static void append(struct world *world, size_t cpu, const void *bytes, size_t size, size_t padded)
{
    for (size_t i = 0; i < size; i++)
        world->data[cpu][(world->control[cpu].data_head + i) % RING_BYTES] =
            ((const uint8_t *)bytes)[i];
    world->control[cpu].data_head += padded;
}

/* As the kernel does it: the loss is told only along with the next record that fits. */
static void emit(struct world *world, size_t cpu, struct event event)
{
    const struct {
        struct perf_event_header header;
        uint64_t id, count, time_ns;
    } lost = {{PERF_RECORD_LOST, 0, sizeof lost}, 0, 1, event.time_ns};
    size_t needed = event.header.size + (world->owes_lost_record[cpu] ? sizeof lost : 0);
    bool fits = world->control[cpu].data_head - world->control[cpu].data_tail + needed < RING_BYTES;
    if (fits && world->owes_lost_record[cpu])
        append(world, cpu, &lost, sizeof lost, sizeof lost);
    if (fits)
        append(world, cpu, &event, sizeof event, event.header.size);
    world->owes_lost_record[cpu] = !fits;
    world->records_lost += !fits;
}

static void step(struct world *world, size_t thread)
{
    if (test_random(&world->seed) % 8 == 0)
        world->cpu[thread] = test_random(&world->seed) % 4 ? 0 : test_random(&world->seed) % CPUS;
    uint64_t now_ns;
    while ((now_ns = swi_now()) <= world->last_ns) {
    }
    world->last_ns = now_ns;
    uint64_t start_ns = world->open_since[thread];
    world->open_since[thread] = start_ns ? 0 : now_ns;
    world->made += !start_ns;
    uint16_t size = (uint16_t)(sizeof(struct event) + test_random(&world->seed) % 16 * 8);
    emit(world, world->cpu[thread],
         (struct event){
             {PERF_RECORD_SAMPLE, 0, size}, (int32_t)thread + 1, start_ns != 0, now_ns, start_ns});
}

static void run(struct world *world, uint64_t steps)
{
    while (steps--)
        step(world, test_random(&world->seed) % THREADS);
}

static void read_event(void *context, const struct swi_lane *lane)
{
    struct world *world = context;
    struct event event;
    memcpy(&event, lane->record.body.start - sizeof event.header, sizeof event);
    struct swi_traced_thread *thread = swi_pairer_find(&world->pairer, event.tid);
    const struct swi_traced_call *call = NULL;
    if (event.is_exit)
        call = swi_pair_exit(&world->pairer, thread, lane->time_ns, 0, (int64_t)event.start_ns);
    else
        enter(&world->pairer, thread, lane->time_ns, 0);
    if (call) {
        assert_int_equal(call->start_ns, call->result);
        world->reported++;
    }
    run(world, test_random(&world->seed) % (world->steps_while_reading + 1));
}

static void read_gap(void *context, uint64_t until_ns)
{
    swi_pair_gap(&((struct world *)context)->pairer, until_ns);
}

static struct world *simulate(uint64_t seed, uint64_t longest_burst, unsigned steps_while_reading)
{
    static struct world world;
    world = (struct world){.seed = seed, .steps_while_reading = steps_while_reading};
    assert_int_equal(swi_pairer_init(&world.pairer, THREADS), 0);
    for (int tid = 1; tid <= THREADS; tid++)
        swi_pairer_add(&world.pairer, 1, tid);
    for (size_t cpu = 0; cpu < CPUS; cpu++)
        *swi_vec_push(&world.feed.lanes) = (struct swi_lane){
            .ring = {.control = &world.control[cpu], .data = world.data[cpu], .size = RING_BYTES},
            .wrap = world.wrap[cpu]};
    const struct swi_feed_reader reader = {read_event, read_gap, &world};
    for (int round = 0; round < 30; round++) {
        run(&world, test_random(&world.seed) % longest_burst);
        swi_feed_drain(&world.feed, &reader);
    }
    world.steps_while_reading = 0;
    for (size_t thread = 0; thread < THREADS; thread++)
        if (world.open_since[thread])
            step(&world, thread);
    swi_feed_drain(&world.feed, &reader);
    swi_pairer_remove_all(&world.pairer);
    swi_pairer_deinit(&world.pairer);
    swi_vec_deinit(&world.feed.lanes);
    return &world;
}

TEST(with_room_every_call_is_reported)
{
    for (uint64_t seed = 0; seed < 100; seed++) {
        const struct world *world = simulate(seed, 8, seed % 2);
        assert_int_equal(world->records_lost, 0);
        assert_int_equal(world->reported, world->made);
    }
}

TEST(at_an_overload_no_pair_is_wrong_and_every_entry_is_accounted_for)
{
    for (uint64_t seed = 0; seed < 300; seed++) {
        const struct world *world = simulate(seed, 500, seed % 4);
        assert_true(world->records_lost && world->reported);
        assert_int_equal(world->pairer.unfinished, 0);
        assert_int_equal(world->reported + world->pairer.dropped, world->pairer.entries);
    }
}

#define WITH_PAIRER(test) cmocka_unit_test_setup_teardown(test, create_pairer, destroy_pairer)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_PAIRER(an_exit_without_an_entry_is_nothing),
        WITH_PAIRER(doubled_records_make_one_call),
        WITH_PAIRER(only_sigreturn_and_exec_may_leave_under_another_number),
        WITH_PAIRER(a_thread_that_execs_goes_on_as_the_main_thread),
        WITH_PAIRER(a_full_table_gives_up_idle_threads_and_then_counts_losses),
        cmocka_unit_test(with_room_every_call_is_reported),
        cmocka_unit_test(at_an_overload_no_pair_is_wrong_and_every_entry_is_accounted_for),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
