/* What the tests of modules and symbols share: fixtures, a scratch folder, and short calls. */
#ifndef SWI_TESTS_SYMBOLIZE_SUPPORT_H
#define SWI_TESTS_SYMBOLIZE_SUPPORT_H

#include "symbolize/modules.h"
#include "symbolize/symbols.h"
#include "tests/unit.h"

#define FIXTURE(name) BINARY_DIR "/fixtures/symbolize/" name

/* The addresses that fixtures/code.c gives out. */
enum spot { EXPORTED, LOCAL, ALIASED, FAR, SIZED, GAP, BARE, BARE_LABEL, COUNTERS, SPOT_COUNT };

/* A library in this process, or a program that runs as its child. */
struct subject {
    void *handle;
    int pid;
    int input;
    uint64_t at[SPOT_COUNT];
};

struct subject load_library(const char *path);
struct subject start_program(const char *path);
void release(struct subject *subject);

/* Each test runs in an empty working folder, and has a list of this process's modules. */
extern struct swi_modules *modules;
int set_up(void **state);
int tear_down(void **state);
#define SCRATCH_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

/* The caller frees the result. */
uint8_t *read_whole(const char *path, size_t *size);

/* These make the folders on the way, and replace the file rather than write into it. */
void write_whole(const char *path, const void *bytes, size_t size);
void copy_file(const char *from, const char *to);

bool find_region(struct swi_modules *list, uint64_t pc, struct swi_code_region *region);

/* These scan first, so that no budget decides the result. */
const struct swi_loaded_module *module_at(struct swi_modules *list, uint64_t pc);
struct swi_symbols_module describe(struct swi_modules *list, uint64_t pc);

struct answer {
    int result;
    uint64_t function; /* a run-time address */
    char name[128];    /* "" for none */
    struct swi_error error;
};

/* Asks a new symbolizer. debug_dir may be NULL. */
struct answer ask(const struct swi_symbols_module *module, const char *debug_dir, uint64_t pc);

/* A sink into an array of answers. */
void keep_answer(void *answers, size_t index, const struct swi_symbol *symbol);

#define assert_name(module, debug_dir, pc, expected)                                               \
    do {                                                                                           \
        struct answer given = ask(module, debug_dir, pc);                                          \
        assert_string_equal(given.name, expected);                                                 \
    } while (0)

#define assert_refused(module, pc, code, words)                                                    \
    do {                                                                                           \
        struct answer given = ask(module, NULL, pc);                                               \
        assert_int_equal(given.result, code);                                                      \
        assert_string_equal(given.name, "");                                                       \
        assert_non_null(strstr(given.error.text, words));                                          \
    } while (0)

#endif
