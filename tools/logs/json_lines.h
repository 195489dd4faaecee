/* Logs that a collector has wrapped in JSON, a line at a time: Docker's json-file format, and
 * `journalctl -o json`. */
#ifndef SWI_TOOLS_LOGS_JSON_LINES_H
#define SWI_TOOLS_LOGS_JSON_LINES_H

#include "base/cursor.h"
#include "base/writer.h"

/* Copies whole lines to `out`, each that is such a record as the text that it holds. */
void swi_unwrap_json_lines(struct swi_writer *out, struct swi_cursor lines);

#endif
