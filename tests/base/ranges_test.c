/* Sorted address ranges, held against an array with an entry for each address. */
#include "base/ranges.h"
#include "tests/unit.h"

enum { ADDRESSES = 48 };

struct range {
    uint64_t start, end, offset, owner;
};

static void expect_same(const struct range *ranges, size_t count, const struct range *by_address)
{
    for (uint64_t address = 0; address < ADDRESSES; address++) {
        size_t i = swi_range_after(ranges, count, sizeof *ranges, address);
        bool is_mapped = i < count && ranges[i].start <= address;
        assert_int_equal(is_mapped ? ranges[i].owner : 0, by_address[address].owner);
        if (is_mapped)
            assert_int_equal(ranges[i].offset + address - ranges[i].start,
                             by_address[address].offset);
    }
}

TEST(mapping_cuts_what_it_covers)
{
    struct range ranges[ADDRESSES + 2];
    struct range by_address[ADDRESSES] = {0};
    size_t count = 0;
    uint64_t seed = 1;
    for (uint64_t round = 1; round <= 2000; round++) {
        uint64_t start = test_random(&seed) % ADDRESSES;
        uint64_t end = start + 1 + test_random(&seed) % (ADDRESSES - start);
        struct range added = {start, end, 100 * round, round % 5 ? round : 0};
        bool covers = false;
        for (uint64_t address = start; address < end; address++) {
            covers |= by_address[address].owner != 0;
            by_address[address] =
                (struct range){.offset = added.offset + address - start, .owner = added.owner};
        }
        assert_int_equal(swi_range_map(ranges, &count, sizeof added, &added, !added.owner), covers);
        expect_same(ranges, count, by_address);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(mapping_cuts_what_it_covers)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
