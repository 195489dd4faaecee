/* Sorting, the hash index and growing arrays. */
#include "base/index.h"
#include "base/map.h"
#include "base/sort.h"
#include "base/vec.h"
#include "tests/unit.h"

#include <stdlib.h>
#include <string.h>

enum { ITEM_BYTES = 11 }; /* a word and a tail */

static int by_bytes(const void *a, const void *b)
{
    return memcmp(a, b, ITEM_BYTES);
}

static int counting(const void *a, const void *b, void *comparisons)
{
    ++*(size_t *)comparisons;
    return by_bytes(a, b);
}

TEST(sort_agrees_with_qsort_and_passes_once_over_sorted_input)
{
    uint64_t seed = 1;
    for (size_t count = 0; count < 130; count++) {
        char ours[130 * ITEM_BYTES];
        char theirs[sizeof ours];
        for (size_t i = 0; i < sizeof ours; i++)
            ours[i] = theirs[i] = (char)(test_random(&seed) % 4 == 0);
        size_t comparisons = 0;
        swi_sort(ours, count, ITEM_BYTES, counting, &comparisons);
        qsort(theirs, count, ITEM_BYTES, by_bytes);
        assert_memory_equal(ours, theirs, sizeof ours);
        comparisons = 0;
        swi_sort(ours, count, ITEM_BYTES, counting, &comparisons);
        assert_int_equal(comparisons, swi_sub_saturating(count, 1));
    }
}

TEST(the_index_keeps_every_id_of_a_hash_as_it_grows)
{
    enum { HASHES = 1000, SHARING = 5 };
    struct swi_index index = {0};
    struct swi_index_probe probe = swi_index_probe(&index, 1);
    assert_int_equal(swi_index_next(&index, &probe), 0);
    for (uint32_t id = 1; id <= HASHES * SHARING; id++)
        assert_true(swi_index_add(&index, swi_hash_mix(1, id % HASHES), id));
    for (uint32_t key = 0; key < 2 * HASHES; key++) {
        size_t found = 0;
        probe = swi_index_probe(&index, swi_hash_mix(1, key));
        for (uint32_t id; (id = swi_index_next(&index, &probe)); found++)
            assert_int_equal(id % HASHES, key);
        assert_int_equal(found, key < HASHES ? SHARING : 0);
    }
    swi_index_deinit(&index);
}

TEST(an_array_keeps_its_items_and_zeroes_new_ones)
{
    SWI_VEC(size_t) numbers = {0};
    for (size_t i = 0; i < 10000; i++)
        *swi_vec_push(&numbers) = i;
    assert_null(swi_vec_grow(&numbers, SIZE_MAX / 4));
    assert_int_equal(numbers.count, 10000);
    for (size_t i = 0; i < numbers.count; i++)
        assert_int_equal(numbers.at[i], i);
    numbers.count = 5;
    assert_int_equal(*swi_vec_push(&numbers), 0);
    swi_vec_deinit(&numbers);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sort_agrees_with_qsort_and_passes_once_over_sorted_input),
        cmocka_unit_test(the_index_keeps_every_id_of_a_hash_as_it_grows),
        cmocka_unit_test(an_array_keeps_its_items_and_zeroes_new_ones),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
