/* The text of a fault log. */
#include "fault/text/log_text.h"

#include "base/clock.h"
#include "base/sys.h"
#include "fault/analysis/verdict.h"
#include "fault/notes.h"
#include "fault/text/other_threads.h"
#include "fault/text/timeline.h"
#include "report/capture/capture.h"
#include "report/excerpt.h"
#include "report/text/text.h"
#include "report/text/words.h"

enum { TREE_LINES = 120, FOLLOW_UP_TREE_LINES = 60, REGISTERS_A_LINE = 4 };

static const char *date_of(struct swi_words *words, const struct swi_fault_event *fault)
{
    return swi_date_words(words, fault->at_ns + (uint64_t)swi_realtime_offset());
}

static void put_facts(struct swi_writer *out, const struct swi_fault_event *fault,
                      const char *program)
{
    struct swi_words words;
    swi_print(out, SWI_LOG_TIME "%s\n", date_of(&words, fault));
    swi_print(out, "process:   %d %s (" SWI_ARCH_NAME ", stackwatch " SWI_VERSION ")\n",
              swi_getpid(), program);
    if (fault->deadline_ns)
        swi_print(out, "watch:     %s, on thread %d, with a deadline of %s\n", fault->label,
                  fault->tid, swi_duration_words(&words, (double)fault->deadline_ns));
    if (fault->logs_held_back)
        swi_print(out, "held back: %lu earlier log%s, by the rate limit\n",
                  (unsigned long)fault->logs_held_back, swi_plural(fault->logs_held_back));
    if (fault->signal.number)
        swi_print(out, "signal:    %d %s, code %d\n", fault->signal.number,
                  swi_signal_name(fault->signal.number), fault->signal.code);
    if (swi_fault_has_address(fault))
        swi_print(out, "address:   0x%lx\n", (unsigned long)fault->signal.address);
    if (fault->signal.sender && fault->signal.sender != swi_getpid())
        swi_print(out, "sent by:   process %d\n", fault->signal.sender);
}

static void put_registers(struct swi_writer *out, const struct swi_regs *regs)
{
    if (!regs->known)
        return;
    swi_put_string(out, "\nRegisters:");
    for (unsigned reg = 0; reg < SWI_REG_COUNT; reg++)
        swi_print(out, "%c  %3s %016lx", reg % REGISTERS_A_LINE ? ' ' : '\n', swi_reg_name(reg),
                  (unsigned long)regs->value[reg]);
    swi_put_char(out, '\n');
}

void swi_write_first_facts(struct swi_writer *out, const struct swi_fault_event *fault)
{
    swi_print(out, SWI_LOG_TITLE "\n" SWI_LOG_VERDICT "thread %d crashed with ", fault->tid);
    swi_put_signal(out, fault);
    swi_print(out, "\n" SWI_LOG_SIGNATURE "crash: %s %s\n", swi_signal_name(fault->signal.number),
              swi_crash_cause(fault));
    put_facts(out, fault, "");
    put_registers(out, &fault->regs);
    swi_put_string(out, "\nThe process ended before the rest of this log could be written.\n");
}

/* Returns the stack, or 0. */
static uint32_t put_heaviest(struct swi_writer *out, const struct swi_evidence *evidence)
{
    uint64_t count = 0;
    uint32_t stack = swi_heaviest_stack(&evidence->profile, &evidence->window, &count);
    if (!stack)
        return 0;
    swi_print(out, "\nHeaviest stack of the stall (%lu sample%s):\n", (unsigned long)count,
              swi_plural(count));
    swi_put_folded_stack(out, &evidence->profile, stack, "  ");
    return stack;
}

static void put_tree(struct swi_writer *out, const struct swi_evidence *evidence, size_t lines)
{
    uint64_t count = 0;
    if (!swi_heaviest_stack(&evidence->profile, &evidence->window, &count))
        return;
    swi_print(out, "\nCall tree of %s, with samples through each frame:\n",
              evidence->fault->since_ns ? "the stall" : "that thread's last seconds");
    swi_write_tree(out, &evidence->profile, &evidence->window, lines);
}

static void put_call(struct swi_writer *out, const struct swi_fault_event *fault,
                     const struct swi_recent_call *call, bool in_flight)
{
    struct swi_words words;
    swi_print(out, "  %10.4f s  %-18s %10s  ",
              (double)(int64_t)(call->start_ns - fault->at_ns) / 1e9, call->name,
              swi_duration_words(&words, (double)call->duration_ns));
    if (in_flight)
        swi_put_string(out, "in flight\n");
    else
        swi_print(out, "= %ld\n", (long)call->result);
}

