/* The limits on depth in an unwind table's programs. */
#include "symbolize/elf.h"
#include "tests/unit.h"
#include "unwind/cfi/rule.h"

enum { LIMIT = 8, REMEMBER_STATE = 0x0a, BREG0 = 0x70 };

static bool has_rule_after_remembering(size_t count)
{
    uint8_t program[2 + LIMIT + 1] = {0x07, SWI_REG_RA}; /* the return address is undefined */
    memset(program + 2, REMEMBER_STATE, count);
    struct swi_cursor bytes = swi_cursor(program, 2 + count);
    struct swi_memory memory = swi_buffer_memory(&bytes);
    struct swi_fde fde = {
        .code = {0, 1}, .program = {0, bytes.size}, .cie.return_column = SWI_REG_RA};
    return swi_cfi_rule(&memory, &fde, 0, &(struct swi_rule){0});
}

static bool reduces_after_pushing(size_t count)
{
    uint8_t expression[2 * (LIMIT + 1)] = {0};
    for (size_t i = 0; i < count; i++)
        expression[2 * i] = BREG0;
    return swi_expression_reduce(swi_cursor(expression, 2 * count), 0, false,
                                 &(struct swi_formula){0});
}

TEST(remembered_states)
{
    assert_true(has_rule_after_remembering(LIMIT));
    assert_false(has_rule_after_remembering(LIMIT + 1));
}

TEST(expression_stack)
{
    assert_true(reduces_after_pushing(LIMIT));
    assert_false(reduces_after_pushing(LIMIT + 1));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(remembered_states),
        cmocka_unit_test(expression_stack),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
