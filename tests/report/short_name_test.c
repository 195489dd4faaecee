/* Short names, from what the demanglers, DWARF and other runtimes spell. */
#include "report/text/short_name.h"
#include "tests/unit.h"

#include <string.h>

#define STRING "std::__cxx11::basic_string<char, std::char_traits<char>, std::allocator<char> >"

struct spelling {
    const char *whole;
    const char *brief;
};

static void expect_all(const struct spelling *rows, size_t count)
{
    char buffer[SWI_SHORT_NAME_BYTES];
    for (size_t i = 0; i < count; i++)
        assert_string_equal(swi_short_name(rows[i].whole, buffer),
                            rows[i].brief ? rows[i].brief : rows[i].whole);
}

TEST(cxx_names_lose_types_and_numbers)
{
    static const struct spelling rows[] = {
        {"shop::Catalog::lookup(" STRING " const&, std::map<int, int> const&)",
         "shop::Catalog::lookup"},
        {"shop::Catalog::parse(int) const [clone .isra.0] [clone .cold]", "shop::Catalog::parse"},
        {"unsigned long const& pick<unsigned long>(unsigned long const&)", "pick"},
        {"(anonymous namespace)::Queue<int>::~Queue()", "Queue::~Queue"},
        {"void (anonymous namespace)::run<3>() &&", "run"},
        {"name[abi:cxx11](int)", "name"},
        {"non-virtual thunk to ui::Button::draw()", "ui::Button::draw"},
        {"A::f(int) const::{lambda(auto:1&&)#12}::operator()(int) const", "A::f::{lambda}"},
        {"auto main::{lambda(auto:1)#1}::operator()<int>(int) const", "main::{lambda}"},
        {"main::{lambda(void*)#2}::_FUN(void*)", "main::{lambda}"},
        {"shop::onClick(int)::$_3::operator()() const", "shop::onClick::{lambda}"},
        {"decltype (({parm#1}.size)()) length<Rope>(Rope const&)", "length"},
        {"void (*handler_for<int>(int))(char)", "handler_for"},
        {"std::enable_if<(3)<(4), void>::type small<3>()", "small"},
        {"std::function<void ()>::operator()() const", "std::function::operator()"},
        {"ns::big<std::pair<int, std::vector<lo...", "ns::big"},
        {"__invoke_impl<void, shop::run(int)::<lambda()>&>", "__invoke_impl"},
    };
    expect_all(rows, SWI_COUNT_OF(rows));
}

TEST(operators_keep_their_signs)
{
    static const struct spelling rows[] = {
        {"Log& operator<< <int>(Log&, int const&)", "operator<<"},
        {"Key::operator<(Key const&) const", "Key::operator<"},
        {"Ptr<Node>::operator->()", "Ptr::operator->"},
        {"Grid::operator[](int)", "Grid::operator[]"},
        {"operator new[](unsigned long)", "operator new[]"},
        {"Handle::operator unsigned int() const", "Handle::operator unsigned int"},
        {"cooperator::operators(int)", "cooperator::operators"},
    };
    expect_all(rows, SWI_COUNT_OF(rows));
}

TEST(rust_names_lose_generics)
{
    static const struct spelling rows[] = {
        {"app::read_row", NULL},
        {"app::parse::<u32>", "app::parse"},
        {"app::main::{{closure}}", "app::main::{closure}"},
        {"app::main::{closure#2}", "app::main::{closure}"},
        {"<app::Table<T> as core::ops::drop::Drop>::drop", "app::Table::drop"},
        {"<&mut app::Row as core::fmt::Debug>::fmt", "app::Row::fmt"},
        {"<usize as core::slice::index::SliceIndex<[T]>>::index",
         "core::slice::index::SliceIndex::index"},
        {"<std::sys::sync::Mutex>::lock_contended", "std::sys::sync::Mutex::lock_contended"},
        {"core::slice::<impl [T]>::len", "core::slice::len"},
    };
    expect_all(rows, SWI_COUNT_OF(rows));
}

TEST(other_names_lose_only_the_optimizers_suffixes)
{
    static const struct spelling rows[] = {
        {"parse.isra.0.cold", "parse"},
        {"helper.1234", "helper"},
        {"main.deref", NULL},
        {"main.coldStart", NULL},
        {"example.com/db.(*Conn).Query.func1", NULL},
        {"runtime.raise.abi0", "runtime.raise"},
        {"run (app.py:3)", NULL},
        {"<module>", NULL},
        {"", NULL},
    };
    expect_all(rows, SWI_COUNT_OF(rows));
}

TEST(a_wrapper_gets_the_name_of_its_lambda)
{
    static const struct spelling rows[] = {
        {"std::_Function_handler<void (), shop::onClick(" STRING
         " const&, int)::{lambda()#3}>::_M_invoke(std::_Any_data const&)",
         "shop::onClick::{lambda}"},
        {"std::thread::_State_impl<std::thread::_Invoker<std::tuple<main::$_0> > >::_M_run()",
         "main::{lambda}"},
        {"std::_Function_handler<void (), void (*)()>::_M_invoke(std::_Any_data const&)",
         "std::_Function_handler::_M_invoke"},
    };
    struct swi_profile profile;
    char buffer[SWI_SHORT_NAME_BYTES];
    assert_int_equal(swi_profile_init(&profile), 0);
    for (size_t i = 0; i < SWI_COUNT_OF(rows); i++) {
        uint32_t name = swi_profile_add_string(&profile, rows[i].whole);
        uint32_t frame =
            swi_profile_add_frame(&profile, &(struct swi_frame){.pc = 0x1000 + i, .name = name});
        assert_string_equal(swi_frame_short_name(&profile, frame, buffer), rows[i].brief);
    }
    swi_profile_deinit(&profile);
}

TEST(any_text_gives_a_name_that_fits)
{
    static const char *const pieces[] = {"<",        ">",   "(",     ")",  "{",  "}",
                                         "[",        "]",   " ",     "::", "a",  " as ",
                                         "operator", "$_1", ".cold", "(*", "->", "..."};
    uint64_t seed = 1;
    for (int round = 0; round < 20000; round++) {
        char name[1024] = "";
        char buffer[SWI_SHORT_NAME_BYTES];
        char *end = name;
        for (uint64_t left = 1 + test_random(&seed) % 100; left; left--)
            end = stpcpy(end, pieces[test_random(&seed) % SWI_COUNT_OF(pieces)]);
        assert_in_range(strlen(swi_short_name(name, buffer)), 1, SWI_SHORT_NAME_BYTES - 1);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cxx_names_lose_types_and_numbers),
        cmocka_unit_test(operators_keep_their_signs),
        cmocka_unit_test(rust_names_lose_generics),
        cmocka_unit_test(other_names_lose_only_the_optimizers_suffixes),
        cmocka_unit_test(a_wrapper_gets_the_name_of_its_lambda),
        cmocka_unit_test(any_text_gives_a_name_that_fits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
