/* The walk on stacks that are arrays of numbers, over a small image of code and tables. */
#include "tests/unit.h"

#include "base/cursor.h"
#include "unwind/unwind.h"

#include <linux/perf_event.h>

enum { CODE = 0x400000, TABLE = CODE + 0x800, IMAGE_BYTES = 0x1000, STACK = 0x7000000, SLOT = 64 };

/* A function's address is also that of its first instruction. */
enum {
    ROOT = CODE + SLOT,
    PLAIN = ROOT + SLOT,     /* a frame of two words, without a frame pointer */
    FRAMED = PLAIN + SLOT,   /* keeps a frame pointer, and has two words of locals */
    DYNAMIC = FRAMED + SLOT, /* the same, with an alloca */
    DIRECT = DYNAMIC + SLOT, /* like PLAIN, but calls FRAMED by name */
    JIT = DIRECT + SLOT,     /* has no table, and leaves by an indirect jump */
    RESTORER = JIT + SLOT,
    CLONE = RESTORER + SLOT,
    RED_ZONE = CLONE + SLOT,   /* keeps the sp of its entry just below sp */
    VECTORS = RED_ZONE + SLOT, /* has a vector above its return address, as SVE code has */
    CALL = 16,                 /* in each function, the return address of its call */
};

static uint8_t image[IMAGE_BYTES];
static size_t table_size;
static struct swi_unwinder *unwinder;
static struct swi_raw_frame frames[17];
static uint64_t sps[17];
static const struct swi_frame_buffer buffer = {frames, 16, sps};
static size_t finds;

static size_t read_image(void *context, uint64_t address, void *bytes, size_t size)
{
    (void)context;
    if (address - CODE >= IMAGE_BYTES)
        return 0;
    size = SWI_MIN(size, IMAGE_BYTES - (address - CODE));
    memcpy(bytes, image + (address - CODE), size);
    return size;
}

static bool find(void *context, uint64_t pc, struct swi_code_region *region)
{
    (void)context;
    finds++;
    *region = (struct swi_code_region){CODE, TABLE, 0, TABLE, table_size, 7, 0, 0};
    return pc >= CODE && pc < TABLE;
}

static const struct swi_code_view view = {find, NULL, {read_image, NULL}};

#define BYTES(text) text, sizeof(text) - 1

static void append(const void *bytes, size_t size)
{
    memcpy(image + (TABLE - CODE) + table_size, bytes, size);
    table_size += size;
}

static void add_function(uint64_t start, const char *prologue, size_t prologue_size,
                         const char *program, size_t program_size)
{
    uint8_t *code = image + (start - CODE);
    memset(code, 0x90, CALL);
    memcpy(code, prologue, prologue_size);
    memcpy(code + CALL - 2, BYTES("\xff\xd0\xff\xe1")); /* call *%rax; jmp *%rcx */
    uint32_t head[] = {(uint32_t)(20 + program_size), (uint32_t)table_size + 4};
    uint64_t range[] = {start, SLOT};
    if (!program)
        return;
    append(head, sizeof head);
    append(range, sizeof range);
    append(program, program_size);
}

#define PUSH_FRAME "\x55\x48\x89\xe5\x48\x83\xec\x10" /* push %rbp; mov %rsp,%rbp; sub $16,%rsp */
#define FRAME_PROGRAM "\x41\x0e\x10\x86\x02\x43\x0d\x06"

