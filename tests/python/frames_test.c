/* Splicing, the table of names, and folding, on made-up stacks. */
#include "fault/text/log_text.h"
#include "table/script_frames.h"
#include "tests/fault/records.h"
#include "unwind/python/python.h"
#include "unwind/vm/splice.h"

enum { VM = 0x1000, OTHER = 0x9000, DEPTH = 16, GAP = SWI_MARK_GAP };

/* Each native frame has 100 bytes of locals, from 100 on. Returns a letter for each frame. */
static const char *spliced(const uint64_t pcs[4], uint64_t inner_anchor, uint64_t outer_anchor)
{
    static struct swi_script_stack script;
    static char letters[DEPTH + 2];
    const struct swi_vm vm = {&swi_python_language, VM, VM + 1, .fills_module = true};
    struct swi_raw_frame native[4];
    struct swi_raw_frame mixed[DEPTH + 1];
    uint64_t sps[4];
    struct swi_script_names names = {0};
    for (size_t i = 0; i < SWI_COUNT_OF(native); i++) {
        native[i] = (struct swi_raw_frame){.pc = pcs[i]};
        sps[i] = swi_pc_is_mark(pcs[i]) ? 0 : 100 * (i + 1);
    }
    script.count = 2;
    script.frames[0].anchor = inner_anchor;
    script.frames[1].anchor = outer_anchor;
    size_t count = swi_splice(&vm, (struct swi_native_stack){native, sps, 4}, &script, &names,
                              (struct swi_frame_buffer){mixed, DEPTH, NULL});
    memset(letters, 0, sizeof letters);
    for (size_t i = 0; i < count; i++)
        letters[i] = (char)(mixed[i].flags & SWI_FRAME_SCRIPT ? 'P'
                            : mixed[i].flags & SWI_FRAME_VM   ? 'v'
                            : swi_pc_is_mark(mixed[i].pc)     ? '?'
                                                              : 'n');
    swi_script_names_deinit(&names);
    return letters;
}

TEST(frames_stand_on_the_native_frame_that_runs_them)
{
    assert_string_equal(spliced((uint64_t[]){VM, OTHER, VM, OTHER}, 150, 350), "PvnPvn");
    assert_string_equal(spliced((uint64_t[]){VM, OTHER, VM, OTHER}, 350, 350), "vnPPvn");
}

TEST(an_anchor_outside_the_interpreter_gives_no_frames)
{
    assert_string_equal(spliced((uint64_t[]){VM, OTHER, VM, OTHER}, 250, 350), "");
    assert_string_equal(spliced((uint64_t[]){VM, OTHER, VM, OTHER}, 50, 350), "");
}

TEST(frames_in_a_gap_or_past_a_cut_have_unknown_neighbours)
{
    assert_string_equal(spliced((uint64_t[]){OTHER, OTHER, GAP, OTHER}, 350, 350), "nn?PP?n");
    assert_string_equal(spliced((uint64_t[]){OTHER, OTHER, OTHER, SWI_MARK_TRUNCATED}, 900, 900),
                        "nnn?PP?");
}

/* Far more names than the copy's memo holds. */
static void make_up_stack(struct swi_script_stack *stack, uint64_t seed, uint32_t name_bytes)
{
    enum { NAMES = 100 };
    for (size_t i = 0; i < (size_t)NAMES * name_bytes; i++)
        stack->text[i] = (char)(i % name_bytes ? 'a' + test_random(&seed) % 26 : 0);
    stack->count = SWI_SCRIPT_DEPTH_MAX;
    for (uint32_t i = 0; i < stack->count; i++)
        stack->frames[i] =
            (struct swi_script_frame){i, (uint32_t)(test_random(&seed) % NAMES) * name_bytes + 1,
                                      i % 3 * (name_bytes + 1), i};
}

TEST(a_copy_of_a_stack_has_the_same_names_or_is_refused)
{
    static struct swi_script_stack from;
    static struct swi_script_stack to;
    for (uint64_t seed = 1; seed <= 20; seed++) {
        make_up_stack(&from, seed, 20);
        assert_true(swi_script_stack_copy(&to, &from));
        assert_int_equal(to.count, from.count);
        for (size_t i = 0; i < to.count; i++) {
            assert_string_equal(to.text + to.frames[i].function,
                                from.text + from.frames[i].function);
            assert_string_equal(to.text + to.frames[i].file, from.text + from.frames[i].file);
            assert_int_equal(to.frames[i].line, i);
        }
    }
    make_up_stack(&from, 1, 1000);
    assert_false(swi_script_stack_copy(&to, &from));
}

TEST(names_are_bounded_and_a_sweep_makes_room)
{
    struct swi_script_names names = {0};
    struct swi_script_names kept = {0};
    char name[256];
    uint32_t first = swi_script_names_add(&names, "first");
    for (int i = 0; swi_script_names_add(&names, swi_format(name, sizeof name, "%200d", i)); i++)
        assert_true(names.text.count <= SWI_SCRIPT_NAMES_BYTES);
    assert_true(swi_script_names_need_sweep(&names));
    swi_script_names_keep(&kept, &names, first);
    swi_script_names_replace(&names, &kept);
    assert_string_equal(swi_script_names_get(&names, first), "first");
    assert_string_equal(swi_script_names_get(&names, swi_script_names_add(&names, name)), name);
    swi_script_names_deinit(&names);
}

/* The verdict itself is added as a string before the log is written. */
TEST(a_folded_log_is_right_after_the_profiles_strings_have_moved)
{
    const struct swi_script_place place = {SWI_PYTHON_MODULE, "fetch", "/srv/app.py", 7};
    record->tid = PID;
    struct swi_thread_state *waiter = thread(PID, "main", "main;eval_loop", "read", 100);
    profile->frames.at[profile->stacks.at[waiter->stack].frame].flags |= SWI_FRAME_VM;
    waiter->stack = swi_profile_add_stack(profile, waiter->stack,
                                          swi_profile_add_script_frame(profile, PID, &place));
    const struct swi_analysis *analysis = analysed();
    char filler[1024];
    for (int i = 0; i < 4096; i++)
        string(swi_format(filler, sizeof filler, "%1000d", i));
    struct swi_bytes text = {0};
    assert_int_equal(swi_write_log(&text, analysis, 1 << 20), 0);
    assert_non_null(swi_vec_push(&text));
    assert_non_null(strstr(text.at, "at fetch (/srv/app.py:7)"));
    assert_null(strstr(text.at, "eval_loop"));
    swi_vec_deinit(&text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(frames_stand_on_the_native_frame_that_runs_them),
        cmocka_unit_test(an_anchor_outside_the_interpreter_gives_no_frames),
        cmocka_unit_test(frames_in_a_gap_or_past_a_cut_have_unknown_neighbours),
        cmocka_unit_test(a_copy_of_a_stack_has_the_same_names_or_is_refused),
        cmocka_unit_test(names_are_bounded_and_a_sweep_makes_room),
        CASE(a_folded_log_is_right_after_the_profiles_strings_have_moved),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
