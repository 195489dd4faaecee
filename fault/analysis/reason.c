/* The kinds of reason for a crash, and the functions that give each away. */
#include "fault/analysis/reason.h"

#include "report/text/short_name.h"

#include <signal.h>
#include <string.h>

static const struct {
    const char *name;
    const char *words;
} kinds[SWI_REASON_KINDS] = {
    [SWI_REASON_NONE] = {"none", ""},
    [SWI_REASON_ASSERTION] = {"assertion", "failed assertion"},
    [SWI_REASON_HEAP_CORRUPTION] = {"heap_corruption", "heap corruption"},
    [SWI_REASON_STACK_SMASHING] = {"stack_smashing", "stack smashing"},
    [SWI_REASON_FORTIFY] = {"fortify", "failed fortify check"},
    [SWI_REASON_LIBC] = {"libc", "fatal error in libc"},
    [SWI_REASON_EXCEPTION] = {"exception", "uncaught exception"},
    [SWI_REASON_TERMINATE] = {"terminate", "call of std::terminate"},
    [SWI_REASON_PURE_VIRTUAL] = {"pure_virtual", "pure virtual call"},
    [SWI_REASON_PANIC] = {"panic", "panic"},
    [SWI_REASON_PROGRAM] = {"program", "fatal error"},
    [SWI_REASON_UNLOADED] = {"unloaded", "call into unloaded library"},
};

/* Functions that never return, and end the process for one reason only. */
static const struct {
    const char *name;
    enum swi_reason_kind kind;
} aborting_functions[] = {
    {"__assert_fail", SWI_REASON_ASSERTION},
    {"__assert_perror_fail", SWI_REASON_ASSERTION},
    {"std::__glibcxx_assert_fail", SWI_REASON_ASSERTION},
    {"g_assertion_message", SWI_REASON_ASSERTION},
    {"g_assertion_message_expr", SWI_REASON_ASSERTION},
    {"g_assertion_message_cmpint", SWI_REASON_ASSERTION},
    {"g_assertion_message_cmpnum", SWI_REASON_ASSERTION},
    {"g_assertion_message_cmpstr", SWI_REASON_ASSERTION},
    {"g_assertion_message_error", SWI_REASON_ASSERTION},
    {"malloc_printerr", SWI_REASON_HEAP_CORRUPTION},
    {"__stack_chk_fail", SWI_REASON_STACK_SMASHING},
    {"__chk_fail", SWI_REASON_FORTIFY},
    {"__cxa_pure_virtual", SWI_REASON_PURE_VIRTUAL},
    {"std::terminate", SWI_REASON_TERMINATE},
    {"core::panicking::panic_fmt", SWI_REASON_PANIC},
    {"std::panicking::begin_panic", SWI_REASON_PANIC},
    {"runtime.fatalpanic", SWI_REASON_PANIC},
};

const char *swi_reason_name(enum swi_reason_kind kind)
{
    return kinds[kind].name;
}

const char *swi_reason_words(enum swi_reason_kind kind)
{
    return kinds[kind].words;
}

static enum swi_reason_kind kind_of_frame(const struct swi_profile *profile, uint32_t frame)
{
    char name[SWI_SHORT_NAME_BYTES];
    swi_frame_short_name(profile, frame, name);
    for (size_t i = 0; i < SWI_COUNT_OF(aborting_functions); i++)
        if (strcmp(name, aborting_functions[i].name) == 0)
            return aborting_functions[i].kind;
    return SWI_REASON_NONE;
}

uint32_t swi_crashed_stack(const struct swi_profile *profile, const struct swi_fault_record *record)
{
    for (SWI_EACH_ROW(thread, &profile->faults.threads, record->threads))
        if (thread->pid == record->pid && thread->tid == record->tid)
            return thread->stack;
    return 0;
}

struct swi_reason swi_reason_of(const struct swi_profile *profile,
                                const struct swi_fault_record *record)
{
    struct swi_reason reason = record->reason;
    if (record->signal.number != SIGABRT || record->signal.sender != record->pid)
        return reason;
    uint32_t stack = swi_crashed_stack(profile, record);
    for (; stack && !reason.kind; stack = profile->stacks.at[stack].caller)
        reason.kind = (uint8_t)kind_of_frame(profile, profile->stacks.at[stack].frame);
    if (reason.kind == SWI_REASON_TERMINATE && stack &&
        kind_of_frame(profile, profile->stacks.at[stack].frame) == SWI_REASON_PURE_VIRTUAL)
        reason.kind = SWI_REASON_PURE_VIRTUAL;
    return reason;
}
