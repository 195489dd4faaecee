/* Says in plain words how a thread crashed. */
#include "fault/analysis/crash_verdict.h"

#include "fault/analysis/activity.h"
#include "fault/analysis/crash_cause.h"
#include "fault/analysis/program_frames.h"
#include "fault/analysis/python.h"
#include "fault/analysis/reason.h"
#include "report/text/short_name.h"

#include <signal.h>
#include <string.h>

/* Escapes make a message up to four times as long, and the place must still fit behind it. */
enum { QUOTED_BYTES = 640 };

/* Whether the innermost frames show that the thread was elsewhere than in sending a signal. A
 * watchdog aborts a stuck thread so. */
static bool was_interrupted(const struct swi_profile *profile, uint32_t stack)
{
    static const char *const senders[] = {"abort", "raise", "kill", "signal", "sig", "syscall"};
    bool has_names = false;
    for (int i = 0; stack && i < 5; i++, stack = profile->stacks.at[stack].caller) {
        const char *name = swi_leaf_name(profile, stack);
        for (size_t k = 0; k < SWI_COUNT_OF(senders); k++)
            if (strstr(name, senders[k]) && !strstr(name, "syscall_cancel"))
                return false;
        has_names |= *name && swi_leaf_frame(profile, stack)->module;
    }
    return has_names;
}

/* These signals are a program's ways to stop itself. Any other has a cause of its own to tell. */
static bool reason_is_the_cause(const struct swi_fault_record *record, struct swi_reason reason)
{
    int number = record->signal.number;
    if (reason.kind == SWI_REASON_UNLOADED)
        return record->signal.address == record->pc;
    return reason.kind && (number == SIGABRT || number == SIGTRAP || number == SIGILL);
}

const char *swi_crash_summary(const struct swi_profile *profile,
                              const struct swi_fault_record *record)
{
    struct swi_reason reason = swi_reason_of(profile, record);
    const char *cause = swi_crash_cause(record);
    if (reason_is_the_cause(record, reason))
        return swi_reason_words(reason.kind);
    bool is_misnamed = record->signal.code <= 0 && record->signal.code != SI_TIMER &&
                       record->signal.sender == record->pid &&
                       was_interrupted(profile, swi_crashed_stack(profile, record));
    return is_misnamed ? "sent by the program" : cause;
}

static void put_name_and_cause(struct swi_writer *out, const struct swi_signal *signal,
                               const char *cause)
{
    const char *code = swi_signal_code_name(signal);
    swi_put_string(out, swi_signal_name(signal->number));
    if (code)
        swi_print(out, " (%s)", code);
    swi_print(out, ": %s", cause);
}

static void put_details(struct swi_writer *out, const struct swi_signal *signal,
                        const char *refused_call)
{
    if (refused_call && *refused_call)
        swi_print(out, " %s()", refused_call);
    if (swi_signal_has_address(signal))
        swi_print(out, " at 0x%lx", (unsigned long)signal->address);
}

void swi_put_signal(struct swi_writer *out, const struct swi_fault_record *record,
                    const char *refused_call)
{
    put_name_and_cause(out, &record->signal, swi_crash_cause(record));
    put_details(out, &record->signal, refused_call);
}

static void put_quoted(struct swi_writer *out, const char *message)
{
    char text[QUOTED_BYTES];
    struct swi_writer escaped = swi_writer_to_buffer(text, sizeof text);
    swi_put_text(&escaped, message, strlen(message));
    while (escaped.error && escaped.used && text[escaped.used - 1] & 0x80)
        text[--escaped.used] = '\0';
    swi_print(out, " \"%s%s\"", text, escaped.error ? "..." : "");
}

static void put_reason_details(struct swi_writer *out, const struct swi_profile *profile,
                               struct swi_reason reason)
{
    enum { LONGEST_WHOLE_TYPE = 80 };
    char brief[SWI_SHORT_NAME_BYTES];
    const char *type = swi_profile_string(profile, reason.type);
    if (*type)
        swi_print(out, " %s",
                  strlen(type) > LONGEST_WHOLE_TYPE ? swi_short_name(type, brief) : type);
    if (reason.library)
        swi_print(out, " %s", swi_profile_string(profile, reason.library));
    if (reason.message)
        put_quoted(out, swi_profile_string(profile, reason.message));
}

/* A library's or an extension's function that has crashed is named before the program's that called
 * it. */
static void put_places(struct swi_writer *out, const struct swi_profile *profile, uint32_t stack)
{
    bool has_script = swi_script_part(profile, stack) != 0;
    uint32_t innermost = has_script ? swi_native_crash_part(profile, stack)
                                    : swi_part_outside_runtime(profile, stack);
    bool in_library = innermost && innermost != swi_programs_part(profile, stack) &&
                      (has_script || swi_owner_of(profile, innermost) == SWI_OWNER_LIBRARY);
    if (in_library) {
        swi_put_string(out, ", in ");
        swi_put_short_label(out, profile, profile->stacks.at[innermost].frame);
    }
    swi_put_place(out, profile, in_library ? ", called from " : ", in ", stack);
}

void swi_put_crash(struct swi_writer *out, const struct swi_profile *profile,
                   const struct swi_fault_record *record)
{
    struct swi_reason reason = swi_reason_of(profile, record);
    bool is_the_cause = reason_is_the_cause(record, reason);
    put_name_and_cause(out, &record->signal, swi_crash_summary(profile, record));
    if (is_the_cause)
        put_reason_details(out, profile, reason);
    put_details(out, &record->signal, swi_profile_string(profile, record->refused_call));
    if (!is_the_cause && (reason.library || reason.message)) {
        swi_put_string(out, reason.library ? ", the former place of unloaded library"
                                           : ", with the program's message");
        put_reason_details(out, profile, reason);
    }
    put_places(out, profile, swi_crashed_stack(profile, record));
    if (record->handler_signal)
        swi_print(out, "; its handler then crashed with %s",
                  swi_signal_name(record->handler_signal));
}