static int set_up(void **state)
{
    (void)state;
    memset(image, 0, sizeof image);
    memset(image, 0xcc, TABLE - CODE);
    table_size = 0;
    append(BYTES("\x0e\0\0\0\0\0\0\0\x01\0\x01\x78\x10\x0c\x07\x08\x90\x01"));
    add_function(ROOT, BYTES(""), BYTES("\x07\x10"));
    add_function(PLAIN, BYTES("\x50"), BYTES("\x41\x0e\x10"));
    add_function(FRAMED, BYTES(PUSH_FRAME), BYTES(FRAME_PROGRAM));
    add_function(DYNAMIC, BYTES(PUSH_FRAME "\x48\x29\xc4"), BYTES(FRAME_PROGRAM));
    add_function(DIRECT, BYTES("\x50"), BYTES("\x41\x0e\x10"));
    add_function(JIT, BYTES(PUSH_FRAME), NULL, 0);
    add_function(RED_ZONE, BYTES(""), BYTES("\x0f\x05\x77\x78\x06\x23\x08"));
    /* The CFA is sp + 8 VG + 16 and the return address at sp + 8. Then sp falls by another vector,
     * and the table does not restate the slot. The first is as gcc writes it, the last as clang. */
    add_function(VECTORS, BYTES(""),
                 BYTES("\x41\x0f\x0a\x77\0\x92\x2e\0\x38\x1e\x23\x10\x22\x10\x10\x02\x77\x08"
                       "\x41\x0f\x09\x77\x10\x11\x10\x92\x2e\0\x1e\x22"));
    int32_t distance = FRAMED - (DIRECT + CALL);
    image[DIRECT + CALL - 5 - CODE] = 0xe8;
    memcpy(image + (DIRECT + CALL - 4 - CODE), &distance, sizeof distance);
    memcpy(image + (RESTORER - CODE), BYTES("\x48\xc7\xc0\x0f\0\0\0\x0f\x05"));
    memcpy(image + (CLONE - CODE), BYTES("\xb8\x38\0\0\0\x0f\x05\xc3"));
    return swi_unwinder_create(SWI_INTERPRETER_BUILTIN, &unwinder);
}

static int tear_down(void **state)
{
    (void)state;
    swi_unwinder_destroy(unwinder);
    return 0;
}

#define WORDS(...) (const uint64_t[]){__VA_ARGS__}, SWI_COUNT_OF(((const uint64_t[]){__VA_ARGS__}))
#define AT(word) (STACK + 8 * (word))

/* An fp of 0 is not given. */
static struct swi_snapshot snap(uint64_t pc, uint64_t fp, const uint64_t *words, size_t count)
{
    struct swi_snapshot snapshot = {.stack = words, .stack_start = STACK, .stack_size = 8 * count};
    swi_regs_set(&snapshot.regs, SWI_REG_SP, STACK);
    swi_regs_set(&snapshot.regs, SWI_REG_PC, pc);
    if (fp)
        swi_regs_set(&snapshot.regs, SWI_REG_FP, fp);
    return snapshot;
}

/* Cold and then warm, since the two take different ways. */
static void expect(struct swi_snapshot snapshot, enum swi_unwind_stop stop, const uint64_t *pcs,
                   size_t count)
{
    for (int pass = 0; pass < 2; pass++) {
        struct swi_unwind_result result = swi_unwind(unwinder, &view, &snapshot, buffer);
        assert_int_equal(result.stop, stop);
        bool is_cut = count && stop != SWI_UNWIND_ROOT;
        assert_int_equal(result.count, count + is_cut);
        if (is_cut)
            assert_int_equal(frames[count].pc, SWI_MARK_TRUNCATED);
        for (size_t i = 0; i < count; i++)
            assert_int_equal(frames[i].pc, pcs[i]);
    }
}

TEST(a_warm_walk_asks_the_view_nothing)
{
    struct swi_snapshot snapshot = snap(PLAIN, 0, WORDS(PLAIN + CALL, 0, ROOT + CALL));
    expect(snapshot, SWI_UNWIND_ROOT, WORDS(PLAIN, PLAIN + CALL, ROOT + CALL));
    assert_int_equal(frames[0].flags, 0);
    assert_int_equal(frames[1].flags, SWI_FRAME_RETURN);
    assert_int_equal(frames[1].module, 7);
    assert_memory_equal(sps, ((uint64_t[]){AT(0), AT(1), AT(3)}), 3 * sizeof *sps);
    finds = 0;
    assert_int_equal(swi_unwind(unwinder, &view, &snapshot, buffer).last_sp, AT(3));
    assert_int_equal(finds, 0);
    assert_int_equal(swi_unwinder_counters(unwinder).cache_misses, 3);
    swi_unwinder_flush(unwinder);
    swi_unwind(unwinder, &view, &snapshot, buffer);
    assert_int_equal(swi_unwinder_counters(unwinder).cache_misses, 6);
}

