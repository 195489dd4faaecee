/* Holds the unique stack table to a list of stacks, far past the point where it is full. */
#include "table/stacks.h"
#include "tests/table/model.h"

#include <string.h>

enum { HELD_MAX = 64 };

struct model {
    struct model_stack stacks[HELD_MAX];
    uint32_t ids[HELD_MAX];
    size_t count;
};

static size_t shared_frames(const struct model_stack *a, const struct model_stack *b)
{
    size_t shared = 0;
    while (shared < SWI_MIN(a->count, b->count) &&
           memcmp(&a->frames[a->count - 1 - shared], &b->frames[b->count - 1 - shared],
                  sizeof *a->frames) == 0)
        shared++;
    return shared;
}

/* The nodes that the first `count` stacks need if each shared frame is stored once. */
static size_t nodes_needed(const struct model *model, size_t count)
{
    size_t nodes = SWI_MARK_END;
    for (size_t i = 0; i < count; i++) {
        size_t shared = 0;
        for (size_t j = 0; j < i; j++)
            shared = SWI_MAX(shared, shared_frames(&model->stacks[i], &model->stacks[j]));
        nodes += model->stacks[i].count - shared;
    }
    return nodes;
}

static void check(const struct swi_stack_table *table, const struct model *model)
{
    assert_int_equal(table->used, nodes_needed(model, model->count));
    for (size_t i = 0; i < model->count; i++) {
        uint32_t id = model->ids[i];
        for (size_t at = 0; at < model->stacks[i].count; at++, id = table->nodes[id].caller)
            assert_memory_equal(&table->nodes[id].frame, &model->stacks[i].frames[at],
                                sizeof(struct swi_raw_frame));
        assert_int_equal(id, 0);
    }
}

static bool insert(struct swi_stack_table *table, struct model *model, struct model_stack stack)
{
    model->stacks[model->count] = stack;
    bool fits = nodes_needed(model, model->count + 1) <= table->capacity;
    model->ids[model->count] = swi_stack_table_insert(table, stack.frames, stack.count);
    assert_int_equal(model->ids[model->count] != 0, fits);
    model->count += fits;
    return fits;
}

static void release(struct swi_stack_table *table, struct model *model, size_t which)
{
    swi_stack_table_release(table, model->ids[which]);
    model->ids[which] = model->ids[--model->count];
    model->stacks[which] = model->stacks[model->count];
}

TEST(the_table_is_its_model)
{
    struct swi_stack_table table;
    struct model model = {0};
    size_t refused = 0;
    assert_int_equal(swi_stack_table_init(&table, SWI_TABLE_BYTES_MIN), 0);
    for (uint64_t seed = 1, step = 0; step < 6000; step++) {
        if (model.count == HELD_MAX || (model.count && test_random(&seed) % 5 < 2))
            release(&table, &model, test_random(&seed) % model.count);
        else
            refused += !insert(&table, &model, random_stack(&seed));
        check(&table, &model);
    }
    assert_true(refused > 100);
    while (model.count)
        release(&table, &model, 0);
    assert_int_equal(table.used, SWI_MARK_END);
    swi_stack_table_deinit(&table);
}

TEST(marks_are_always_there_and_modules_keep_frames_apart)
{
    struct swi_stack_table table;
    assert_int_equal(swi_stack_table_init(&table, SWI_TABLE_BYTES_MIN), 0);
    struct swi_raw_frame frames[] = {{.pc = 0x1000, .module = 1}, {.pc = SWI_MARK_TRUNCATED}};
    uint32_t first = swi_stack_table_insert(&table, frames, 2);
    frames[0].module = 2;
    uint32_t second = swi_stack_table_insert(&table, frames, 2);
    assert_int_not_equal(first, second);
    swi_stack_table_release(&table, first);
    swi_stack_table_release(&table, second);
    assert_int_equal(swi_stack_table_insert(&table, &frames[1], 1), SWI_MARK_TRUNCATED);
    assert_int_equal(table.used, SWI_MARK_END);
    swi_stack_table_deinit(&table);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_table_is_its_model),
        cmocka_unit_test(marks_are_always_there_and_modules_keep_frames_apart),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
