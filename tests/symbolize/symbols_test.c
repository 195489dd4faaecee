/* Names for real libraries and programs, however they were linked, stripped or replaced. */
#include "tests/symbolize/support.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

static void assert_all_names(const struct swi_symbols_module *module, const uint64_t *at)
{
    assert_name(module, NULL, at[EXPORTED], "exported_one");
    assert_name(module, NULL, at[LOCAL] + 1, "local_function");
    assert_name(module, NULL, at[ALIASED], "public_name");
    assert_name(module, NULL, at[FAR], "far_function");
    assert_name(module, NULL, at[GAP] - 1, "sized_stub");
    assert_name(module, NULL, at[GAP], "");
    assert_name(module, NULL, at[BARE] - 1, "");
    assert_name(module, NULL, at[BARE_LABEL], "bare_function");
    assert_name(module, NULL, at[COUNTERS], "");
    assert_int_equal(ask(module, NULL, at[LOCAL] + 1).function, at[LOCAL]);
}

TEST(libraries_of_every_linker)
{
    const char *paths[] = {FIXTURE("one.so"), FIXTURE("lld.so"), FIXTURE("gold.so"),
                           FIXTURE("segments.so"), FIXTURE("one-no-id.so")};
    for (size_t i = 0; i < SWI_COUNT_OF(paths); i++) {
        struct subject library = load_library(paths[i]);
        struct swi_symbols_module module = describe(modules, library.at[LOCAL]);
        assert_all_names(&module, library.at);
        release(&library);
        assert_all_names(&module, library.at);
    }
}

TEST(programs_even_after_they_are_deleted)
{
    const char *paths[] = {FIXTURE("pie"), FIXTURE("non-pie"), FIXTURE("non-pie-lld"),
                           FIXTURE("static")};
    for (size_t i = 0; i < SWI_COUNT_OF(paths); i++) {
        copy_file(paths[i], "./program");
        struct subject program = start_program("./program");
        struct swi_modules *list;
        assert_int_equal(swi_modules_create(program.pid, &list, NULL), 0);
        struct swi_symbols_module module = describe(list, program.at[LOCAL]);
        module.pid = program.pid;
        assert_all_names(&module, program.at);
        unlink("program");
        assert_all_names(&module, program.at);
        swi_modules_destroy(list);
        release(&program);
    }
}

static void assert_stripped(const struct swi_symbols_module *module, const uint64_t *at)
{
    assert_name(module, NULL, at[EXPORTED], "exported_one");
    assert_name(module, NULL, at[ALIASED], "public_name");
    struct answer answer = ask(module, NULL, at[LOCAL] + 1);
    assert_int_equal(answer.result, 0);
    assert_string_equal(answer.name, "");
    assert_int_equal(answer.function, at[LOCAL]);
}

TEST(a_stripped_static_program_gives_function_starts)
{
    struct subject program = start_program(FIXTURE("static-stripped"));
    struct swi_symbols_module module = {.path = FIXTURE("static-stripped"), .build_id = ""};
    assert_refused(&module, program.at[LOCAL], -ENOENT, "no symbol table");
    assert_int_equal(ask(&module, NULL, program.at[LOCAL] + 1).function, program.at[LOCAL]);
    release(&program);
}

/* Loads a copy of a fixture as lib/x.so. */
static struct subject load_copy(const char *fixture, struct swi_symbols_module *module)
{
    copy_file(fixture, "./lib/x.so");
    struct subject library = load_library("./lib/x.so");
    *module = describe(modules, library.at[LOCAL]);
    return library;
}

TEST(debug_files_are_found_in_each_place_and_checked)
{
    struct swi_symbols_module module;
    struct subject library = load_copy(FIXTURE("linked.so"), &module);
    char places[][PATH_MAX] = {
        "",      "", "", "lib/one.debug", "lib/.debug/one.debug", "d/one.debug", "d/x.so.debug",
        "d/x.so"};
    snprintf(places[0], PATH_MAX, "d/.build-id/%.2s/%s.debug", module.build_id,
             module.build_id + 2);
    snprintf(places[1], PATH_MAX, "d/%s.debug", module.path);
    snprintf(places[2], PATH_MAX, "d/%s/debuginfo", module.build_id);
    assert_stripped(&module, library.at);
    for (size_t i = 0; i < SWI_COUNT_OF(places); i++) {
        copy_file(FIXTURE("elsewhere/one.debug"), places[i]);
        assert_name(&module, "d", library.at[LOCAL], "local_function");
        copy_file(FIXTURE("elsewhere/two.debug"), places[i]);
        assert_name(&module, "d", library.at[LOCAL], "");
    }
    release(&library);
}

