/* The text of a fault log, as docs/fault-logs.md describes it. Pure. */
#ifndef SWI_FAULT_TEXT_LOG_TEXT_H
#define SWI_FAULT_TEXT_LOG_TEXT_H

#include "base/writer.h"
#include "fault/analysis/analysis.h"

#define SWI_LOG_TITLE "stackwatch fault log, version 1"
#define SWI_LOG_VERDICT "verdict:   "
#define SWI_LOG_SIGNATURE "signature: "
#define SWI_LOG_TIME "time:      "

/* Appends the whole log to `text`, in at most `max_bytes`. The oldest history is left out as far as
 * that takes. Returns 0 or -ENOMEM. */
int swi_write_log(struct swi_bytes *text, const struct swi_analysis *analysis, size_t max_bytes);

/* What to append when a stall has ended or goes on: its record, if that fits in `record_bytes`, and
 * then its text. */
void swi_write_follow_up(struct swi_bytes *text, const struct swi_analysis *analysis,
                         size_t record_bytes);

/* The log's sections, which `stackwatch report` shows too, in another order. `flags` are
 * swi_text_flag. The heading runs from the time to the signal. The surroundings are the timeline,
 * the system calls and the other threads. */
void swi_write_fault_heading(struct swi_writer *out, const struct swi_analysis *analysis);
void swi_write_fault_registers(struct swi_writer *out, const struct swi_analysis *analysis);
void swi_write_fault_stacks(struct swi_writer *out, const struct swi_analysis *analysis,
                            unsigned flags);
void swi_write_fault_tree(struct swi_writer *out, const struct swi_analysis *analysis, size_t lines,
                          bool only_if_it_branches);
void swi_write_fault_surroundings(struct swi_writer *out, const struct swi_analysis *analysis,
                                  unsigned flags);
void swi_write_fault_notes(struct swi_writer *out, const struct swi_analysis *analysis);

/* What a log's first lines are made of, with no profile behind it. */
struct swi_log_heading {
    const struct swi_fault_record *record;
    int64_t realtime_offset_ns;
    const char *label, *program, *arch, *version, *refused_call;
    const struct swi_register *registers; /* as many as the record counts */
};

/* A whole log of just the signal and the registers. It needs no memory. */
void swi_write_short_log(struct swi_writer *out, const struct swi_log_heading *heading);

#endif
