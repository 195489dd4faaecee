/* Who may use the reserve, and what becomes of its blocks. */
#include "base/map.h"
#include "base/reserve.h"
#include "base/sys.h"
#include "tests/unit.h"

#include <string.h>
#include <sys/mman.h>

static size_t resident_pages(void *start, size_t size)
{
    static unsigned char pages[SWI_RESERVE_BYTES / 4096];
    size_t count = 0;
    assert_int_equal(mincore(start, size, pages), 0);
    for (size_t i = 0; i < size / swi_page_size(); i++)
        count += pages[i] & 1;
    return count;
}

TEST(it_serves_only_while_open_and_is_not_resident_before)
{
    assert_null(swi_reserve_take(1));
    int ticket = swi_reserve_open();
    void *all = swi_reserve_take(SWI_RESERVE_BYTES);
    assert_non_null(all);
    assert_int_equal(resident_pages(all, SWI_RESERVE_BYTES), 0);
    assert_null(swi_reserve_take(1));
    swi_unmap(all, SWI_RESERVE_BYTES);
    assert_null(swi_reserve_take(SIZE_MAX));
    swi_reserve_close(ticket);
    assert_null(swi_reserve_take(1));
}

TEST(the_helper_gets_only_its_share)
{
    swi_reserve_set_helper(swi_gettid());
    int ticket = swi_reserve_open();
    void *share = swi_reserve_take(SWI_RESERVE_HELPER_BYTES);
    assert_non_null(share);
    assert_null(swi_reserve_take(1));
    swi_unmap(share, SWI_RESERVE_HELPER_BYTES);
    swi_reserve_close(ticket);
    swi_reserve_set_helper(0);
}

TEST(a_block_grows_whole_and_comes_back_zeroed)
{
    int ticket = swi_reserve_open();
    char *block = swi_reserve_take(100);
    memset(block, 7, 100);
    assert_ptr_equal(swi_remap(block, 100, 8192), block);
    swi_reserve_close(ticket);
    char *moved = swi_remap(block, 8192, 16384);
    assert_false(swi_reserve_holds(moved));
    assert_int_equal(moved[99], 7);
    swi_unmap(moved, 16384);

    swi_reserve_open();
    assert_ptr_equal(swi_reserve_take(100), block);
    assert_int_equal(block[99], 0);
    swi_reserve_reset_after_fork();
    assert_null(swi_reserve_take(1));
    swi_reserve_open();
    assert_non_null(swi_reserve_take(SWI_RESERVE_BYTES));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_serves_only_while_open_and_is_not_resident_before),
        cmocka_unit_test(the_helper_gets_only_its_share),
        cmocka_unit_test(a_block_grows_whole_and_comes_back_zeroed),
    };
    swi_reserve_create();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
