/* The text of a fault log. */
#include "fault/text/log_text.h"

#include "fault/analysis/crash_cause.h"
#include "fault/analysis/crash_verdict.h"
#include "fault/text/other_threads.h"
#include "fault/text/timeline.h"
#include "report/capture/capture.h"
#include "report/excerpt.h"
#include "report/text/text.h"
#include "report/text/tree_text.h"
#include "report/text/words.h"
#include "table/script_frames.h"

#include <string.h>

enum { TREE_LINES = 120, FOLLOW_UP_TREE_LINES = 60, REGISTERS_A_LINE = 4 };

static void put_registers(struct swi_writer *out, const struct swi_register *registers,
                          size_t count)
{
    if (!count)
        return;
    swi_put_string(out, "\nRegisters:");
    for (size_t i = 0; i < count; i++)
        swi_print(out, "%c  %3.8s %016lx", i % REGISTERS_A_LINE ? ' ' : '\n', registers[i].name,
                  (unsigned long)registers[i].value);
    swi_put_char(out, '\n');
}

static void put_heading(struct swi_writer *out, const struct swi_log_heading *heading)
{
    const struct swi_fault_record *record = heading->record;
    const struct swi_signal *signal = &record->signal;
    struct swi_words words;
    swi_print(out, SWI_LOG_TIME "%s\n",
              swi_date_words(&words, record->at_ns + (uint64_t)heading->realtime_offset_ns));
    swi_print(out, "process:   %d %s (%s, stackwatch %s)\n", record->pid, heading->program,
              heading->arch, heading->version);
    if (record->deadline_ns)
        swi_print(out, "watch:     %s, on thread %d, with a deadline of %s\n", heading->label,
                  record->tid, swi_duration_words(&words, (double)record->deadline_ns));
    if (record->late_ns)
        swi_print(out, "late:      the stall had ended %s before its threads could be looked at\n",
                  swi_duration_words(&words, (double)record->late_ns));
    if (record->logs_held_back)
        swi_print(out, "held back: %lu earlier log%s, by the rate limit\n",
                  (unsigned long)record->logs_held_back, swi_plural(record->logs_held_back));
    if (signal->number)
        swi_print(out, "signal:    %d %s, code %d\n", signal->number,
                  swi_signal_name(signal->number), signal->code);
    if (swi_signal_has_address(signal))
        swi_print(out, "address:   0x%lx\n", (unsigned long)signal->address);
    if (signal->sender && signal->sender != record->pid)
        swi_print(out, "sent by:   process %d\n", signal->sender);
}

void swi_write_short_log(struct swi_writer *out, const struct swi_log_heading *heading)
{
    const struct swi_fault_record *record = heading->record;
    swi_print(out, SWI_LOG_TITLE "\n" SWI_LOG_VERDICT "thread %d crashed with ", record->tid);
    swi_put_signal(out, record, heading->refused_call);
    swi_print(out, "\n" SWI_LOG_SIGNATURE "crash: %s %s\n", swi_signal_name(record->signal.number),
              swi_crash_cause(record));
    put_heading(out, heading);
    put_registers(out, heading->registers, record->registers.count);
    swi_put_string(out, "\nThe process ended before the rest of this log could be written.\n");
}

static struct swi_log_heading heading_of(const struct swi_analysis *analysis)
{
    const struct swi_fault_record *record = analysis->record;
    const struct swi_register *registers = analysis->profile->faults.registers.at;
    return (struct swi_log_heading){
        .record = record,
        .realtime_offset_ns = analysis->profile->realtime_offset_ns,
        .label = swi_analysis_string(analysis, record->label),
        .program = swi_analysis_string(analysis, record->program),
        .arch = swi_analysis_string(analysis, record->arch),
        .version = swi_analysis_string(analysis, record->version),
        .registers = record->registers.count ? registers + record->registers.first : NULL};
}

/* The call tree of the record's shares. False if it is empty; deinit after either. */
static bool build_tree(struct swi_tree *tree, const struct swi_analysis *analysis)
{
    return swi_tree_init(tree, analysis->profile, SWI_TREE_BY_FUNCTION) == 0 &&
           swi_tree_build(tree, analysis->tallies.at, analysis->tallies.count) == 0 &&
           swi_tree_heaviest(tree);
}

