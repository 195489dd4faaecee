/* C++ and Rust names, without the heap and within bounds of stack and time. */
#include "base/writer.h"
#include "symbolize/symbols.h"
#include "tests/unit.h"

#include <ctype.h>
#include <pthread.h>
#include <string.h>

static int allocations;
static char buffer[16 << 10];

/* The linker sends libiberty's calls here. */
void *__real_malloc(size_t size);
void *__real_realloc(void *memory, size_t size);
void *__wrap_malloc(size_t size);
void *__wrap_realloc(void *memory, size_t size);

void *__wrap_malloc(size_t size)
{
    allocations++;
    return __real_malloc(size);
}

void *__wrap_realloc(void *memory, size_t size)
{
    allocations++;
    return __real_realloc(memory, size);
}

static const char *demangled(const char *name)
{
    allocations = 0;
    const char *result = swi_demangle(name, buffer, sizeof buffer);
    assert_int_equal(allocations, 0);
    return result;
}

TEST(names)
{
    const char *pairs[][2] = {
        {"_ZN2db5Table4scanEPKci", "db::Table::scan(char const*, int)"},
        {"_Z4workv.cold", "work() [clone .cold]"},
        {"_ZN3app4main17h0123456789abcdefE", "app::main"},
        {"_ZN3app12Vec$LT$T$GT$4push17h0123456789abcdefE.llvm.123", "app::Vec<T>::push"},
        {"_RNvNtCsZJHVW_3app2io7read_u8", "app::io::read_u8"},
        {"_RNvNtCs1u34_3app4menu4open.llvm.9", "app::menu::open"},
    };
    for (size_t i = 0; i < SWI_COUNT_OF(pairs); i++)
        assert_string_equal(demangled(pairs[i][0]), pairs[i][1]);
}

/* libiberty's own, so that the test does not take the library's word for what it can do. It is
 * absent from a build without the demangler. */
int rust_demangle_callback(const char *name, int options, void (*put)(const char *, size_t, void *),
                           void *context) __attribute__((weak));

static void discard(const char *text, size_t size, void *context)
{
    (void)text, (void)size, (void)context;
}

/* Whether libiberty refuses a Rust name that is nested too deep, as it has since 2022. */
static bool libiberty_limits_recursion(void)
{
    char name[4096] = "_RINvC1a1f";
    memset(name + strlen(name), 'R', 2000);
    memcpy(name + strlen(name), "lE", sizeof "lE");
    return !rust_demangle_callback(name, 0, discard, NULL);
}

TEST(a_rust_name_with_a_back_reference)
{
    const char *name = "_RINvNtC3app2io4readNtB2_4FileE";
    if (!libiberty_limits_recursion()) {
        assert_ptr_equal(demangled(name), name);
        print_message("skipped: this libiberty cannot be trusted with back references\n");
        skip();
    }
    assert_string_equal(demangled(name), "app::io::read::<app::io::File>");
}

/* The bits are those of libiberty's safe-ctype.h. */
TEST(character_classes_are_those_of_the_c_locale)
{
    extern const unsigned short _sch_istable[256] __attribute__((weak));
    int (*const classes[])(int) = {isblank, iscntrl, isdigit, islower, isprint,
                                   ispunct, isspace, isupper, isxdigit};
    for (int character = 0; character < 256; character++)
        for (size_t bit = 0; bit < SWI_COUNT_OF(classes); bit++)
            assert_int_equal(_sch_istable[character] >> bit & 1, classes[bit](character) != 0);
}

TEST(other_names_come_back_as_they_are)
{
    const char *others[] = {"", "_", "main", "i", "_Z", "_ZN3", "_Run", "_RNvC3appu9gre_6ka8i"};
    for (size_t i = 0; i < SWI_COUNT_OF(others); i++)
        assert_ptr_equal(demangled(others[i]), others[i]);
}

TEST(a_name_with_templates_times_references_past_the_limit_is_left)
{
    char name[1024];
    struct swi_writer out = swi_writer_to_buffer(name, sizeof name);
    swi_put_string(&out, "_Z1fIiEv");
    for (int i = 0; i < 100; i++) {
        swi_put_string(&out, "RT_S_IiE");
        if (i == 50)
            assert_ptr_equal(demangled(name), buffer);
    }
    assert_ptr_equal(demangled(name), name);
}

