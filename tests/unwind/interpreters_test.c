/* Holds the built-in interpreter to libunwind's answers, and the instruction decoder to the tables,
 * at many thousands of addresses in real libraries. */
#include "tests/unit.h"

#include "symbolize/modules.h"
#include "unwind/sites.h"

#include <dlfcn.h>
#include <inttypes.h>

enum { SAMPLES = 6000 };

static size_t read_directly(void *context, uint64_t address, void *buffer, size_t size)
{
    (void)context;
    memcpy(buffer, (const void *)address, size);
    return size;
}

/* Tables are read ahead, perhaps past their mapping; instructions only within it. */
static const struct swi_memory code_memory = {read_directly, NULL};

static struct swi_code_region region_of(const char *library, const char *symbol)
{
    void *handle = dlopen(library, RTLD_LAZY);
    if (!handle) {
        print_message("%s is not installed\n", library);
        skip();
    }
    struct swi_modules *modules;
    struct swi_code_region region;
    assert_int_equal(swi_modules_create(0, &modules, NULL), 0);
    assert_int_equal(swi_modules_scan(modules), 0);
    const struct swi_code_view *view = swi_modules_view(modules);
    assert_true(view->find(view->context, (uint64_t)dlsym(handle, symbol), &region));
    swi_modules_destroy(modules);
    return region;
}

static bool random_pc(const struct swi_code_region *region, uint64_t *seed, uint64_t *pc,
                      struct swi_fde *fde)
{
    *pc = (region->start + test_random(seed) % (region->end - region->start)) & ~UINT64_C(3);
    return swi_ehframe_find(&swi_own_memory, region, NULL, *pc, fde);
}

/* The two may name one slot from the CFA or from the CFA's register. */
static struct swi_place normal(const struct swi_rule *rule, unsigned reg)
{
    struct swi_place place = rule->saved[reg];
    struct swi_place cfa = rule->cfa.place;
    if (place.kind == SWI_PLACE_SAME)
        return swi_place(SWI_PLACE_VALUE, reg, 0);
    if (place.kind < SWI_PLACE_VALUE)
        return (struct swi_place){.kind = SWI_PLACE_UNKNOWN};
    if (place.base == SWI_BASE_CFA && cfa.kind == SWI_PLACE_VALUE)
        return swi_place(place.kind, cfa.base, (int64_t)place.offset + cfa.offset);
    return place;
}

static bool same_place(struct swi_place a, struct swi_place b)
{
    return swi_place_is(a, b.kind, b.base) && a.offset == b.offset;
}

static bool same_rule(const struct swi_rule *a, const struct swi_rule *b, uint64_t registers)
{
    for (unsigned reg = 0; reg < SWI_REG_COUNT; reg++)
        if ((registers >> reg & 1) && !same_place(normal(a, reg), normal(b, reg)))
            return false;
    return same_place(a->cfa.place, b->cfa.place) && a->cfa.addend == b->cfa.addend &&
           a->cfa.scale == b->cfa.scale;
}

static void compare_interpreters(const char *library, const char *symbol)
{
    struct swi_error error;
    if (swi_libunwind_load(&error) < 0) {
        print_message("%s\n", error.text);
        skip();
    }
    struct swi_code_region region = region_of(library, symbol);
    uint64_t registers = swi_convention.preserved | UINT64_C(1) << SWI_REG_PC;
    uint64_t seed = 1;
    int covered = 0;
    int answered = 0;
    int frameless = 0; /* for which libunwind's answer is not taken */
    int compared = 0;
    for (int i = 0; i < SAMPLES; i++) {
        uint64_t pc;
        struct swi_fde fde;
        struct swi_rule ours;
        struct swi_rule theirs;
        if (!random_pc(&region, &seed, &pc, &fde))
            continue;
        bool has_ours = swi_cfi_rule(&swi_own_memory, &fde, pc, &ours);
        covered++;
        answered += has_ours;
        frameless +=
            has_ours && same_place(ours.cfa.place, swi_place(SWI_PLACE_VALUE, SWI_REG_SP, 0));
        if (!swi_libunwind_rule(&swi_own_memory, &fde, pc, &theirs))
            continue;
        /* Where the table moves sp apart from the CFA, libunwind tells only the result. */
        if (has_ours && ours.saved[SWI_REG_SP].kind != SWI_PLACE_SAME)
            continue;
        if (!has_ours || !same_rule(&ours, &theirs, registers))
            fail_msg("%s: they differ at code + %#" PRIx64, library, pc - region.start);
        compared++;
    }
    print_message("%s: %d covered, %d answered, %d equal\n", library, covered, answered, compared);
    assert_true(covered > SAMPLES / 3); /* on aarch64 the code segment holds the constants too */
    assert_true(answered >= covered - covered / 1000);
    assert_true(compared > (covered - frameless) * 9 / 10);
}

TEST(interpreters_agree_on_libc)
{
    compare_interpreters("libc.so.6", "gnu_get_libc_version");
}

TEST(interpreters_agree_on_libstdcxx)
{
    compare_interpreters("libstdc++.so.6", "_ZSt9terminatev");
}

TEST(interpreters_agree_on_openssl_assembly)
{
    compare_interpreters("libcrypto.so.3", "OpenSSL_version");
}

static bool find_the_region(void *context, uint64_t pc, struct swi_code_region *region)
{
    *region = *(const struct swi_code_region *)context;
    return pc >= region->start && pc < region->end;
}

