/* The list of modules, held to what the loader says, while mappings come and go. */
#include "base/clock.h"
#include "symbolize/ehframe.h"
#include "tests/symbolize/support.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static size_t page(void)
{
    return (size_t)getpagesize();
}

static void assert_function_starts_at(struct swi_modules *list, uint64_t pc)
{
    struct swi_code_region region;
    struct swi_fde fde;
    assert_true(find_region(list, pc, &region));
    assert_true(swi_ehframe_find(&swi_modules_view(list)->memory, &region, NULL, pc + 1, &fde));
    assert_int_equal(fde.code.start, pc);
}

static void assert_build_id_is_that_of(const struct swi_loaded_module *module, const char *path)
{
    struct swi_elf elf;
    char id[SWI_BUILD_ID_HEX_BYTES];
    assert_int_equal(swi_elf_open(&elf, path, NULL), 0);
    assert_int_not_equal(swi_elf_build_id(&elf, id), 0);
    swi_elf_close(&elf);
    assert_string_equal(module->build_id, id);
}

TEST(every_linker_gives_the_loaders_bias)
{
    const char *paths[] = {FIXTURE("one.so"), FIXTURE("lld.so"), FIXTURE("gold.so"),
                           FIXTURE("segments.so")};
    for (size_t i = 0; i < SWI_COUNT_OF(paths); i++) {
        struct subject library = load_library(paths[i]);
        struct link_map *map;
        assert_int_equal(dlinfo(library.handle, RTLD_DI_LINKMAP, &map), 0);
        const struct swi_loaded_module *module = module_at(modules, library.at[LOCAL]);
        assert_int_equal(module->bias, map->l_addr);
        assert_build_id_is_that_of(module, paths[i]);
        assert_function_starts_at(modules, library.at[LOCAL]);
        assert_ptr_equal(module_at(modules, library.at[FAR]), module);
        struct swi_code_region region;
        assert_false(find_region(modules, library.at[COUNTERS], &region));
        release(&library);
    }
}

TEST(every_loaded_module_is_known_however_many_there_are)
{
    static void *copies[5000];
    int fd = open(FIXTURE("one.so"), O_RDONLY);
    for (size_t i = 0; i < SWI_COUNT_OF(copies); i++) {
        copies[i] = mmap(NULL, page(), PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0);
        assert_ptr_not_equal(copies[i], MAP_FAILED);
    }
    close(fd);
    struct swi_modules *list;
    assert_int_equal(swi_modules_create(0, &list, NULL), 0);
    assert_int_equal(swi_modules_scan(list), 0);
    assert_non_null(strstr(module_at(list, (uintptr_t)dlsym(RTLD_NEXT, "getppid"))->path, "libc"));
    for (size_t i = 0; i < SWI_COUNT_OF(copies); i++) {
        struct swi_code_region region;
        assert_true(find_region(list, (uintptr_t)copies[i], &region));
        assert_int_not_equal(region.module, 0);
        assert_non_null(strstr(swi_modules_get(list, region.module)->path, "one.so"));
    }
    for (size_t i = 0; i < SWI_COUNT_OF(copies); i++)
        munmap(copies[i], page());
    swi_modules_destroy(list);
}

TEST(programs_are_read_from_outside)
{
    const char *paths[] = {FIXTURE("pie"), FIXTURE("non-pie"), FIXTURE("non-pie-lld"),
                           FIXTURE("static")};
    for (size_t i = 0; i < SWI_COUNT_OF(paths); i++) {
        struct subject program = start_program(paths[i]);
        struct swi_modules *list;
        assert_int_equal(swi_modules_create(program.pid, &list, NULL), 0);
        const struct swi_loaded_module *module = module_at(list, program.at[LOCAL]);
        assert_int_equal(module->bias != 0, i == 0);
        assert_build_id_is_that_of(module, paths[i]);
        assert_function_starts_at(list, program.at[LOCAL]);
        assert_false(swi_modules_begin_batch(list, swi_now()));
        release(&program);
        assert_true(swi_modules_scan(list) < 0);
        swi_modules_destroy(list);
    }
}

TEST(a_new_library_is_found_without_a_call_to_scan)
{
    struct swi_code_region region;
    assert_true(find_region(modules, (uint64_t)page, &region));
    struct subject library = load_library(FIXTURE("one.so"));
    assert_true(find_region(modules, library.at[LOCAL], &region));
    assert_build_id_is_that_of(swi_modules_get(modules, region.module), FIXTURE("one.so"));
    assert_false(swi_modules_begin_batch(modules, swi_now()));
    release(&library);
}

TEST(odd_paths_and_deleted_files_keep_their_names)
{
    copy_file(FIXTURE("one.so"), "./a b\nc.so");
    struct subject library = load_library("./a b\nc.so");
    unlink("./a b\nc.so");
    assert_string_equal(strrchr(module_at(modules, library.at[LOCAL])->path, '/'), "/a b\nc.so");
    release(&library);
}