TEST(one_miss_serves_the_body_of_a_function)
{
    expect(snap(PLAIN + 3, 0, WORDS(0, PLAIN + CALL, 0, ROOT + CALL)), SWI_UNWIND_ROOT,
           WORDS(PLAIN + 3, PLAIN + CALL, ROOT + CALL));
    expect(snap(PLAIN + 40, 0, WORDS(0, ROOT + CALL)), SWI_UNWIND_ROOT,
           WORDS(PLAIN + 40, ROOT + CALL));
    assert_int_equal(swi_unwinder_counters(unwinder).cache_misses, 2);
    /* Not its prologue, and not an address in it that follows no call. */
    expect(snap(PLAIN, 0, WORDS(ROOT + CALL)), SWI_UNWIND_ROOT, WORDS(PLAIN, ROOT + CALL));
    expect(snap(PLAIN, 0, WORDS(PLAIN + 8, 0, ROOT + CALL)), SWI_UNWIND_BAD_FRAME, WORDS(PLAIN));
}

TEST(a_deep_stack_is_cut)
{
    struct swi_snapshot snapshot = snap(PLAIN, 0, WORDS(PLAIN + CALL, 0, ROOT + CALL));
    for (size_t capacity = 0; capacity <= 3; capacity++) {
        struct swi_unwind_result result = swi_unwind(
            unwinder, &view, &snapshot, (struct swi_frame_buffer){frames, capacity, NULL});
        assert_int_equal(result.count, capacity + (capacity == 1 || capacity == 2));
        assert_int_equal(result.stop, capacity < 3 ? SWI_UNWIND_TOO_DEEP : SWI_UNWIND_ROOT);
    }
}

TEST(bad_frames_are_not_shown)
{
    expect(snap(0x1234, 0, WORDS(ROOT + CALL)), SWI_UNWIND_BAD_FRAME, NULL, 0);
    expect(snap(PLAIN, 0, WORDS(TABLE + 8)), SWI_UNWIND_BAD_FRAME, WORDS(PLAIN));
    expect(snap(PLAIN, 0, WORDS(0)), SWI_UNWIND_BAD_FRAME, WORDS(PLAIN));
    expect(snap(PLAIN, 0, WORDS(FRAMED + 8)), SWI_UNWIND_BAD_FRAME, WORDS(PLAIN));
    expect(snap(FRAMED + 8, AT(0), WORDS(AT(0), FRAMED + CALL)), SWI_UNWIND_BAD_FRAME,
           WORDS(FRAMED + 8, FRAMED + CALL));
    expect(snap(PLAIN, 0, WORDS(PLAIN + CALL, 0)), SWI_UNWIND_COPY_ENDED,
           WORDS(PLAIN, PLAIN + CALL));
}

TEST(a_null_call_names_its_caller)
{
    struct swi_snapshot snapshot = snap(0, 0, WORDS(PLAIN + CALL, 0, ROOT + CALL));
    snapshot.live_stack = &view.memory;
    expect(snapshot, SWI_UNWIND_ROOT, WORDS(0, PLAIN + CALL, ROOT + CALL));
    assert_int_equal(frames[0].module, 0);
}

TEST(a_signal_frame_restores_an_instruction)
{
    enum { RSP = 1 + 5 + 15, RIP };
    uint64_t words[32] = {RESTORER, [RSP] = AT(31), [RIP] = PLAIN, [31] = ROOT + CALL};
    expect(snap(PLAIN, 0, words, 32), SWI_UNWIND_ROOT, WORDS(PLAIN, RESTORER, PLAIN, ROOT + CALL));
    assert_int_equal(frames[1].flags | frames[2].flags, 0);
    words[RSP] = STACK + (1 << 20); /* another stack, which no larger copy would hold */
    expect(snap(PLAIN, 0, words, 32), SWI_UNWIND_NO_RULE, WORDS(PLAIN, RESTORER, PLAIN));
}

