/* Which frames a signature names: one bug gives one signature, and two bugs give two. */
#include "fault/analysis/program_frames.h"
#include "tests/fault/records.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

#define START "?1;libc:__libc_start_main;"
#define ABORT "libc:abort;libc:raise;libc:?9"

static uint32_t module_of(const char **name)
{
    static const char *const modules[][2] = {
        {"libc:", "/usr/lib/x86_64-linux-gnu/libc.so.6"},
        {"glib:", "/usr/lib64/libglib-2.0.so.0"},
        {"libz:", "/lib/aarch64-linux-gnu/libz.so.1"},
        {"plugin:", "/usr/lib/app/plugin.so"},
        {"jit:", "[jit]"},
        {"", "/opt/app"},
    };
    size_t i = 0;
    while (strncmp(*name, modules[i][0], strlen(modules[i][0])) != 0)
        i++;
    *name += strlen(modules[i][0]);
    return swi_profile_add_module(profile, &(struct swi_module){.path = string(modules[i][1])});
}

/* "libc:NAME" is in that module, "?N" is an unnamed function at 0xN00, "NAME@FILE" is inlined. */
static uint32_t frame_of(char *text)
{
    static uint64_t pc = 0x10000;
    const char *name = text;
    char *file = strchr(text, '@');
    struct swi_frame frame = {.pc = pc++, .module = module_of(&name), .flags = SWI_FRAME_RETURN};
    if (file) {
        *file = '\0';
        frame.file = string(file + 1);
        frame.inline_depth = 1;
    }
    if (*name == '?')
        frame.function = 0x100 * strtoul(name + 1, NULL, 16);
    else
        frame.name = string(name);
    return swi_profile_add_frame(profile, &frame);
}

static uint32_t stack_of(const char *frames)
{
    char text[4096];
    char *rest = swi_format(text, sizeof text, "%s", frames);
    uint32_t stack = 0;
    while (rest)
        stack = swi_profile_add_stack(profile, stack, frame_of(strsep(&rest, ";")));
    return stack;
}

static const char *signature(int number, int code, uint64_t address, const char *frames)
{
    record->threads.count = 0;
    crash(number, code, address, code <= 0 ? PID : 0);
    thread(PID, "main", NULL, NULL, 0)->stack = stack_of(frames);
    return analysed()->signature;
}

static const char *fault_in(const char *frames)
{
    return strstr(signature(SIGSEGV, SEGV_MAPERR, 8, frames), " in ") + strlen(" in ");
}

static const char *abort_in(const char *frames)
{
    return signature(SIGABRT, SI_TKILL, 0, frames) + strlen("crash: SIGABRT ");
}

static const char *overflow_in(const char *frames)
{
    return strstr(signature(SIGSEGV, SEGV_MAPERR, 0x7ffc0000 - 8, frames), " in ") + strlen(" in ");
}

TEST(a_stripped_programs_frames_are_never_passed_over)
{
    assert_string_equal(fault_in(START "?2;glib:g_main_loop_run;glib:g_main_context_dispatch;?3"),
                        "app+0x300 < app+0x200");
    assert_string_equal(fault_in(START "?2;libz:gzread;libz:?7;libz:inflate;libz:?8"),
                        "libz.so.1+0x800 < inflate < gzread < app+0x200");
    assert_string_equal(fault_in(START "main;plugin:run;plugin:?4;plugin:?5"),
                        "plugin.so+0x500 < plugin.so+0x400 < run");
}