/* Maps the segments of an ELF file that lies `offset` bytes into another file. */
static char *map_embedded(const struct swi_elf *elf, int fd, uint64_t offset, size_t size)
{
    char *base = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (uint32_t i = 0; i < elf->segment_count; i++) {
        const struct swi_elf_segment *segment = &elf->segments[i];
        uint64_t lead = segment->address % page();
        if (segment->type == PT_LOAD)
            assert_ptr_not_equal(mmap(base + segment->address - lead, segment->file_size + lead,
                                      PROT_READ | (segment->flags & PF_X ? PROT_EXEC : 0),
                                      MAP_PRIVATE | MAP_FIXED, fd,
                                      (off_t)(offset + segment->offset - lead)),
                                 MAP_FAILED);
    }
    return base;
}

TEST(a_library_inside_a_memfd_archive_is_found)
{
    enum { OFFSET = 1 << 16, SPAN = 1 << 20 };
    size_t size;
    uint8_t *bytes = read_whole(FIXTURE("lld.so"), &size);
    int fd = memfd_create("archive", 0);
    assert_int_equal(pwrite(fd, bytes, size, OFFSET), size);
    free(bytes);
    struct swi_elf elf;
    assert_int_equal(swi_elf_open(&elf, FIXTURE("lld.so"), NULL), 0);
    char *base = map_embedded(&elf, fd, OFFSET, SPAN);
    const struct swi_loaded_module *module =
        module_at(modules, (uint64_t)base + swi_elf_code_region(&elf).start);
    assert_string_equal(module->path, "/memfd:archive");
    assert_int_equal(module->bias, base);
    assert_int_equal(module->file_offset, OFFSET);
    assert_build_id_is_that_of(module, FIXTURE("lld.so"));
    swi_elf_close(&elf);
    munmap(base, SPAN);
    close(fd);
}

TEST(a_mapping_split_by_mprotect_stays_one_module)
{
    const struct swi_loaded_module *whole = module_at(modules, (uint64_t)page);
    struct swi_code_region code = whole->code;
    void *second = (void *)(code.start + page());
    if (code.end - code.start < 3 * page() ||
        mprotect(second, page(), PROT_READ | PROT_WRITE | PROT_EXEC) != 0)
        skip();
    struct swi_modules *fresh;
    assert_int_equal(swi_modules_create(0, &fresh, NULL), 0);
    uint32_t id = module_at(fresh, code.start)->code.module;
    assert_int_equal(module_at(fresh, (uint64_t)second)->code.module, id);
    assert_int_equal(module_at(fresh, code.end - 1)->code.module, id);
    assert_int_equal(module_at(modules, code.end - 1)->code.module, code.module);
    assert_false(swi_modules_begin_batch(modules, swi_now()));
    mprotect(second, page(), PROT_READ | PROT_EXEC);
    swi_modules_destroy(fresh);
}

TEST(a_module_caught_half_loaded_is_read_again)
{
    struct subject library = load_library(FIXTURE("lld.so"));
    struct link_map *map;
    assert_int_equal(dlinfo(library.handle, RTLD_DI_LINKMAP, &map), 0);
    assert_int_equal(mprotect((void *)map->l_addr, page(), PROT_NONE), 0);
    assert_int_equal(module_at(modules, library.at[LOCAL])->code.eh_frame_hdr, 0);
    assert_int_equal(mprotect((void *)map->l_addr, page(), PROT_READ), 0);
    assert_true(swi_modules_begin_batch(modules, swi_now() + 60 * SWI_SECOND));
    swi_modules_begin_batch(modules, swi_now());
    assert_function_starts_at(modules, library.at[LOCAL]);
    release(&library);
}

static struct subject load_plugin(const char *file)
{
    copy_file(file, "./plugin.so");
    return load_library("./plugin.so");
}

static struct subject swap_library(struct subject *old, const char *file)
{
    release(old);
    struct subject library = load_plugin(file);
    if (library.at[LOCAL] != old->at[LOCAL]) {
        release(&library);
        skip();
    }
    return library;
}

static uint32_t id_in_next_batch(uint64_t pc, bool expect_change)
{
    static uint64_t later_ns;
    struct swi_code_region region;
    later_ns += 60 * SWI_SECOND;
    assert_int_equal(swi_modules_begin_batch(modules, swi_now() + later_ns), expect_change);
    assert_true(find_region(modules, pc, &region));
    assert_int_equal(region.eh_frame_hdr != 0, region.module != 0);
    return region.module;
}

TEST(another_build_at_the_same_path_and_address_gets_its_own_id)
{
    struct subject library = load_plugin(FIXTURE("one.so"));
    uint64_t pc = library.at[LOCAL];
    uint32_t first = id_in_next_batch(pc, false);

    library = swap_library(&library, FIXTURE("two.so"));
    assert_int_equal(id_in_next_batch(pc, true), 0);
    uint32_t second = id_in_next_batch(pc, true);
    assert_int_equal(id_in_next_batch(pc, false), second);
    assert_build_id_is_that_of(swi_modules_get(modules, first), FIXTURE("one.so"));
    assert_build_id_is_that_of(swi_modules_get(modules, second), FIXTURE("two.so"));
    assert_false(swi_modules_get(modules, first)->loaded);

    library = swap_library(&library, FIXTURE("one.so"));
    assert_int_equal(id_in_next_batch(pc, true), 0);
    assert_int_equal(id_in_next_batch(pc, true), first);
    release(&library);
}