TEST(cached_ranges_say_what_the_table_says)
{
    struct swi_code_region region = region_of("libcrypto.so.3", "OpenSSL_version");
    const struct swi_code_view view = {find_the_region, &region, swi_own_memory};
    struct swi_unwinder *unwinder;
    assert_int_equal(swi_unwinder_create(SWI_INTERPRETER_BUILTIN, &unwinder), 0);
    unwinder->view = &view;
    swi_blocks_init(&unwinder->code, view.memory);
    uint64_t seed = 4;
    for (int i = 0; i < 2 * SAMPLES; i++) {
        uint64_t pc;
        struct swi_fde fde;
        struct swi_site site;
        struct swi_rule rule;
        if (!random_pc(&region, &seed, &pc, &fde) ||
            !swi_site_find(unwinder, pc, SWI_ROLE_INSTRUCTION, &site) || site.kind > SWI_SITE_FP ||
            !swi_cfi_rule(&swi_own_memory, &fde, pc, &rule))
            continue;
        unsigned base = site.kind == SWI_SITE_SP ? SWI_REG_SP : SWI_REG_FP;
        assert_true(same_place(rule.cfa.place, swi_place(SWI_PLACE_VALUE, base, site.cfa_offset)));
        assert_int_equal(site.return_offset, rule.saved[SWI_REG_PC].offset);
        assert_int_equal(site.fp_offset, rule.saved[SWI_REG_FP].offset);
    }
    assert_true(swi_unwinder_counters(unwinder).cache_hits > SAMPLES / 6);
    swi_unwinder_destroy(unwinder);
}

/* Code without a table is unwound by its epilogues. Here the table is there to judge them. */
TEST(epilogues_agree_with_tables)
{
    static struct swi_explorer explorer;
    struct swi_code_region region = region_of("libc.so.6", "gnu_get_libc_version");
    uint64_t seed = 2;
    int compared = 0;
    int wrong = 0;
    for (int i = 0; i < SAMPLES / 2; i++) {
        uint64_t goal;
        struct swi_fde fde;
        struct swi_instruction instruction;
        if (!random_pc(&region, &seed, &goal, &fde) || fde.cie.signal_frame)
            continue;
        uint64_t pc = fde.code.start;
        for (instruction.flow = SWI_FLOW_NEXT;
             pc < fde.code.end && (pc < goal || instruction.flow != SWI_FLOW_CALL);
             pc += instruction.size)
            assert_true(swi_decode_at(&code_memory, pc, &instruction));
        assert_true(pc <= fde.code.end); /* the sizes add up */
        struct swi_rule table;
        struct swi_rule read;
        if (instruction.flow != SWI_FLOW_CALL ||
            !swi_cfi_rule(&swi_own_memory, &fde, pc - 1, &table) ||
            !swi_rule_from_epilogue(&explorer, &code_memory, pc, true, &read) ||
            table.cfa.place.base != read.cfa.place.base)
            continue;
        compared++;
        wrong += !same_rule(&table, &read, UINT64_C(1) << SWI_REG_PC);
    }
    print_message("%d return addresses, %d wrong\n", compared, wrong);
    assert_true(compared > SAMPLES / 12);
    /* A call that never returns may be followed by a stray part of another function. */
    assert_true(wrong * 100 < compared);
}

TEST(a_full_list_of_ranges_keeps_half)
{
    static struct swi_cache cache;
    swi_cache_init(&cache);
    for (uint32_t i = SWI_CACHE_RANGES + 1; i > 0; i--)
        swi_cache_insert_range(&cache,
                               &(struct swi_site_range){{.pc = i << 4, .module = i}, (i << 4) + 8});
    size_t kept = 0;
    for (uint32_t i = 1; i <= SWI_CACHE_RANGES + 1; i++) {
        const struct swi_site *site = swi_cache_find_range(&cache, (i << 4) + 7);
        assert_true(!site || site->module == i);
        assert_null(swi_cache_find_range(&cache, (i << 4) + 8));
        kept += site != NULL;
    }
    assert_int_equal(kept, SWI_CACHE_RANGES / 2 + 1);
}

TEST(the_index_finds_what_the_search_table_finds)
{
    struct swi_code_region region = region_of("libc.so.6", "gnu_get_libc_version");
    struct swi_code_region bare = {.eh_frame_size = SWI_EHFRAME_MAX_BYTES};
    struct swi_cursor header = swi_cursor((const void *)region.eh_frame_hdr, 16);
    uint8_t encoding = (uint8_t)(swi_take_u32(&header) >> 8);
    bare.eh_frame = swi_ehframe_take_pointer(&header, encoding, region.eh_frame_hdr);
    struct swi_ehframe_index index = {0};
    uint64_t seed = 3;
    for (int i = 0; i < 1000; i++) {
        uint64_t pc;
        struct swi_fde expected;
        struct swi_fde found;
        bool covered = random_pc(&region, &seed, &pc, &expected);
        assert_int_equal(
            swi_ehframe_find(&swi_own_memory, &bare, i < 5 ? NULL : &index, pc, &found), covered);
        assert_true(!covered || found.address == expected.address);
    }
    swi_ehframe_index_deinit(&index);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(interpreters_agree_on_libc),
        cmocka_unit_test(interpreters_agree_on_libstdcxx),
        cmocka_unit_test(interpreters_agree_on_openssl_assembly),
        cmocka_unit_test(cached_ranges_say_what_the_table_says),
        cmocka_unit_test(epilogues_agree_with_tables),
        cmocka_unit_test(a_full_list_of_ranges_keeps_half),
        cmocka_unit_test(the_index_finds_what_the_search_table_finds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
