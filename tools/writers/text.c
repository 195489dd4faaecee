/* The text report: each cause among the faults, and then the profile. */
#include "report/text/text.h"
#include "base/idmap.h"
#include "fault/text/log_text.h"
#include "report/text/words.h"
#include "tools/cli.h"
#include "tools/faults.h"
#include "tools/writers/source_lines.h"
#include "tools/writers/unfinished.h"
#include "tools/writers/writers.h"

#include <string.h>

enum { CAUSES_DETAILED = 10, FOLLOW_UPS_LISTED = 20, TREE_LINES = 40 };

/* The faults with one signature. */
struct cause {
    const struct swi_fault *shown; /* the longest, and of those the latest */
    size_t count;
};

struct report {
    struct swi_writer *out;
    const struct swi_profile *profile;
    unsigned flags;
    swi_fault_list faults;
    SWI_VEC(struct cause) causes; /* in the order of their first faults */
    struct swi_analysis analysis; /* of the fault being written */
};

static bool find_causes(struct report *report)
{
    struct swi_idmap by_signature = {0};
    bool fits = true;
    for (size_t i = 0; fits && i < report->faults.count; i++) {
        const struct swi_fault *fault = &report->faults.at[i];
        swi_analyse(&report->analysis, report->profile, fault->first);
        uint64_t key =
            swi_hash_bytes(report->analysis.signature, strlen(report->analysis.signature));
        swi_analysis_deinit(&report->analysis);
        fits = swi_idmap_get(&by_signature, key) ||
               (swi_vec_push(&report->causes) &&
                swi_idmap_set(&by_signature, key, (uint32_t)report->causes.count));
        struct cause *cause =
            fits ? &report->causes.at[swi_idmap_get(&by_signature, key) - 1] : NULL;
        if (cause && (!cause->count++ || fault->last->length_ns >= cause->shown->last->length_ns))
            cause->shown = fault;
    }
    swi_idmap_deinit(&by_signature);
    return fits;
}

static void put_verdict(const struct report *report)
{
    bool has_colour = report->flags & SWI_TEXT_COLOUR;
    swi_put_string(report->out, has_colour ? SWI_LOG_VERDICT "\033[1;31m" : SWI_LOG_VERDICT);
    swi_print(report->out, "%s", report->analysis.verdict);
    swi_put_string(report->out, has_colour ? "\033[0m\n" : "\n");
    swi_print(report->out, SWI_LOG_SIGNATURE "%s\n", report->analysis.signature);
}

static void put_length(const struct report *report, const struct swi_fault *fault)
{
    struct swi_words words;
    if (!fault->first->stall_id || !fault->last->length_ns)
        return;
    swi_duration_words(&words, (double)fault->last->length_ns);
    if (swi_fault_has_ended(fault))
        swi_print(report->out, "lasted:    %s, and then it recovered\n", words.text);
    else
        swi_print(report->out, "lasted:    at least %s; the log does not show its end\n",
                  words.text);
}

static void put_follow_ups(struct report *report, const struct swi_fault *fault)
{
    const struct swi_faults *faults = &report->profile->faults;
    uint64_t shown_ns = fault->first->length_ns; /* an input that is given twice repeats them */
    for (size_t i = 0, listed = 0; i < faults->records.count; i++) {
        const struct swi_fault_record *record = &faults->records.at[i];
        if (record == fault->last || record->stage != SWI_STAGE_GOES_ON ||
            record->length_ns <= shown_ns || record->length_ns >= fault->last->length_ns ||
            !swi_fault_has(fault, record) || listed++ >= FOLLOW_UPS_LISTED)
            continue;
        shown_ns = record->length_ns;
        swi_analyse(&report->analysis, report->profile, record);
        swi_print(report->out, "\nLater: %s\n", report->analysis.verdict);
        swi_analysis_deinit(&report->analysis);
    }
}

static void put_ending(struct report *report, const struct swi_fault_record *last)
{
    struct swi_words words;
    swi_analyse(&report->analysis, report->profile, last);
    if (last->stage == SWI_STAGE_ENDED)
        swi_print(report->out, "\nIt recovered after %s.\n",
                  swi_duration_words(&words, (double)last->length_ns));
    else
        swi_print(report->out, "\nLater: %s\n", report->analysis.verdict);
    swi_write_fault_tree(report->out, &report->analysis, TREE_LINES, true);
    swi_analysis_deinit(&report->analysis);
}

static void put_details(const struct report *report)
{
    const struct swi_analysis *analysis = &report->analysis;
    swi_write_fault_stacks(report->out, analysis, report->flags);
    swi_write_fault_notes(report->out, analysis);
    swi_write_fault_registers(report->out, analysis);
    if (analysis->record->kind == SWI_FAULT_HANG)
        swi_write_fault_tree(report->out, analysis, TREE_LINES, true);
    swi_write_fault_surroundings(report->out, analysis, report->flags);
}

static void put_cause(struct report *report, const struct cause *cause, bool in_detail)
{
    const struct swi_fault *fault = cause->shown;
    swi_analyse(&report->analysis, report->profile, fault->first);
    put_verdict(report);
    if (cause->count > 1)
        swi_print(report->out, "faults:    %zu with this signature, of which this is the %s\n",
                  cause->count, fault->last->length_ns ? "longest" : "latest");
    put_length(report, fault);
    swi_write_source_lines(report->out, &report->analysis, report->flags);
    swi_write_fault_heading(report->out, &report->analysis);
    if (in_detail)
        put_details(report);
    swi_analysis_deinit(&report->analysis);
    if (in_detail && fault->last != fault->first) {
        put_follow_ups(report, fault);
        put_ending(report, fault->last);
    }
}

static int write_report(struct report report, const struct swi_filter *filter)
{
    report.flags |= swi_wants_colour(report.out->fd) ? SWI_TEXT_COLOUR : 0;
    int result = swi_fault_list_init(&report.faults, report.profile);
    if (!result && !find_causes(&report))
        result = -ENOMEM;
    if (!report.causes.count)
        swi_write_unfinished(report.out, report.profile);
    for (size_t i = 0; !result && i < report.causes.count; i++) {
        swi_put_string(report.out, i ? "\n\n" : "");
        put_cause(&report, &report.causes.at[i], i < CAUSES_DETAILED);
    }
    if (!result)
        result =
            swi_write_text_report(report.out, report.profile, filter,
                                  report.flags | (report.causes.count ? SWI_TEXT_AFTER_FAULTS : 0));
    swi_vec_deinit(&report.causes);
    swi_vec_deinit(&report.faults);
    return result;
}

int swi_write_text(struct swi_writer *out, const struct swi_profile *profile,
                   const struct swi_filter *filter)
{
    return write_report((struct report){.out = out, .profile = profile}, filter);
}

int swi_write_short_text(struct swi_writer *out, const struct swi_profile *profile,
                         const struct swi_filter *filter)
{
    return write_report((struct report){.out = out, .profile = profile, .flags = SWI_TEXT_SHORT},
                        filter);
}
