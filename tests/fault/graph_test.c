/* The wait graph, against a plain search on random graphs. */
#include "fault/waits/graph.h"
#include "tests/unit.h"

enum { THREADS = 12 };

static void add_thread(struct swi_faults *faults, struct swi_rows *threads, int number)
{
    /* Equal tids in different processes are different threads. */
    *swi_rows_push(&faults->threads, threads) =
        (struct swi_thread_state){.pid = 1 + number % 2, .tid = 1 + number / 2};
}

static void add_holder(struct swi_faults *faults, int number, bool certain)
{
    struct swi_wait *wait = &faults->threads.at[faults->threads.count - 1].wait;
    *swi_rows_push(&faults->holders, &wait->holders) =
        (struct swi_holder){1 + number % 2, 1 + number / 2, .certain = certain};
}

/* Frees threads until nothing changes. The thread numbered THREADS is not in the graph. */
static void find_free(const struct swi_faults *faults, bool is_free[THREADS + 1])
{
    is_free[THREADS] = true;
    for (int round = 0; round < THREADS; round++)
        for (int i = 0; i < THREADS; i++) {
            const struct swi_wait *wait = &faults->threads.at[i].wait;
            is_free[i] |= wait->timed || !wait->holders.count;
            for (SWI_EACH_ROW(holder, &faults->holders, wait->holders))
                is_free[i] |= !holder->certain || is_free[holder->pid - 1 + 2 * (holder->tid - 1)];
        }
}

TEST(deadlocked_threads_are_those_that_a_plain_search_finds)
{
    uint64_t seed = 13;
    size_t deadlocked = 0;
    for (int round = 0; round < 2000; round++) {
        struct swi_faults faults = {0};
        struct swi_rows threads = {0};
        struct swi_wait_graph graph;
        bool is_free[THREADS + 1] = {0};
        for (int i = 0; i < THREADS; i++) {
            add_thread(&faults, &threads, i);
            faults.threads.at[i].wait.timed = test_random(&seed) % 16 == 0;
            for (uint64_t n = (test_random(&seed) % 16 + 11) / 12; n; n--)
                add_holder(&faults, (int)(test_random(&seed) % (THREADS + 1)),
                           test_random(&seed) % 16);
        }
        find_free(&faults, is_free);
        assert_true(swi_wait_graph_init(&graph, &faults, threads));
        for (int i = 0; i < THREADS; i++) {
            const struct swi_thread_state *cycle = swi_wait_graph_cycle(&graph, &graph.threads[i]);
            assert_int_equal(!cycle, is_free[i]);
            deadlocked += !is_free[i];
            if (cycle)
                assert_int_equal(
                    swi_wait_graph_cycle_id(&graph, cycle),
                    swi_wait_graph_cycle_id(&graph, swi_wait_graph_next(&graph, cycle)));
        }
        swi_wait_graph_deinit(&graph);
        swi_faults_deinit(&faults);
    }
    assert_in_range(deadlocked, 1000, 20000);
}

TEST(a_cycle_of_any_length_is_found)
{
    enum { LENGTH = 100000 };
    struct swi_faults faults = {0};
    struct swi_rows threads = {0};
    struct swi_wait_graph graph;
    for (int i = 0; i < LENGTH; i++) {
        add_thread(&faults, &threads, i);
        add_holder(&faults, i + 1 < LENGTH ? i + 1 : 10, true);
    }
    assert_true(swi_wait_graph_init(&graph, &faults, threads));
    assert_ptr_equal(swi_wait_graph_cycle(&graph, graph.threads), &graph.threads[10]);
    swi_wait_graph_deinit(&graph);
    swi_faults_deinit(&faults);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(deadlocked_threads_are_those_that_a_plain_search_finds),
        cmocka_unit_test(a_cycle_of_any_length_is_found),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
