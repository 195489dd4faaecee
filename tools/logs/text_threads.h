/* Reads the threads of a fault back from its log's text. */
#ifndef SWI_TOOLS_LOGS_TEXT_THREADS_H
#define SWI_TOOLS_LOGS_TEXT_THREADS_H

#include "tools/logs/log_lines.h"

/* Gives the record its own thread and those that it waits for, with their stacks and waits. */
void swi_read_text_threads(struct swi_log_lines lines, struct swi_profile *profile,
                           struct swi_fault_record *record);

#endif
