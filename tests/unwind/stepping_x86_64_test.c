/* Unwinds at every instruction of an errand through prologues, epilogues, PLT stubs, lazy binding
 * and the vDSO, and of one through C++ exceptions. The CPU traps after each one, and the truth is
 * kept by watching calls go by. */
#include "tests/unit.h"

#include "symbolize/modules.h"
#include "tests/unwind/fixtures/scenes.h"
#include "unwind/unwind.h"

#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <ucontext.h>

enum { TRAP_FLAG = 0x100, MAX_FRAMES = 64 };

static struct {
    struct swi_unwinder *unwinder;
    const struct swi_code_view *view;
    uint64_t last_pc;
    uint64_t last_sp;
    size_t depth;
    uint64_t slots[MAX_FRAMES];   /* where each live call put its return address */
    uint64_t returns[MAX_FRAMES]; /* what it put there */
    size_t steps;
    size_t gaps;
    size_t cuts;
    size_t failures;
    uint64_t first_failure;
    volatile bool stopping;
} trace;

static void track_calls(uint64_t pc, uint64_t sp)
{
    while (trace.depth && trace.slots[trace.depth - 1] < sp)
        trace.depth--;
    uint64_t pushed = *(const uint64_t *)sp;
    if (sp == trace.last_sp - 8 && pushed - trace.last_pc - 2 < 8 && pc != pushed) {
        trace.returns[trace.depth] = pushed;
        trace.slots[trace.depth++] = sp;
    }
    trace.last_pc = pc;
    trace.last_sp = sp;
}

/* `depth` live calls are still to be met. A mark stands for any number of them. */
static bool fits(const struct swi_raw_frame *frame, const struct swi_raw_frame *end, size_t depth)
{
    for (; depth && frame < end; frame++, depth--) {
        if (frame->pc == SWI_MARK_TRUNCATED)
            return true;
        if (frame->pc == SWI_MARK_GAP) {
            trace.gaps++;
            while (depth && !fits(frame + 1, end, depth))
                depth--;
            return depth > 0;
        }
        if (frame->pc != trace.returns[depth - 1] || frame->flags != SWI_FRAME_RETURN)
            return false;
    }
    return !depth;
}

static bool unwinds_truly(const struct swi_regs *regs)
{
    static char stack[32 << 10];
    struct swi_snapshot snapshot = {
        .regs = *regs, .stack = stack, .stack_start = regs->value[SWI_REG_SP]};
    snapshot.stack_size = swi_read_own_memory(snapshot.stack_start, stack, sizeof stack);
    struct swi_raw_frame frames[MAX_FRAMES];
    struct swi_unwind_result result =
        swi_unwind(trace.unwinder, trace.view, &snapshot,
                   (struct swi_frame_buffer){frames, MAX_FRAMES - 1, NULL});
    trace.cuts += result.stop != SWI_UNWIND_ROOT;
    return result.count && !frames[0].flags && fits(frames + 1, frames + result.count, trace.depth);
}

static void on_trap(int number, siginfo_t *info, void *context)
{
    (void)info;
    greg_t *flags = &((ucontext_t *)context)->uc_mcontext.gregs[REG_EFL];
    *flags = trace.stopping ? *flags & ~TRAP_FLAG : *flags | TRAP_FLAG;
    if (number != SIGTRAP)
        return;
    struct swi_regs regs;
    swi_regs_from_ucontext(&regs, context);
    track_calls(regs.value[SWI_REG_PC], regs.value[SWI_REG_SP]);
    trace.steps++;
    if (!unwinds_truly(&regs) && !trace.failures++)
        trace.first_failure = regs.value[SWI_REG_PC];
}

static void step_through(const char *errands, const char *variant, enum swi_interpreter_kind kind)
{
    char path[4096];
    snprintf(path, sizeof path, BINARY_DIR "/fixtures/lib%s_%s.so", errands, variant);
    void *library = dlopen(path, RTLD_LAZY);
    if (!library) {
        print_message("%s was not built\n", path);
        skip();
    }
    __typeof__(scenes_errand) *errand = (__typeof__(errand))dlsym(library, "scenes_errand");
    struct swi_modules *modules;
    memset(&trace, 0, sizeof trace);
    assert_int_equal(swi_modules_create(0, &modules, NULL), 0);
    assert_int_equal(swi_modules_scan(modules), 0);
    assert_int_equal(swi_unwinder_create(kind, &trace.unwinder), 0);
    trace.view = swi_modules_view(modules);
    struct sigaction action = {.sa_sigaction = on_trap, .sa_flags = SA_SIGINFO};
    sigaction(SIGTRAP, &action, NULL);
    sigaction(SIGUSR1, &action, NULL);

    raise(SIGUSR1);
    int result = errand(7);
    trace.stopping = true;

    assert_int_equal(result, 43);
    assert_true(trace.steps > 1000);
    Dl_info where = {0};
    if (trace.failures && dladdr((void *)trace.first_failure, &where))
        print_message("%zu of %zu wrong, first at %s+%#tx\n", trace.failures, trace.steps,
                      where.dli_fname, (char *)trace.first_failure - (char *)where.dli_fbase);
    assert_int_equal(trace.failures, 0);
    swi_unwinder_destroy(trace.unwinder);
    swi_modules_destroy(modules);
    dlclose(library);
}

static void by_builtin(void **variant)
{
    step_through("scenes", *variant, SWI_INTERPRETER_BUILTIN);
    assert_int_equal(trace.gaps + trace.cuts, 0);
}

/* The errand takes none of libunwind's locks, so here it may run in a handler. */
static void by_libunwind(void **variant)
{
    if (swi_libunwind_load(NULL) < 0)
        skip();
    step_through("scenes", *variant, SWI_INTERPRETER_LIBUNWIND);
    assert_int_equal(trace.gaps + trace.cuts, 0);
}

/* Only the last few instructions before each handler leave no way up. */
static void through_exceptions(void **variant)
{
    step_through("throws", *variant, SWI_INTERPRETER_BUILTIN);
    print_message("%zu steps, %zu with a gap, %zu cut\n", trace.steps, trace.gaps, trace.cuts);
    assert_in_range(trace.gaps, 1, trace.steps / 20);
    assert_in_range(trace.cuts, 0, trace.steps / 500);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_prestate(by_builtin, "gcc_O2"),
        cmocka_unit_test_prestate(by_builtin, "gcc_O0"),
        cmocka_unit_test_prestate(by_builtin, "clang_O2_fp"),
        cmocka_unit_test_prestate(by_builtin, "lld"),
        cmocka_unit_test_prestate(by_libunwind, "gcc_O2"),
        cmocka_unit_test_prestate(by_libunwind, "clang_O0"),
        cmocka_unit_test_prestate(through_exceptions, "O2"),
        cmocka_unit_test_prestate(through_exceptions, "O0"),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