static void put_calls(struct swi_writer *out, const struct swi_fault_event *fault)
{
    if (!fault->has_calls)
        return;
    swi_print(out, "\nLast system calls of that thread%s:\n",
              fault->calls.incomplete ? " (some were lost)" : "");
    for (size_t i = 0; i < fault->calls.count; i++)
        put_call(out, fault, &fault->calls.finished[i], false);
    if (fault->calls.has_in_flight)
        put_call(out, fault, &fault->calls.in_flight, true);
}

static void put_notes(struct swi_writer *out, const struct swi_profile *profile)
{
    const size_t prefix = sizeof SWI_NOTE_PREFIX - 1;
    const char *heading = "\nNotes:\n";
    for (size_t i = 0; i < profile->notes.count; i++) {
        const char *key = swi_profile_string(profile, profile->notes.at[i].key);
        if (strncmp(key, SWI_NOTE_PREFIX, prefix) != 0)
            continue;
        swi_put_string(out, heading);
        swi_print(out, "  %s: %s\n", key + prefix,
                  swi_profile_string(profile, profile->notes.at[i].value));
        heading = "";
    }
}

static void put_body(struct swi_writer *out, const struct swi_evidence *evidence)
{
    const struct swi_fault_event *fault = evidence->fault;
    const struct swi_profile *profile = &evidence->profile;
    swi_print(out, SWI_LOG_TITLE "\n" SWI_LOG_VERDICT "%s\n" SWI_LOG_SIGNATURE "%s\n",
              evidence->verdict, evidence->signature);
    const char *command = swi_profile_note(profile, "command");
    put_facts(out, fault, command ? command : "");
    put_registers(out, &fault->regs);
    uint32_t shown = fault->kind == SWI_FAULT_HANG ? put_heaviest(out, evidence) : 0;
    swi_write_involved(out, evidence, shown);
    put_tree(out, evidence, TREE_LINES);
    swi_write_timeline(out, evidence);
    put_calls(out, fault);
    swi_write_other_threads(out, evidence);
    put_notes(out, profile);
    swi_put_string(out, "\nModules:\n");
    swi_write_modules(out, profile);
    swi_put_string(out, "\nSampling health:\n");
    swi_write_health(out, profile);
}

static void cut_at_line(struct swi_bytes *text, size_t start, size_t most)
{
    if (text->count - start <= most)
        return;
    text->count = start + most;
    while (text->count > start && text->at[text->count - 1] != '\n')
        text->count--;
    struct swi_writer out = swi_writer_to_bytes(text);
    swi_put_string(&out, "(cut here to keep the log within its size limit)\n");
}

/* Copies what the samples from `from_ns` on need, so that older stacks take no room either. */
static int write_capture_since(struct swi_writer *out, const struct swi_profile *profile,
                               uint64_t from_ns)
{
    if (!from_ns)
        return swi_write_embedded_capture(out, profile);
    struct swi_profile recent;
    int result = swi_profile_excerpt(&recent, profile, &(struct swi_filter){.from_ns = from_ns});
    if (result == 0) {
        swi_profile_add_note(&recent, "warning",
                             "older history was left out to keep the log within its size limit");
        result = swi_write_embedded_capture(out, &recent);
    }
    swi_profile_deinit(&recent);
    return result;
}

int swi_write_log(struct swi_bytes *text, const struct swi_evidence *evidence, size_t max_bytes)
{
    size_t start = text->count;
    struct swi_writer out = swi_writer_to_bytes(text);
    put_body(&out, evidence);
    cut_at_line(text, start, max_bytes / 2);
    swi_put_string(&out, "\nThe history of every thread follows, for `stackwatch report`.\n");
    size_t body_end = text->count;
    uint64_t from_ns = 0;
    for (uint64_t span = 16 * SWI_SECOND; span >= SWI_MS; span /= 2) {
        int result = write_capture_since(&out, &evidence->profile, from_ns);
        if (result == 0 && text->count - start <= max_bytes)
            break;
        text->count = body_end;
        from_ns = swi_sub_saturating(evidence->fault->at_ns, span) + 1;
    }
    return swi_writer_flush(&out);
}

void swi_write_follow_up(struct swi_writer *out, const struct swi_evidence *evidence, bool ended)
{
    struct swi_words date;
    struct swi_words length;
    swi_print(out, "\nFollow-up at %s: ", date_of(&date, evidence->fault));
    if (ended)
        swi_print(out, "%s recovered after %s\n", evidence->fault->label,
                  swi_duration_words(&length, (double)evidence->fault->length_ns));
    else
        swi_print(out, "it goes on: %s\n", evidence->verdict);
    put_tree(out, evidence, FOLLOW_UP_TREE_LINES);
}