TEST(after_clone_the_child_is_a_root)
{
    struct swi_snapshot snapshot = snap(CLONE + 7, 0, WORDS(ROOT + CALL));
    swi_regs_set(&snapshot.regs, 0, 0);
    expect(snapshot, SWI_UNWIND_ROOT, WORDS(CLONE + 7));
    swi_regs_set(&snapshot.regs, 0, 4242);
    expect(snapshot, SWI_UNWIND_ROOT, WORDS(CLONE + 7, ROOT + CALL));
}

TEST(the_prologue_steps_over_dead_frames)
{
    expect(snap(FRAMED + 8, 0, WORDS(0, ROOT + CALL, 0, PLAIN + CALL, 0, ROOT + CALL)),
           SWI_UNWIND_ROOT, WORDS(FRAMED + 8, PLAIN + CALL, ROOT + CALL));
    assert_int_equal(swi_unwinder_counters(unwinder).frames_by_recovery, 2);
}

#define OUTER PLAIN + CALL, 0, ROOT + CALL

TEST(a_guess_needs_a_call_that_leads_here_and_a_root)
{
    expect(snap(DYNAMIC + 12, 0, WORDS(0, 0, 0, DIRECT + CALL, 0, OUTER)), SWI_UNWIND_ROOT,
           WORDS(DYNAMIC + 12, PLAIN + CALL, ROOT + CALL));
    expect(snap(DYNAMIC + 12, 0, WORDS(0, 0, 0, PLAIN + CALL, 0, 5)), SWI_UNWIND_COPY_ENDED,
           WORDS(DYNAMIC + 12));
}

TEST(where_candidates_differ_the_caller_is_unknown)
{
    /* FRAMED may be the caller, or a dead frame inside the alloca. */
    expect(snap(DYNAMIC + 12, 0, WORDS(0, 0, AT(6), FRAMED + CALL, 0, 0, 0, OUTER)),
           SWI_UNWIND_ROOT, WORDS(DYNAMIC + 12, SWI_MARK_GAP, PLAIN + CALL, ROOT + CALL));
}

TEST(a_dead_frame_of_the_same_call_makes_no_gap)
{
    expect(snap(DYNAMIC + 12, 0,
                WORDS(0, 0, AT(8), DYNAMIC + CALL, AT(8), DYNAMIC + CALL, 0, 0, 0, ROOT + CALL)),
           SWI_UNWIND_ROOT, WORDS(DYNAMIC + 12, DYNAMIC + CALL, ROOT + CALL));
}

TEST(a_candidate_that_ends_in_unknown_code_is_not_disproved)
{
    expect(snap(DYNAMIC + 12, 0, WORDS(0, 0, 0, JIT + CALL, 0, 0, OUTER)), SWI_UNWIND_ROOT,
           WORDS(DYNAMIC + 12, SWI_MARK_GAP, PLAIN + CALL, ROOT + CALL));
}

TEST(a_cfa_in_the_red_zone_is_read_or_found)
{
    const uint64_t words[] = {AT(2), 1, AT(2), PLAIN + CALL, 0, ROOT + CALL};
    struct swi_snapshot snapshot = snap(RED_ZONE, 0, words, SWI_COUNT_OF(words));
    snapshot.stack_start -= 8;
    expect(snapshot, SWI_UNWIND_ROOT, WORDS(RED_ZONE, PLAIN + CALL, ROOT + CALL));
    assert_int_equal(swi_unwinder_counters(unwinder).frames_by_recovery, 0);
    expect(snap(RED_ZONE, 0, words + 1, SWI_COUNT_OF(words) - 1), SWI_UNWIND_ROOT,
           WORDS(RED_ZONE, PLAIN + CALL, ROOT + CALL));
}

TEST(the_vector_size_is_found)
{
    for (size_t vg = 2; vg <= 32; vg *= 2) {
        uint64_t words[68] = {0};
        words[vg + 1] = PLAIN + CALL;
        words[2 * vg + 3] = ROOT + CALL;
        expect(snap(VECTORS + 4, 0, words, SWI_COUNT_OF(words)), SWI_UNWIND_ROOT,
               WORDS(VECTORS + 4, PLAIN + CALL, ROOT + CALL));
        expect(snap(VECTORS + 4, 0, words, 2 * vg + 3), SWI_UNWIND_COPY_ENDED, WORDS(VECTORS + 4));
    }
}