TEST(without_a_build_id_the_crc_decides)
{
    struct swi_symbols_module module;
    struct subject library = load_copy(FIXTURE("linked-no-id.so"), &module);
    size_t size;
    uint8_t *bytes = read_whole(FIXTURE("elsewhere/no-id.debug"), &size);
    write_whole("lib/no-id.debug", bytes, size);
    assert_name(&module, NULL, library.at[LOCAL], "local_function");
    bytes[EI_PAD] ^= 1;
    write_whole("lib/no-id.debug", bytes, size);
    assert_stripped(&module, library.at);
    free(bytes);
    release(&library);
}

TEST(minidebuginfo_adds_to_dynsym)
{
#ifndef SWI_HAVE_LZMA
    skip();
#endif
    struct swi_symbols_module module;
    struct subject library = load_copy(FIXTURE("mini.so"), &module);
    struct swi_symbolizer *symbolizer;
    assert_int_equal(swi_symbolizer_create(NULL, &symbolizer), 0);
    for (int round = 0; round < 2; round++) {
        struct answer answer = {0};
        uint64_t address = library.at[LOCAL] - module.bias;
        swi_symbolize(symbolizer, &module, &address, 1, keep_answer, &answer, NULL);
        assert_string_equal(answer.name, "local_function");
    }
    swi_symbolizer_destroy(symbolizer);
    assert_name(&module, NULL, library.at[EXPORTED], "exported_one");
    copy_file(FIXTURE("mini-cut.so"), "lib/x.so");
    assert_stripped(&module, library.at);
    release(&library);
}

TEST(a_replaced_or_deleted_file_is_named_from_memory)
{
    const char *pairs[][2] = {{FIXTURE("one.so"), FIXTURE("two.so")},
                              {FIXTURE("lld.so"), FIXTURE("two.so")},
                              {FIXTURE("sysv.so"), FIXTURE("two.so")},
                              {FIXTURE("one-no-id.so"), FIXTURE("two-no-id.so")}};
    for (size_t i = 0; i < SWI_COUNT_OF(pairs); i++) {
        struct swi_symbols_module module;
        struct subject library = load_copy(pairs[i][0], &module);
        copy_file(pairs[i][1], "lib/x.so");
        assert_stripped(&module, library.at);
        unlink("lib/x.so");
        assert_stripped(&module, library.at);
        release(&library);
        assert_refused(&module, library.at[EXPORTED], -ENOENT, "x.so: no such file");
    }
}

TEST(another_build_in_both_file_and_memory_gives_no_names)
{
    struct swi_symbols_module module;
    struct subject old = load_copy(FIXTURE("one.so"), &module);
    release(&old);
    copy_file(FIXTURE("two.so"), "lib/x.so");
    struct subject library = load_library("./lib/x.so");
    assert_refused(&module, old.at[EXPORTED], -ESTALE, "another build");
    copy_file(FIXTURE("one.so"), "d/x.so");
    assert_name(&module, "d", old.at[LOCAL], "local_function");
    release(&library);
}

TEST(what_is_not_an_elf_file_is_refused_at_once)
{
    assert_int_equal(mkfifo("fifo", 0600), 0);
    write_whole("text", "hello", 5);
    struct swi_symbols_module module = {.path = "fifo", .build_id = ""};
    assert_refused(&module, 1, -ENODEV, "fifo: not a regular file");
    module.path = ".";
    assert_refused(&module, 1, -ENODEV, "not a regular file");
    module.path = "text";
    assert_refused(&module, 1, -ENOEXEC, "text: not an ELF file");
}

