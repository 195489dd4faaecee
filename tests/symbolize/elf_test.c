/* ELF files read from buffers: of other machines, cut short, and damaged. */
#include "symbolize/debugdata.h"
#include "symbolize/lookup.h"
#include "tests/symbolize/support.h"

#include <stdlib.h>

enum { MAX_ADDRESSES = 1024 };

static uint64_t addresses[MAX_ADDRESSES];
static struct answer answers[MAX_ADDRESSES];

/* Names each byte at the start of the code. */
static int name_code(const uint8_t *bytes, size_t size)
{
    struct swi_cursor file = swi_cursor(bytes, size);
    struct swi_elf elf;
    struct swi_elf inner;
    struct swi_debugdata_cache cache = {0};
    char id[SWI_BUILD_ID_HEX_BYTES];
    for (size_t i = 0; i < MAX_ADDRESSES; i++)
        answers[i].name[0] = '\0';
    int result = swi_elf_init(&elf, swi_buffer_memory(&file));
    if (result < 0)
        return result;
    swi_elf_build_id(&elf, id);
    uint64_t start = swi_elf_code_region(&elf).start % (UINT64_MAX - MAX_ADDRESSES);
    for (size_t i = 0; i < MAX_ADDRESSES; i++)
        addresses[i] = start + i;
    struct swi_query query = {addresses, MAX_ADDRESSES, false, keep_answer, answers};
    result =
        swi_lookup(&elf, swi_debugdata_open(&cache, 1, &elf, &inner) ? &inner : NULL, &query, NULL);
    swi_debugdata_deinit(&cache);
    return result;
}

static void name_file(const char *path)
{
    size_t size;
    uint8_t *bytes = read_whole(path, &size);
    assert_int_equal(name_code(bytes, size), 0);
    free(bytes);
}

/* How many bytes have this name. The first must be where the function is said to start. */
static size_t bytes_named(const char *name)
{
    size_t count = 0;
    for (size_t i = 0; i < MAX_ADDRESSES; i++)
        if (strcmp(answers[i].name, name) == 0 && count++ == 0)
            assert_int_equal(answers[i].function, addresses[i]);
    return count;
}

TEST(files_of_other_machines)
{
    const char *paths[] = {FIXTURE("thumb.so"), FIXTURE("i386.so"), FIXTURE("aarch64.so")};
    for (size_t i = 0; i < SWI_COUNT_OF(paths); i++) {
        name_file(paths[i]);
        assert_string_equal(answers[0].name, "foreign_function");
        assert_true(bytes_named("foreign_function") > 4);
        for (size_t j = 0; j < MAX_ADDRESSES; j++)
            assert_int_not_equal(answers[j].name[0], '$');
    }
}

TEST(plt_stubs)
{
    const char *paths[] = {FIXTURE("aarch64.so"), FIXTURE("x86_64.so"), FIXTURE("x86_64-ibt.so")};
    for (size_t i = 0; i < SWI_COUNT_OF(paths); i++) {
        name_file(paths[i]);
        assert_int_equal(bytes_named("imported@plt"), 16);
    }
    name_file(FIXTURE("stripped.so"));
    assert_int_equal(bytes_named("getpid@plt"), 16);
    assert_int_equal(bytes_named("getppid@plt"), 16);
}

TEST(file_offsets_become_addresses)
{
    struct swi_elf elf;
    struct swi_elf_section text;
    uint64_t address = 0;
    assert_int_equal(swi_elf_open(&elf, FIXTURE("non-pie-lld"), NULL), 0);
    assert_true(swi_elf_find_section(&elf, SHT_PROGBITS, ".text", &text));
    uint64_t lead = text.offset % 4096;
    assert_true(swi_elf_offset_to_address(&elf, text.offset - lead, &address));
    assert_int_equal(address, text.address - lead);
    assert_false(swi_elf_offset_to_address(&elf, elf.size, &address));
    swi_elf_close(&elf);
}

TEST(a_cut_file_gives_right_names_or_none)
{
    static struct answer whole[MAX_ADDRESSES];
    size_t size;
    uint8_t *bytes = read_whole(FIXTURE("one.so"), &size);
    assert_int_equal(name_code(bytes, size), 0);
    memcpy(whole, answers, sizeof whole);
    assert_int_equal(name_code(bytes, sizeof(Elf64_Ehdr)), -ENOEXEC);
    for (size_t cut = 0; cut < size; cut += size / 200) {
        name_code(bytes, cut);
        for (size_t i = 0; i < MAX_ADDRESSES; i++)
            if (*answers[i].name)
                assert_string_equal(answers[i].name, whole[i].name);
    }
    /* Without section headers, the dynamic segment still leads to the symbols. */
    assert_int_equal(name_code(bytes, ((const Elf64_Ehdr *)bytes)->e_shoff), 0);
    assert_true(bytes_named("exported_one") > 0);
    free(bytes);
}

TEST(a_damaged_file_never_names_an_address_before_its_symbol)
{
    const char *paths[] = {FIXTURE("lld.so"), FIXTURE("mini.so"), FIXTURE("thumb.so"),
                           FIXTURE("aarch64.so")};
    uint64_t seed = 1;
    for (size_t round = 0; round < 1000; round++) {
        size_t size;
        uint8_t *bytes = read_whole(paths[round % SWI_COUNT_OF(paths)], &size);
        /* Headers and tables lie at the two ends. */
        for (int i = 0; i < 24; i++) {
            size_t at = test_random(&seed) % SWI_MIN(size, (size_t)2500);
            bytes[i % 2 ? at : size - 1 - at] = (uint8_t)(i % 3 ? test_random(&seed) : 0xff);
        }
        assert_true(name_code(bytes, size) <= 0);
        for (size_t i = 0; i < MAX_ADDRESSES; i++)
            assert_true(!*answers[i].name || answers[i].function <= addresses[i]);
        free(bytes);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(files_of_other_machines),
        cmocka_unit_test(plt_stubs),
        cmocka_unit_test(file_offsets_become_addresses),
        cmocka_unit_test(a_cut_file_gives_right_names_or_none),
        cmocka_unit_test(a_damaged_file_never_names_an_address_before_its_symbol),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