TEST(vector_sizes_must_agree_on_the_frames)
{
    uint64_t words[68] = {[1] = FRAMED + CALL, [41] = ROOT + CALL};
    expect(snap(VECTORS + 1, AT(40), words, SWI_COUNT_OF(words)), SWI_UNWIND_ROOT,
           WORDS(VECTORS + 1, FRAMED + CALL, ROOT + CALL));
    words[3] = FRAMED + CALL;
    words[5] = DYNAMIC + CALL;
    expect(snap(VECTORS + 4, AT(40), words, SWI_COUNT_OF(words)), SWI_UNWIND_ROOT,
           WORDS(VECTORS + 4, SWI_MARK_GAP, ROOT + CALL));
}

TEST(frame_pointers_lead_through_jit_code)
{
    expect(snap(JIT + 8, AT(1), WORDS(1, AT(3), JIT + CALL, 0, PLAIN + CALL, 0, ROOT + CALL)),
           SWI_UNWIND_ROOT, WORDS(JIT + 8, JIT + CALL, PLAIN + CALL, ROOT + CALL));
    assert_int_equal(swi_unwinder_counters(unwinder).frames_by_callchain, 4);
    expect(snap(JIT + 8, AT(1), WORDS(1, 0, JIT + CALL, 0)), SWI_UNWIND_NO_RULE,
           WORDS(JIT + 8, JIT + CALL));
}

TEST(frame_pointers_skip_no_frame)
{
    /* The JIT code has not set the frame pointer, which is still on FRAMED's record. */
    expect(snap(JIT + 8, AT(4), WORDS(1, FRAMED + CALL, 0, 0, 0, ROOT + CALL)), SWI_UNWIND_NO_RULE,
           WORDS(JIT + 8));
    expect(snap(JIT, AT(3), WORDS(FRAMED + CALL, 0, 0, 0, ROOT + CALL)), SWI_UNWIND_ROOT,
           WORDS(JIT, FRAMED + CALL, ROOT + CALL));
}

static enum swi_cut cut_of(struct swi_snapshot snapshot)
{
    expect(snapshot, SWI_UNWIND_NO_RULE, &snapshot.regs.value[SWI_REG_PC], 1);
    return swi_cut_of(frames[1].flags);
}

TEST(a_cut_tells_a_missing_table_from_a_missing_register)
{
    enum { BY_RBX = VECTORS + SLOT, RBX = 3 };
    const uint64_t words[] = {1, ROOT + CALL};
    add_function(BY_RBX, BYTES(""), BYTES("\x0d\x03")); /* the CFA is rbx + 8 */
    assert_int_equal(cut_of(snap(JIT + 8, 0, words, 1)), SWI_CUT_NO_TABLE);

    struct swi_snapshot snapshot = snap(BY_RBX, 0, words, 2);
    assert_int_equal(cut_of(snapshot), SWI_CUT_NO_REGISTER);
    swi_regs_set(&snapshot.regs, RBX, AT(1));
    expect(snapshot, SWI_UNWIND_ROOT, WORDS(BY_RBX, ROOT + CALL));
}

static void expect_with_chain(const uint64_t *chain, size_t length, enum swi_unwind_stop stop,
                              const uint64_t *pcs, size_t count)
{
    struct swi_snapshot snapshot = snap(FRAMED + 8, AT(0), WORDS(AT(9), FRAMED + CALL));
    snapshot.callchain = chain;
    snapshot.callchain_count = length;
    expect(snapshot, stop, pcs, count);
}

#define JOINED FRAMED + 8, FRAMED + CALL
#define USER (uint64_t) PERF_CONTEXT_USER

