/* What the tests of modules and symbols share. */
#include "tests/symbolize/support.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

struct swi_modules *modules;
static char scratch[64];

struct subject load_library(const char *path)
{
    struct subject subject = {.handle = dlopen(path, RTLD_NOW)};
    const void *spots = subject.handle ? dlsym(subject.handle, "spots") : NULL;
    if (spots)
        memcpy(subject.at, spots, sizeof subject.at);
    else
        fail_msg("%s", dlerror());
    return subject;
}

struct subject start_program(const char *path)
{
    int input[2];
    int output[2];
    assert_int_equal(pipe2(input, O_CLOEXEC), 0);
    assert_int_equal(pipe2(output, O_CLOEXEC), 0);
    struct subject subject = {.pid = fork(), .input = input[1]};
    if (subject.pid == 0) {
        dup2(input[0], STDIN_FILENO);
        dup2(output[1], STDOUT_FILENO);
        execl(path, path, NULL);
        _exit(127);
    }
    close(input[0]);
    close(output[1]);
    assert_int_equal(read(output[0], subject.at, sizeof subject.at), sizeof subject.at);
    close(output[0]);
    return subject;
}

void release(struct subject *subject)
{
    if (subject->handle) {
        assert_int_equal(dlclose(subject->handle), 0);
    } else {
        close(subject->input);
        assert_int_equal(waitpid(subject->pid, NULL, 0), subject->pid);
    }
}

int set_up(void **state)
{
    (void)state;
    snprintf(scratch, sizeof scratch, "/tmp/stackwatch-symbols-XXXXXX");
    return !mkdtemp(scratch) || chdir(scratch) || swi_modules_create(0, &modules, NULL);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status;
    (void)kind;
    (void)walk;
    return remove(path);
}

int tear_down(void **state)
{
    (void)state;
    swi_modules_destroy(modules);
    return chdir("/") || nftw(scratch, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

uint8_t *read_whole(const char *path, size_t *size)
{
    struct stat status = {0};
    int fd = open(path, O_RDONLY);
    assert_int_equal(fstat(fd, &status), 0);
    *size = (size_t)status.st_size;
    uint8_t *bytes = malloc(*size + 1);
    assert_int_equal(read(fd, bytes, *size), *size);
    close(fd);
    return bytes;
}

void write_whole(const char *path, const void *bytes, size_t size)
{
    char folder[PATH_MAX];
    for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
        snprintf(folder, sizeof folder, "%.*s", (int)(slash - path), path);
        mkdir(folder, 0700);
    }
    unlink(path);
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL, 0700);
    assert_int_equal(write(fd, bytes, size), size);
    close(fd);
}

void copy_file(const char *from, const char *to)
{
    size_t size;
    uint8_t *bytes = read_whole(from, &size);
    write_whole(to, bytes, size);
    free(bytes);
}

bool find_region(struct swi_modules *list, uint64_t pc, struct swi_code_region *region)
{
    const struct swi_code_view *view = swi_modules_view(list);
    *region = (struct swi_code_region){0};
    return view->find(view->context, pc, region);
}

const struct swi_loaded_module *module_at(struct swi_modules *list, uint64_t pc)
{
    struct swi_code_region region;
    assert_int_equal(swi_modules_scan(list), 0);
    assert_true(find_region(list, pc, &region));
    assert_in_range(pc, region.start, region.end - 1);
    const struct swi_loaded_module *module = swi_modules_get(list, region.module);
    assert_non_null(module);
    return module;
}

struct swi_symbols_module describe(struct swi_modules *list, uint64_t pc)
{
    const struct swi_loaded_module *module = module_at(list, pc);
    return (struct swi_symbols_module){.path = module->path,
                                       .build_id = module->build_id,
                                       .memory = &swi_modules_view(list)->memory,
                                       .start = module->code.start,
                                       .file_offset = module->file_offset,
                                       .bias = module->bias};
}

void keep_answer(void *answers, size_t index, const struct swi_symbol *symbol)
{
    struct answer *answer = (struct answer *)answers + index;
    answer->function = symbol->function;
    snprintf(answer->name, sizeof answer->name, "%s", symbol->name ? symbol->name : "");
}

struct answer ask(const struct swi_symbols_module *module, const char *debug_dir, uint64_t pc)
{
    const char *dirs[] = {debug_dir, NULL};
    struct swi_symbolizer *symbolizer;
    struct answer answer = {0};
    uint64_t address = pc - module->bias;
    assert_int_equal(swi_symbolizer_create(dirs, &symbolizer), 0);
    answer.result =
        swi_symbolize(symbolizer, module, &address, 1, keep_answer, &answer, &answer.error);
    swi_symbolizer_destroy(symbolizer);
    answer.function += answer.function ? module->bias : 0;
    return answer;
}