/* Returns the stack. */
static uint32_t put_heaviest(struct swi_writer *out, const struct swi_tree *tree, unsigned flags)
{
    const struct swi_tree_node *node = &tree->nodes.at[swi_tree_heaviest(tree)];
    swi_print(out, "\nHeaviest stack of the stall (%lu sample%s):\n", (unsigned long)node->self,
              swi_plural(node->self));
    swi_put_folded_stack(out, tree->profile, node->own_stack, "  ", flags);
    return node->own_stack;
}

static void put_tree(struct swi_writer *out, const struct swi_fault_record *record,
                     const struct swi_tree *tree, size_t lines)
{
    swi_print(out, "\nCall tree of %s, with samples through each frame:\n",
              record->stall_id ? "the stall" : "that thread's last seconds");
    swi_put_tree(out, tree, lines, 0, SWI_TEXT_SHORT);
}

void swi_write_fault_stacks(struct swi_writer *out, const struct swi_analysis *analysis,
                            unsigned flags)
{
    struct swi_tree tree = {0};
    bool has_heaviest = analysis->record->kind == SWI_FAULT_HANG && build_tree(&tree, analysis);
    swi_write_involved(out, analysis, has_heaviest ? put_heaviest(out, &tree, flags) : 0, flags);
    swi_tree_deinit(&tree);
}

void swi_write_fault_tree(struct swi_writer *out, const struct swi_analysis *analysis, size_t lines,
                          bool only_if_it_branches)
{
    struct swi_tree tree;
    if (build_tree(&tree, analysis) &&
        !(only_if_it_branches &&
          tree.nodes.at[swi_tree_heaviest(&tree)].self == tree.nodes.at[0].total))
        put_tree(out, analysis->record, &tree, lines);
    swi_tree_deinit(&tree);
}

static void put_calls(struct swi_writer *out, const struct swi_analysis *analysis)
{
    const struct swi_fault_record *record = analysis->record;
    if (record->has_calls)
        swi_print(out, "\nLast system calls of that thread%s:\n",
                  record->calls_incomplete ? " (some were lost)" : "");
    for (SWI_EACH_ROW(call, &analysis->profile->faults.calls, record->calls)) {
        struct swi_words words;
        swi_print(out, "  %10.4f s  %-18s %10s  ", (double)call->start_ns / 1e9,
                  swi_analysis_string(analysis, call->name),
                  swi_duration_words(&words, (double)call->duration_ns));
        if (call->in_flight)
            swi_put_string(out, "in flight\n");
        else
            swi_print(out, "= %ld\n", (long)call->result);
    }
}

void swi_write_fault_heading(struct swi_writer *out, const struct swi_analysis *analysis)
{
    const struct swi_log_heading heading = heading_of(analysis);
    put_heading(out, &heading);
}

void swi_write_fault_registers(struct swi_writer *out, const struct swi_analysis *analysis)
{
    put_registers(out, heading_of(analysis).registers, analysis->record->registers.count);
}

void swi_write_fault_surroundings(struct swi_writer *out, const struct swi_analysis *analysis,
                                  unsigned flags)
{
    swi_write_timeline(out, analysis);
    put_calls(out, analysis);
    swi_write_other_threads(out, analysis, flags);
}

static void put_body(struct swi_writer *out, const struct swi_analysis *analysis)
{
    swi_print(out, SWI_LOG_TITLE "\n" SWI_LOG_VERDICT "%s\n" SWI_LOG_SIGNATURE "%s\n",
              analysis->verdict, analysis->signature);
    swi_write_fault_heading(out, analysis);
    swi_write_fault_registers(out, analysis);
    swi_write_fault_stacks(out, analysis, 0);
    swi_write_fault_tree(out, analysis, TREE_LINES, false);
    swi_write_fault_surroundings(out, analysis, 0);
    swi_write_fault_notes(out, analysis);
    swi_put_string(out, "\nModules:\n");
    swi_write_modules(out, analysis->profile);
    swi_put_string(out, "\nSampling health:\n");
    swi_write_health(out, analysis->profile);
}

