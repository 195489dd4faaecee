/* All that a log of this process is written from. Signal-safe on the terms of
 * symbolize/symbols.h. */
#ifndef SWI_MONITOR_FAULT_REPORT_H
#define SWI_MONITOR_FAULT_REPORT_H

#include "fault/analysis/analysis.h"
#include "fault/event.h"
#include "symbolize/symbols.h"

struct swi_fault_report {
    struct swi_profile profile;
    struct swi_analysis analysis;
};

/* Asks the collector for the history, and goes on without it if no answer comes in time. Then
 * collects and analyses the record. Returns 0 or -ENOMEM; deinit after either. */
int swi_fault_report_init(struct swi_fault_report *report, const struct swi_fault_event *fault,
                          struct swi_symbolizer *symbolizer);
void swi_fault_report_deinit(struct swi_fault_report *report);

#endif