TEST(runtimes_are_known_inside_the_program)
{
    static const char *const stacks[][2] = {
        {"main;load();std::future<int>::get();std::__throw_future_error(int)", "load < main"},
        {"main;load();wait<int>@/usr/include/c++/12/future;get@src/a.h", "get < load < main"},
        {"app::main;app::row;core::option::unwrap_failed;__rustc::rust_panic",
         "app::row < app::main"},
        {"app::main;<alloc::vec::Vec<T> as core::ops::drop::Drop>::drop", "app::main"},
        {"main;core::Engine::tick() const", "core::Engine::tick < main"},
        {"runtime.main;main.main;main.(*T).get;runtime.sigpanic", "main.(*T).get < main.main"},
        {"main;grow;operator new(unsigned long);malloc;_int_malloc", "grow < main"},
        {"libc:exit;libc:_IO_cleanup;libc:?3", "_IO_cleanup"},
    };
    for (size_t i = 0; i < SWI_COUNT_OF(stacks); i++)
        assert_string_equal(fault_in(stacks[i][0]), stacks[i][1]);
}

TEST(code_that_is_made_at_run_time_has_no_address_or_tier)
{
    assert_string_equal(fault_in("main;jit:?5;jit:?6;store"), "store < [jit] < main");
    assert_string_equal(fault_in("main;jit:JS:*parse a.js:1"), "parse a.js:1 < main");
}

TEST(a_recursion_has_one_signature_whatever_took_the_last_byte)
{
    static const char *const cycle[] = {"value", "array", "item", "object", "member"};
    static const char *const leaves[] = {"", ";add_key;add_key;libc:malloc"};
    for (size_t depth = 200; depth < 210; depth++) {
        char frames[4096] = "main";
        char *end = strchr(frames, '\0');
        for (size_t i = 0; i < depth; i++)
            end = stpcpy(stpcpy(end, ";"), cycle[i % SWI_COUNT_OF(cycle)]);
        stpcpy(end, leaves[depth % 2]);
        assert_string_equal(overflow_in(frames), "array < item < member");
    }
    assert_string_equal(overflow_in("main;run;step;run;load;read_all;big_buffer"),
                        "big_buffer < read_all < load");
}

TEST(the_reasons_kind_and_type_are_in_it_and_the_message_is_not)
{
    assert_string_equal(abort_in("main;check;libc:__assert_fail;libc:?4;" ABORT),
                        "failed assertion in check < main");
    record->reason = (struct swi_reason){SWI_REASON_EXCEPTION, string("port -1"),
                                         .type = string("net::Error<int>")};
    assert_string_equal(abort_in("main;parse;__cxa_throw;std::terminate();" ABORT),
                        "uncaught exception net::Error in parse < main");
}

TEST(a_runtime_inside_a_stripped_program_does_not_hide_its_callers)
{
    assert_string_equal(abort_in(START "?2;?3;?a;?b;?c;" ABORT),
                        "abort in app+0xc00 < app+0xb00 < app+0xa00 < app+0x300 < app+0x200");
    assert_string_equal(abort_in(START "?2;?3;?4;?5;libc:__assert_fail;" ABORT),
                        "failed assertion in app+0x500 < app+0x400 < app+0x300");
}

TEST(a_verdicts_place_is_the_programs_own_function)
{
    static const char *const stacks[][2] = {
        {"main;load;libz:gzread;libc:read", "load"},
        {"main;libz:gzread;libc:read", "gzread"},
        {"libc:clone;libc:read", "read"},
    };
    for (size_t i = 0; i < SWI_COUNT_OF(stacks); i++) {
        uint32_t part = swi_programs_part(profile, stack_of(stacks[i][0]));
        uint32_t name = profile->frames.at[profile->stacks.at[part].frame].name;
        assert_string_equal(swi_profile_string(profile, name), stacks[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(a_stripped_programs_frames_are_never_passed_over),
        CASE(runtimes_are_known_inside_the_program),
        CASE(code_that_is_made_at_run_time_has_no_address_or_tier),
        CASE(a_recursion_has_one_signature_whatever_took_the_last_byte),
        CASE(the_reasons_kind_and_type_are_in_it_and_the_message_is_not),
        CASE(a_runtime_inside_a_stripped_program_does_not_hide_its_callers),
        CASE(a_verdicts_place_is_the_programs_own_function),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