TEST(libc_goes_by_its_public_names)
{
    void *libc = dlopen("libc.so.6", RTLD_NOW | RTLD_NOLOAD);
    if (!libc)
        skip();
    const char *names[] = {"read", "free", "raise", "nanosleep", "pthread_mutex_lock", "_exit"};
    for (size_t i = 0; i < SWI_COUNT_OF(names); i++) {
        uint64_t pc = (uint64_t)dlsym(libc, names[i]);
        struct swi_symbols_module module = describe(modules, pc);
        assert_name(&module, NULL, pc, names[i]);
    }
}

TEST(the_vdso_is_named_live_and_later)
{
    void *vdso = dlopen("linux-vdso.so.1", RTLD_NOW | RTLD_NOLOAD);
    void *function = vdso ? dlsym(vdso, "__vdso_clock_getres") : NULL;
    if (vdso && !function)
        function = dlsym(vdso, "__kernel_clock_getres");
    if (!function)
        skip();
    struct swi_symbols_module module = describe(modules, (uint64_t)function);
    assert_string_equal(module.path, "[vdso]");
    assert_int_equal(module.bias, getauxval(AT_SYSINFO_EHDR));
    struct answer live = ask(&module, NULL, (uint64_t)function);
    assert_non_null(strstr(live.name, "clock_getres"));
    module.memory = NULL;
    assert_name(&module, NULL, (uint64_t)function, live.name);
    module.build_id = "0123456789";
    assert_refused(&module, (uint64_t)function, -ENOENT, "[vdso]");
}

TEST(data_objects_are_named_with_an_offset)
{
    struct swi_symbols_module module;
    struct subject library = load_copy(FIXTURE("stripped.so"), &module);
    struct swi_symbolizer *symbolizer;
    char name[64];
    uint64_t offset;
    assert_int_equal(swi_symbolizer_create(NULL, &symbolizer), 0);
    assert_true(swi_symbolize_data(symbolizer, &module, library.at[COUNTERS] + 8 - module.bias,
                                   name, sizeof name, &offset));
    assert_string_equal(name, "guarded_counters");
    assert_int_equal(offset, 8);
    assert_false(swi_symbolize_data(symbolizer, &module, library.at[EXPORTED] - module.bias, name,
                                    sizeof name, &offset));
    swi_symbolizer_destroy(symbolizer);
    release(&library);
}

TEST(files_are_found_for_other_readers)
{
    struct swi_symbols_module module;
    struct subject library = load_copy(FIXTURE("linked.so"), &module);
    const char *dirs[] = {"nowhere", "d", NULL};
    struct swi_symbolizer *symbolizer;
    char path[PATH_MAX];
    assert_int_equal(swi_symbolizer_create(dirs, &symbolizer), 0);
    assert_int_equal(swi_symbolizer_find_file(symbolizer, &module, false, path, PATH_MAX), 0);
    assert_string_equal(path, module.path);
    assert_int_equal(swi_symbolizer_find_file(symbolizer, &module, true, path, PATH_MAX), -ENOENT);
    copy_file(FIXTURE("elsewhere/one.debug"), "d/one.debug");
    assert_int_equal(swi_symbolizer_find_file(symbolizer, &module, true, path, PATH_MAX), 0);
    assert_string_equal(path, "d/one.debug");
    assert_int_equal(swi_symbolizer_find_file(symbolizer, &module, true, path, 4), -ENAMETOOLONG);
    swi_symbolizer_destroy(symbolizer);
    release(&library);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(libraries_of_every_linker),
        SCRATCH_TEST(programs_even_after_they_are_deleted),
        SCRATCH_TEST(a_stripped_static_program_gives_function_starts),
        SCRATCH_TEST(debug_files_are_found_in_each_place_and_checked),
        SCRATCH_TEST(without_a_build_id_the_crc_decides),
        SCRATCH_TEST(minidebuginfo_adds_to_dynsym),
        SCRATCH_TEST(a_replaced_or_deleted_file_is_named_from_memory),
        SCRATCH_TEST(another_build_in_both_file_and_memory_gives_no_names),
        SCRATCH_TEST(what_is_not_an_elf_file_is_refused_at_once),
        SCRATCH_TEST(libc_goes_by_its_public_names),
        SCRATCH_TEST(the_vdso_is_named_live_and_later),
        SCRATCH_TEST(data_objects_are_named_with_an_offset),
        SCRATCH_TEST(files_are_found_for_other_readers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