TEST(the_callchain_carries_on_while_it_validates)
{
    expect_with_chain(WORDS((uint64_t)PERF_CONTEXT_KERNEL, ~UINT64_C(0xffffff), USER, JOINED,
                            DYNAMIC + CALL, ROOT + CALL),
                      SWI_UNWIND_ROOT, WORDS(JOINED, DYNAMIC + CALL, ROOT + CALL));
    /* PLAIN keeps no record, so the entry after it is not its caller's. */
    expect_with_chain(WORDS(USER, JOINED, PLAIN + CALL, ROOT + CALL), SWI_UNWIND_COPY_ENDED,
                      WORDS(JOINED, PLAIN + CALL));
    expect_with_chain(WORDS(USER, FRAMED + 8, DYNAMIC + CALL, ROOT + CALL), SWI_UNWIND_COPY_ENDED,
                      WORDS(JOINED));
    expect_with_chain(WORDS(USER, JOINED, FRAMED + 8), SWI_UNWIND_COPY_ENDED, WORDS(JOINED));
    expect_with_chain(WORDS(USER), SWI_UNWIND_COPY_ENDED, WORDS(JOINED));
}

TEST(damaged_tables_code_and_stacks_give_only_frames_in_code)
{
    static uint8_t intact[IMAGE_BYTES];
    memcpy(intact, image, sizeof image);
    uint64_t seed = 1;
    for (int round = 0; round < 4000; round++) {
        memcpy(image, intact, sizeof image);
        for (int i = 0; i < 4; i++) {
            image[TABLE - CODE + test_random(&seed) % table_size] = (uint8_t)test_random(&seed);
            image[test_random(&seed) % (CLONE - CODE)] = (uint8_t)test_random(&seed);
        }
        uint64_t words[40];
        for (size_t i = 0; i < SWI_COUNT_OF(words); i++) {
            uint64_t dice = test_random(&seed);
            uint64_t choices[] = {dice, AT(dice / 4 % 48), ROOT + CALL + dice / 4 % 6 * SLOT,
                                  RESTORER};
            words[i] = choices[dice % 4];
        }
        struct swi_snapshot snapshot =
            snap(ROOT + test_random(&seed) % (JIT + CALL - ROOT), round % 2 ? AT(2) : 0, words, 40);
        snapshot.callchain = words;
        snapshot.callchain_count = 8;
        swi_unwinder_flush(unwinder);
        struct swi_unwind_result result = swi_unwind(unwinder, &view, &snapshot, buffer);
        assert_in_range(result.count, 1, 17);
        for (size_t i = 0; i < result.count; i++)
            if (frames[i].module || frames[i].flags & SWI_FRAME_RETURN)
                assert_in_range(frames[i].pc, CODE, TABLE);
    }
}

#define WITH_IMAGE(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_IMAGE(a_warm_walk_asks_the_view_nothing),
        WITH_IMAGE(one_miss_serves_the_body_of_a_function),
        WITH_IMAGE(a_deep_stack_is_cut),
        WITH_IMAGE(bad_frames_are_not_shown),
        WITH_IMAGE(a_null_call_names_its_caller),
        WITH_IMAGE(a_signal_frame_restores_an_instruction),
        WITH_IMAGE(after_clone_the_child_is_a_root),
        WITH_IMAGE(the_prologue_steps_over_dead_frames),
        WITH_IMAGE(a_guess_needs_a_call_that_leads_here_and_a_root),
        WITH_IMAGE(where_candidates_differ_the_caller_is_unknown),
        WITH_IMAGE(a_dead_frame_of_the_same_call_makes_no_gap),
        WITH_IMAGE(a_candidate_that_ends_in_unknown_code_is_not_disproved),
        WITH_IMAGE(a_cfa_in_the_red_zone_is_read_or_found),
        WITH_IMAGE(the_vector_size_is_found),
        WITH_IMAGE(vector_sizes_must_agree_on_the_frames),
        WITH_IMAGE(frame_pointers_lead_through_jit_code),
        WITH_IMAGE(frame_pointers_skip_no_frame),
        WITH_IMAGE(a_cut_tells_a_missing_table_from_a_missing_register),
        WITH_IMAGE(the_callchain_carries_on_while_it_validates),
        WITH_IMAGE(damaged_tables_code_and_stacks_give_only_frames_in_code),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
