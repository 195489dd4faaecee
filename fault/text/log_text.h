/* The text of a fault log, as docs/fault-logs.md describes it. Signal-safe. */
#ifndef SWI_FAULT_TEXT_LOG_TEXT_H
#define SWI_FAULT_TEXT_LOG_TEXT_H

#include "base/writer.h"
#include "fault/collect.h"

#define SWI_LOG_TITLE "stackwatch fault log, version 1"
#define SWI_LOG_VERDICT "verdict:   "
#define SWI_LOG_SIGNATURE "signature: "
#define SWI_LOG_TIME "time:      "

/* Appends the whole log to `text`, in at most `max_bytes`. The oldest history is left out as far as
 * that takes. Returns 0 or -ENOMEM. */
int swi_write_log(struct swi_bytes *text, const struct swi_evidence *evidence, size_t max_bytes);

/* What a crash's handler knows without looking at anything: the signal and the registers. */
void swi_write_first_facts(struct swi_writer *out, const struct swi_fault_event *fault);

/* What to append when a stall has ended or goes on. */
void swi_write_follow_up(struct swi_writer *out, const struct swi_evidence *evidence, bool ended);

#endif
