/* glibc's abort message, in made-up pages. */
#include "fault/crash/abort_message.h"
#include "tests/unit.h"

#include <string.h>

enum { PAGE_BYTES = 4096 };

static bool is_read_with_newline_at(size_t offset)
{
    static _Alignas(PAGE_BYTES) char pages[2 * PAGE_BYTES];
    const char *variable = pages;
    const uint32_t size = PAGE_BYTES;
    char message[SWI_MESSAGE_BYTES];
    memset(pages, 'x', sizeof pages);
    memcpy(pages, &size, sizeof size);
    memcpy(pages + offset, "\n", 2);
    return swi_read_libc_message(&swi_own_memory, (uintptr_t)&variable, message);
}

TEST(a_message_must_end_within_its_own_pages)
{
    assert_true(is_read_with_newline_at(PAGE_BYTES - 2));
    for (size_t offset = PAGE_BYTES - 1; offset < PAGE_BYTES + 8; offset++)
        assert_false(is_read_with_newline_at(offset));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_message_must_end_within_its_own_pages),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