static void put_follow_up_tree(struct swi_writer *out, const struct swi_analysis *analysis)
{
    swi_write_fault_tree(out, analysis, FOLLOW_UP_TREE_LINES, false);
}

/* The text lacks an interpreter's own frames, and the capture keeps them. */
static void put_folded(void (*put)(struct swi_writer *, const struct swi_analysis *),
                       struct swi_writer *out, const struct swi_analysis *analysis)
{
    struct swi_profile_view view;
    struct swi_analysis folded = *analysis;
    folded.profile = swi_fold_for_record(&view, analysis->profile, analysis->record);
    put(out, &folded);
    swi_profile_view_deinit(&view);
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

/* Appends the capture, with as much of the history as leaves `text` within `end` bytes. */
static bool fit_capture(struct swi_bytes *text, const struct swi_profile *profile, uint64_t at_ns,
                        size_t end)
{
    size_t start = text->count;
    uint64_t from_ns = 0;
    for (uint64_t span = 16 * SWI_SECOND; span >= SWI_MS; span /= 2) {
        struct swi_writer out = swi_writer_to_bytes(text);
        if (write_capture_since(&out, profile, from_ns) == 0 && !out.error && text->count <= end)
            return true;
        text->count = start;
        from_ns = swi_sub_saturating(at_ns, span) + 1;
    }
    return false;
}

int swi_write_log(struct swi_bytes *text, const struct swi_analysis *analysis, size_t max_bytes)
{
    size_t start = text->count;
    struct swi_writer out = swi_writer_to_bytes(text);
    put_folded(put_body, &out, analysis);
    cut_at_line(text, start, max_bytes / 2);
    swi_put_string(&out, "\nThe history of every thread follows, for `stackwatch report`.\n");
    if (!fit_capture(text, analysis->profile, analysis->record->at_ns, start + max_bytes)) {
        struct swi_profile without_record = *analysis->profile;
        without_record.faults.records.count = 0;
        fit_capture(text, &without_record, analysis->record->at_ns, start + max_bytes);
    }
    return swi_writer_flush(&out);
}

/* A capture of the record alone. Samples and losses would count twice beside those of the log. */
static void put_bare_record(struct swi_bytes *text, const struct swi_analysis *analysis,
                            size_t max_bytes)
{
    struct swi_fault_record record = *analysis->record;
    if (record.stage == SWI_STAGE_ENDED)
        record.threads.count = 0; /* what they do now is no part of the stall */
    struct swi_profile view = *analysis->profile;
    view.samples.count = view.notes.count = 0;
    memset(view.lost, 0, sizeof view.lost);
    view.faults.records.at = &record;
    view.faults.records.count = 1;

    size_t start = text->count;
    struct swi_writer out = swi_writer_to_bytes(text);
    struct swi_profile bare;
    if (swi_profile_excerpt(&bare, &view, NULL) < 0 ||
        swi_write_embedded_capture(&out, &bare) < 0 || out.error || text->count - start > max_bytes)
        text->count = start;
    swi_profile_deinit(&bare);
}

void swi_write_follow_up(struct swi_bytes *text, const struct swi_analysis *analysis,
                         size_t record_bytes)
{
    const struct swi_fault_record *record = analysis->record;
    struct swi_words words;
    put_bare_record(text, analysis, record_bytes);
    struct swi_writer out = swi_writer_to_bytes(text);
    swi_print(
        &out, "\nFollow-up at %s: ",
        swi_date_words(&words, record->at_ns + (uint64_t)analysis->profile->realtime_offset_ns));
    if (record->stage == SWI_STAGE_ENDED)
        swi_print(&out, "%s recovered after %s\n", swi_analysis_string(analysis, record->label),
                  swi_duration_words(&words, (double)record->length_ns));
    else
        swi_print(&out, "it goes on: %s\n", analysis->verdict);
    put_folded(put_follow_up_tree, &out, analysis);
}