TEST(a_range_that_keeps_changing_hands_is_given_to_neither)
{
    struct subject library = load_plugin(FIXTURE("one.so"));
    uint64_t pc = library.at[LOCAL];
    uint32_t first = id_in_next_batch(pc, false);
    library = swap_library(&library, FIXTURE("two.so"));
    assert_int_equal(id_in_next_batch(pc, true), 0);
    library = swap_library(&library, FIXTURE("one.so"));
    assert_int_equal(id_in_next_batch(pc, true), 0);
    for (int batch = 0; batch < 8; batch++)
        assert_int_equal(id_in_next_batch(pc, false), 0);
    assert_int_equal(id_in_next_batch(pc, true), first);
    release(&library);
}

TEST(a_swap_shows_without_build_ids)
{
    struct subject library = load_plugin(FIXTURE("one-no-id.so"));
    assert_int_equal(link("plugin.so", "keeps-the-inode"), 0);
    uint32_t first = id_in_next_batch(library.at[LOCAL], false);
    library = swap_library(&library, FIXTURE("two-no-id.so"));
    assert_int_equal(id_in_next_batch(library.at[LOCAL], true), 0);
    assert_true(id_in_next_batch(library.at[LOCAL], true) > first);
    release(&library);
}

TEST(a_swap_shows_at_the_first_find)
{
    struct subject library = load_plugin(FIXTURE("one.so"));
    assert_int_equal(swi_modules_scan(modules), 0);
    library = swap_library(&library, FIXTURE("two.so"));
    struct swi_code_region region;
    assert_true(find_region(modules, library.at[LOCAL], &region));
    assert_build_id_is_that_of(swi_modules_get(modules, region.module), FIXTURE("two.so"));
    release(&library);
}

TEST(jit_code_keeps_one_id_and_flushes_nothing)
{
    enum { PAGES = 16 };
    char *area = mmap(NULL, PAGES * page(), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    uint32_t id = 0;
    for (size_t i = 1; i < PAGES; i += 2) {
        assert_int_equal(mprotect(area + i * page(), page(), PROT_READ | PROT_EXEC), 0);
        const struct swi_loaded_module *module = module_at(modules, (uint64_t)area + i * page());
        assert_string_equal(module->path, "[jit]");
        assert_int_equal(module->bias, 0);
        id = id ? id : module->code.module;
        assert_int_equal(module->code.module, id);
        mprotect(area + i * page(), page(), i % 4 == 1 ? PROT_READ : PROT_READ | PROT_EXEC);
        assert_false(swi_modules_begin_batch(modules, swi_now()));
    }
    munmap(area, PAGES * page());
}

static void *scan_after_main(void *main_thread)
{
    struct swi_code_region region;
    pthread_join(*(pthread_t *)main_thread, NULL);
    _exit(!find_region(modules, (uint64_t)page, &region) || !region.eh_frame_hdr);
}

TEST(scans_work_after_the_main_thread_has_ended)
{
    static pthread_t threads[2];
    int status = -1;
    int pid = fork();
    if (pid == 0) {
        threads[0] = pthread_self();
        pthread_create(&threads[1], NULL, scan_after_main, &threads[0]);
        pthread_exit(NULL);
    }
    waitpid(pid, &status, 0);
    assert_int_equal(status, 0);
}

TEST(kept_maps_are_read_from_their_start)
{
    swi_modules_keep_open(modules);
    uint32_t id = module_at(modules, (uint64_t)page)->code.module;
    assert_int_equal(module_at(modules, (uint64_t)page)->code.module, id);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(every_linker_gives_the_loaders_bias),
        SCRATCH_TEST(every_loaded_module_is_known_however_many_there_are),
        SCRATCH_TEST(programs_are_read_from_outside),
        SCRATCH_TEST(a_new_library_is_found_without_a_call_to_scan),
        SCRATCH_TEST(odd_paths_and_deleted_files_keep_their_names),
        SCRATCH_TEST(a_library_inside_a_memfd_archive_is_found),
        SCRATCH_TEST(a_mapping_split_by_mprotect_stays_one_module),
        SCRATCH_TEST(a_module_caught_half_loaded_is_read_again),
        SCRATCH_TEST(another_build_at_the_same_path_and_address_gets_its_own_id),
        SCRATCH_TEST(a_range_that_keeps_changing_hands_is_given_to_neither),
        SCRATCH_TEST(a_swap_shows_without_build_ids),
        SCRATCH_TEST(a_swap_shows_at_the_first_find),
        SCRATCH_TEST(jit_code_keeps_one_id_and_flushes_nothing),
        SCRATCH_TEST(scans_work_after_the_main_thread_has_ended),
        SCRATCH_TEST(kept_maps_are_read_from_their_start),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