TEST(a_result_that_does_not_fit_is_cut)
{
    char small[12];
    assert_string_equal(swi_demangle("_ZN2db5Table4scanEPKci", small, sizeof small), "db::Tabl...");
}

/* A name in which each of `count` types holds the one before it twice. */
static const char *doubling(const char *start, int count, const char *end)
{
    const char *digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ";
    static char name[1024];
    struct swi_writer out = swi_writer_to_buffer(name, sizeof name);
    swi_put_string(&out, start);
    for (int i = 0; i < count; i++)
        swi_print(&out, "S_IS%c%c_S%c%c_E", digits[i / 36], digits[i % 36], digits[i / 36],
                  digits[i % 36]);
    swi_put_string(&out, end);
    return name;
}

TEST(a_name_that_doubles_sixty_times_ends)
{
    assert_int_equal(strlen(demangled(doubling("_Z1f1AIiiE", 60, ""))), sizeof buffer - 1);
}

TEST(names_that_would_take_for_ever_in_silence_are_left)
{
    assert_ptr_equal(demangled(doubling("_Z1fDpFv1AIiiE", 8, "E")), buffer);
    const char *name = doubling("_Z1fDpFv1AIiiE", 60, "E");
    assert_ptr_equal(demangled(name), name);
    assert_ptr_equal(demangled("_RNvMINtC1a1bFG0_EuEl1f"), buffer);
    name = "_RNvMINtC1a1bFGzzzzzzzzz_EuEl1f";
    assert_ptr_equal(demangled(name), name);
}

/* start, then `unit` as often as fits in the longest name, then end. */
static const char *const deep_names[][3] = {
    {"_Z1f", "P", "i"},        {"_Z1f", "1AI", "i"},        {"_Z1f", "PF", "v"},
    {"_Z1fIiEv", "RT_", ""},   {"_Z1fIiEDT", "ng", "T_E"},  {"_Z", "Z", "1f"},
    {"_RINvC1a1f", "R", "lE"}, {"_R", "I", "C1a"},          {"_RINvC1a1f", "T", "l"},
    {"_RNvB_1a", "B_", ""},    {"_Z1fIiEv", "1AIRT_E", ""}, {"_Z1f1AIRT_E", "S_IRT_S2_E", ""},
};

static void *demangle_deep_names(void *done)
{
    for (size_t i = 0; i < SWI_COUNT_OF(deep_names); i++) {
        for (size_t length = 64; length <= 4096; length *= 2) {
            char name[4097];
            struct swi_writer out = swi_writer_to_buffer(name, sizeof name);
            swi_put_string(&out, deep_names[i][0]);
            while (out.used + strlen(deep_names[i][1]) + strlen(deep_names[i][2]) <= length)
                swi_put_string(&out, deep_names[i][1]);
            swi_put_string(&out, deep_names[i][2]);
            swi_demangle(name, buffer, sizeof buffer);
        }
        ++*(size_t *)done;
    }
    return NULL;
}

TEST(deep_names_fit_the_stated_stack)
{
    pthread_attr_t attributes;
    pthread_t thread;
    size_t done = 0;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, SWI_SYMBOLS_STACK_BYTES);
    pthread_attr_setguardsize(&attributes, 16 << 20);
    assert_int_equal(pthread_create(&thread, &attributes, demangle_deep_names, &done), 0);
    pthread_join(thread, NULL);
    pthread_attr_destroy(&attributes);
    assert_int_equal(done, SWI_COUNT_OF(deep_names));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names),
        cmocka_unit_test(a_rust_name_with_a_back_reference),
        cmocka_unit_test(character_classes_are_those_of_the_c_locale),
        cmocka_unit_test(other_names_come_back_as_they_are),
        cmocka_unit_test(a_name_with_templates_times_references_past_the_limit_is_left),
        cmocka_unit_test(a_result_that_does_not_fit_is_cut),
        cmocka_unit_test(a_name_that_doubles_sixty_times_ends),
        cmocka_unit_test(names_that_would_take_for_ever_in_silence_are_left),
        cmocka_unit_test(deep_names_fit_the_stated_stack),
    };
#ifndef SWI_HAVE_DEMANGLER
    print_message("skipped: built without the demangler\n");
    return 77;
#endif
    return cmocka_run_group_tests(tests, NULL, NULL);
}
